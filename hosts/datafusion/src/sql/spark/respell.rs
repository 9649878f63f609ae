//! The part of Spark's SQL that rules may use, and DataFusion's spelling of each subtree.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::Schema;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, CastKind, DateTimeField, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, SelectItem, TimezoneInfo, UnaryOperator, Value, VisitorMut,
};
use photic::txlog::same_name;

use super::patterns;
use crate::sql::error::Error;
use crate::sql::syntax::build::call;
use crate::sql::syntax::build::{as_query, as_statement, select_of, template};
use crate::sql::syntax::mentions::lower_parts;
use crate::sql::syntax::types::data_type;
use crate::sql::syntax::walk::{CONTINUE, walk};

/// Functions that mean the same in both, under Spark's name and DataFusion's.
const FUNCTIONS: &[(&str, &str)] = &[
    ("ceiling", "ceil"),
    ("endswith", "ends_with"),
    ("ifnull", "coalesce"),
    ("lcase", "lower"),
    ("nvl", "coalesce"),
    ("startswith", "starts_with"),
    ("ucase", "upper"),
];

/// And those that have one name, too.
const SAME_FUNCTIONS: &[&str] = &[
    "abs",
    "char_length",
    "character_length",
    "coalesce",
    "contains",
    "current_date",
    "current_timestamp",
    "exp",
    "greatest",
    "isnan",
    "least",
    "length",
    "lower",
    "lpad",
    "md5",
    "now",
    "nullif",
    "pow",
    "power",
    "round",
    "rpad",
    "upper",
];

/// Functions that take a part of a date or time, with DataFusion's name for the part.
const DATE_PARTS: &[(&str, &str)] = &[
    ("day", "day"),
    ("dayofmonth", "day"),
    ("dayofyear", "doy"),
    ("hour", "hour"),
    ("minute", "minute"),
    ("month", "month"),
    ("quarter", "quarter"),
    ("weekofyear", "week"),
    ("year", "year"),
];

/// The two dialects differ on what a type's name means, and on nothing that Arrow's says.
pub(super) const CAST: &str = "arrow_cast";
pub(super) const TRY_CAST: &str = "arrow_try_cast";

pub(super) fn for_host(expr: Expr, columns: &Schema) -> Result<Expr, Error> {
    let mut query = template("SELECT 1")?;
    select_of(&mut query).projection = vec![SelectItem::UnnamedExpr(expr)];
    let (mut statement, mut respeller) =
        (as_statement(query), Respeller { columns, refused: None });
    walk(&mut statement, &mut respeller);
    match (respeller.refused, select_of(&mut as_query(statement)).projection.pop()) {
        (None, Some(SelectItem::UnnamedExpr(expr))) => Ok(expr),
        (refused, _) => Err(unknown(&format!("`{}`", refused.unwrap_or_default()))),
    }
}

pub(super) fn unknown(what: &str) -> Error {
    let cause = format!("Photic cannot be sure to compute {what} as Spark does");
    Error::invalid(format!("{cause}; put the rule another way in Spark's SQL, or write with Spark"))
}

struct Respeller<'a> {
    columns: &'a Schema,
    refused: Option<String>,
}

impl VisitorMut for Respeller<'_> {
    type Break = Infallible;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if self.refused.is_none() && self.respell(expr).is_none() {
            self.refused = Some(expr.to_string());
        }
        CONTINUE
    }
}

impl Respeller<'_> {
    /// Respells one node, whose operands have been. None if it is refused.
    fn respell(&self, expr: &mut Expr) -> Option<()> {
        use BinaryOperator::*;
        use DateTimeField::{Day, Hour, Minute, Month, Quarter, Year};
        let boxed = |expr: &Expr| Box::new(expr.clone());
        match expr {
            Expr::Identifier(name) => self.as_column(name),
            Expr::CompoundIdentifier(names) => self.as_column(&mut names[0]),
            Expr::Value(literal) => match &literal.value {
                Value::DoubleQuotedString(it) => *expr = text(it),
                Value::Number(digits, _) if digits.contains(['e', 'E']) => {
                    *expr = cast(text(digits), &ast::DataType::DoublePrecision, CAST)?;
                }
                Value::Number(..)
                | Value::SingleQuotedString(_)
                | Value::Boolean(_)
                | Value::Null => {}
                _ => return None,
            },
            Expr::TypedString(it) if is_sparks(&it.data_type) => {
                *expr = cast(text(&it.value.clone().into_string()?), &it.data_type, CAST)?;
            }
            Expr::Cast { kind, expr: value, data_type, format: None } if is_sparks(data_type) => {
                let function = if *kind == CastKind::TryCast { TRY_CAST } else { CAST };
                *expr = cast(*boxed(value), data_type, function)?;
            }
            Expr::BinaryOp { left, op: Spaceship, right } => {
                *expr = Expr::IsNotDistinctFrom(boxed(left), boxed(right));
            }
            Expr::UnaryOp { op: op @ UnaryOperator::BangNot, .. } => *op = UnaryOperator::Not,
            Expr::RLike { negated, expr: value, pattern, .. } => {
                let matches = regex_match(value, pattern)?;
                let negation = |it: Expr| Expr::UnaryOp { op: UnaryOperator::Not, expr: it.into() };
                *expr = if *negated { negation(matches) } else { matches };
            }
            // Spark counts 0 as 1, and a negative start from the end.
            Expr::Substring { substring_from: Some(start), .. } => {
                start.to_string().parse::<std::num::NonZeroU32>().ok()?;
            }
            // The parser binds `||` as tightly as `*`, and Spark as loosely as `+`.
            Expr::BinaryOp { left, op: Plus | Minus | Multiply | Divide | Modulo, right }
                if [&**left, &**right]
                    .iter()
                    .any(|it| matches!(it, Expr::BinaryOp { op: StringConcat, .. })) =>
            {
                return None;
            }
            Expr::Function(function) => *expr = respell_call(function)?,
            Expr::BinaryOp {
                op:
                    Eq | NotEq | Lt | LtEq | Gt | GtEq | And | Or | Plus | Minus | Multiply | Divide
                    | Modulo | StringConcat,
                ..
            }
            | Expr::UnaryOp {
                op: UnaryOperator::Not | UnaryOperator::Minus | UnaryOperator::Plus,
                ..
            }
            | Expr::Extract { field: Year | Quarter | Month | Day | Hour | Minute, .. }
            | Expr::Trim { trim_characters: None, .. }
            | Expr::Nested(_)
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::IsTrue(_)
            | Expr::IsNotTrue(_)
            | Expr::IsFalse(_)
            | Expr::IsNotFalse(_)
            | Expr::IsDistinctFrom(..)
            | Expr::IsNotDistinctFrom(..)
            | Expr::InList { .. }
            | Expr::Between { .. }
            | Expr::Like { .. }
            | Expr::ILike { .. }
            | Expr::Case { .. }
            | Expr::Floor { .. }
            | Expr::Ceil { .. }
            | Expr::Interval(_) => {}
            _ => return None,
        }
        Some(())
    }

    /// A name that is no column's is left for the planner to report.
    fn as_column(&self, name: &mut Ident) {
        if let Some(column) =
            self.columns.fields().iter().find(|it| same_name(it.name(), &name.value))
        {
            *name = Ident::with_quote('"', column.name());
        }
    }
}

