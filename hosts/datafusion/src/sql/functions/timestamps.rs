//! Timestamps in microseconds, as Delta has them. DataFusion's nanoseconds end in the year 2262.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::TimeUnit::{Microsecond, Nanosecond, Second};
use datafusion::arrow::datatypes::{Field, FieldRef, IntervalUnit};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, Operator, TryCast, cast, lit, try_cast,
};
use datafusion::sql::sqlparser::ast::{self, TimezoneInfo};

use crate::embed::overrides::Override;
use crate::embed::rewrite::coercion::MICROSECONDS;

/// Seconds to the microsecond, with as many digits as a timestamp is sure to hold.
const SECONDS: DataType = Decimal128(18, 6);

/// Plans the timestamp types that state no precision.
#[derive(Debug)]
pub(super) struct Microseconds;

impl TypePlanner for Microseconds {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        use ast::DataType as Sql;
        let data_type = match sql_type {
            // A cast or literal with a zone comes with a precision, and so gets the session's zone.
            Sql::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
                Timestamp(Microsecond, Some("UTC".into()))
            }
            Sql::Timestamp(None, _) | Sql::TimestampNtz(None) => MICROSECONDS,
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}

/// Keeps the unit of the argument at this position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct KeepsUnit(pub(super) usize);

impl Override for KeepsUnit {
    fn timestamp_argument(&self) -> Option<usize> {
        Some(self.0)
    }
}

/// Rewrites one node that would make a timestamp in another unit, or drop a time of day. True if
/// it changed.
pub(crate) fn in_microseconds(expr: &mut Expr, schema: &DFSchema) -> bool {
    let type_of = |expr: &Expr| expr.get_type(schema).unwrap_or(Null);
    let is_try = matches!(expr, Expr::TryCast(_));
    *expr = match expr {
        // A number counts seconds, where Arrow would take it for microseconds.
        Expr::Cast(Cast { expr: number, field })
        | Expr::TryCast(TryCast { expr: number, field })
            if let Timestamp(Microsecond, zone) = field.data_type()
                && type_of(number).is_numeric() =>
        {
            let number = std::mem::take(&mut **number);
            let seconds = if is_try { try_cast(number, SECONDS) } else { cast(number, SECONDS) };
            let epoch = lit(ScalarValue::TimestampMicrosecond(Some(0), zone.clone()));
            epoch + duration(seconds * lit(ScalarValue::Decimal128(Some(1_000_000), 7, 0)))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) => {
            let right_type = type_of(right);
            if !right_type.is_temporal() {
                return false;
            }
            let left_type = type_of(left);
            return shift_date((left, &left_type), (right, &right_type))
                || shift_date((right, &right_type), (left, &left_type));
        }
        Expr::ScalarFunction(call) => match (call.func.name(), &mut call.args[..]) {
            ("timezone", [Expr::Literal(zone, _), time])
                if let Some(zone) = zone.try_as_str().flatten()
                    && (type_of(time).is_string() || type_of(time) == Date32) =>
            {
                cast(std::mem::take(time), Timestamp(Microsecond, Some(zone.into())))
            }
            ("date_part", [_, text]) if type_of(text).is_string() => {
                *text = cast(std::mem::take(text), MICROSECONDS);
                return true;
            }
            // These count in nanoseconds, and would give NULL for a bound that is beyond those.
            ("range" | "generate_series", [start, end, _]) => {
                let strictly = |bound: &mut Expr| match type_of(bound) {
                    Timestamp(unit, zone) if unit != Nanosecond => {
                        *bound = cast(std::mem::take(bound), Timestamp(Nanosecond, zone));
                        true
                    }
                    _ => false,
                };
                return strictly(start) | strictly(end);
            }
            _ => return false,
        },
        _ => return false,
    };
    true
}

fn duration(microseconds: Expr) -> Expr {
    cast(cast(microseconds, Int64), Duration(Microsecond))
}

/// Makes a timestamp of `date`, if it is a date and `other` has a time of day. True if it did.
fn shift_date(
    (date, date_type): (&mut Expr, &DataType),
    (other, other_type): (&mut Expr, &DataType),
) -> bool {
    let to = match other_type {
        _ if *date_type != Date32 => return false,
        Timestamp(unit, _) if *unit != Nanosecond => other_type.clone(),
        Time32(_) | Time64(_) => {
            *other = duration(cast(std::mem::take(other), Time64(Microsecond)));
            MICROSECONDS
        }
        Interval(IntervalUnit::YearMonth) => return false,
        Interval(_) | Duration(_) if !is_whole_days(other) => MICROSECONDS,
        _ => return false,
    };
    *date = cast(std::mem::take(date), to);
    true
}

fn is_whole_days(interval: &Expr) -> bool {
    match interval {
        Expr::Literal(ScalarValue::IntervalMonthDayNano(span), _) => {
            span.is_none_or(|span| span.nanoseconds == 0)
        }
        Expr::Negative(inner) => is_whole_days(inner),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) => {
            is_whole_days(left) && is_whole_days(right)
        }
        // How a view holds `date + 3`.
        Expr::Cast(Cast { expr, .. }) => {
            matches!(&**expr, Expr::Cast(days) if *days.field.data_type() == Duration(Second))
        }
        _ => false,
    }
}
