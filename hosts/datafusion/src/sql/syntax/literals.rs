//! Gives timestamp literals the types that their text calls for.
//!
//! `TIMESTAMP '...'` is an instant if its text has a zone, and in nanoseconds if it has those.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{DataType, Expr, TimezoneInfo, VisitorMut};
use photic_formats::parse_timestamp;

use super::walk::{CONTINUE, walk};

/// The digits of a second that a table holds, and the most that any timestamp does.
const MICROSECONDS: u64 = 6;
const NANOSECONDS: u64 = 9;

pub(crate) fn with_table_timestamps(statement: &mut Statement) {
    walk(statement, &mut Timestamps);
}

struct Timestamps;

impl VisitorMut for Timestamps {
    type Break = Infallible;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        let (text, data_type) = match expr {
            Expr::TypedString(literal) => {
                (literal.value.clone().into_string(), &mut literal.data_type)
            }
            // A cast is how one drops a zone or some digits on purpose.
            Expr::Cast { data_type, .. } => (None, data_type),
            _ => return CONTINUE,
        };
        let DataType::Timestamp(precision, zone) = data_type else { return CONTINUE };
        if let Some(text) = text {
            if parse_timestamp(&text, true).is_none() {
                precision.get_or_insert(NANOSECONDS);
            } else if *zone == TimezoneInfo::None && parse_timestamp(&text, false).is_none() {
                *zone = TimezoneInfo::WithTimeZone;
            }
        }
        // With a precision, the type is DataFusion's to plan, which knows the session's zone.
        if matches!(zone, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) {
            precision.get_or_insert(MICROSECONDS);
        }
        CONTINUE
    }
}