fn respell_call(function: &ast::Function) -> Option<Expr> {
    let arguments = match &function.args {
        FunctionArguments::None => &[][..],
        FunctionArguments::List(list) if function.over.is_none() => &list.args,
        _ => return None,
    };
    let arguments = arguments.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value.clone()),
        _ => None,
    });
    let (name, arguments) =
        (lower_parts(&function.name).join("."), arguments.collect::<Option<Vec<_>>>()?);
    let find = |table: &[(&str, &'static str)]| table.iter().find(|it| it.0 == name).map(|it| it.1);
    Some(match (name.as_str(), &arguments[..]) {
        (name, _) if SAME_FUNCTIONS.contains(&name) => call(name, arguments),
        _ if let Some(host) = find(FUNCTIONS) => call(host, arguments),
        (_, [time]) if let Some(part) = find(DATE_PARTS) => {
            call("date_part", [text(part), time.clone()])
        }
        ("ltrim" | "rtrim", [_]) | ("replace", [_, _, _]) => call(&name, arguments),
        ("date" | "to_date", [value]) => cast(value.clone(), &ast::DataType::Date, CAST)?,
        ("isnull", [value]) => Expr::IsNull(value.clone().into()),
        ("isnotnull", [value]) => Expr::IsNotNull(value.clone().into()),
        ("date_format", [time, pattern]) => {
            let time = cast(time.clone(), &ast::DataType::TimestampNtz(None), CAST)?;
            call("to_char", [time, respelt(pattern, patterns::date_format)?])
        }
        ("date_trunc", [unit, time]) => {
            call(&name, [respelt(unit, patterns::date_unit)?, time.clone()])
        }
        ("regexp_like" | "rlike", [value, pattern]) => regex_match(value, pattern)?,
        // DataFusion's own passes over NULL.
        ("concat", _) => arguments.into_iter().reduce(|left, right| Expr::BinaryOp {
            left: left.into(),
            op: BinaryOperator::StringConcat,
            right: right.into(),
        })?,
        _ => return None,
    })
}

/// Whether Spark can read the type as it is written. It has to parse the rule too.
fn is_sparks(declared: &ast::DataType) -> bool {
    use ast::DataType::*;
    matches!(
        declared,
        Boolean
            | Date
            | Real
            | Float(_)
            | Double(_)
            | Decimal(_)
            | Dec(_)
            | Numeric(_)
            | Custom(..)
            | TinyInt(None)
            | SmallInt(None)
            | Int(None)
            | Integer(None)
            | BigInt(None)
            | String(None)
            | Varchar(Some(_))
            | Char(Some(_))
            | Binary(None)
            | Timestamp(None, TimezoneInfo::None)
            | TimestampNtz(None)
    )
}

fn regex_match(value: &Expr, pattern: &Expr) -> Option<Expr> {
    Some(call("regexp_like", [value.clone(), respelt(pattern, patterns::regex)?]))
}

/// A literal pattern in its other spelling.
fn respelt(literal: &Expr, respell: fn(&str) -> Option<String>) -> Option<Expr> {
    let Expr::Value(literal) = literal else { return None };
    Some(text(&respell(&literal.clone().into_string()?)?))
}

fn cast(value: Expr, to: &ast::DataType, function: &str) -> Option<Expr> {
    let to = data_type(to).filter(|to| !to.is_nested())?;
    Some(call(function, [value, text(&to.to_string())]))
}

fn text(value: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(value.to_owned()))
}
