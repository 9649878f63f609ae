//! Gives the timestamp literals of a change the types that a table has.
//!
//! DataFusion reads `TIMESTAMP '...'` as nanoseconds with no zone. Those end in 2262, and forget
//! that the text named an instant. Here a literal is microseconds, and keeps a zone if it has one.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{DataType, Expr, Query, TimezoneInfo, VisitorMut};
use datafusion::sql::sqlparser::parser::Parser;

use crate::Error;
use crate::session::assign::parse_timestamp;
use crate::session::execution::{as_query, as_statement};
use crate::session::walk::{CONTINUE, walk};

/// The digits of a second that a table holds.
const PRECISION: u64 = 6;

pub(in crate::session) fn parse_query(parser: &mut Parser) -> Result<Box<Query>, Error> {
    let mut statement = as_statement(parser.parse_query()?);
    with_table_timestamps(&mut statement);
    Ok(as_query(statement))
}

pub(in crate::session) fn with_table_timestamps(statement: &mut Statement) {
    walk(statement, &mut Timestamps);
}

struct Timestamps;

impl VisitorMut for Timestamps {
    type Break = Infallible;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        match expr {
            Expr::TypedString(literal) => {
                if let DataType::Timestamp(precision, zone) = &mut literal.data_type
                    && let Some(text) = literal.value.clone().into_string()
                    && parse_timestamp(&text, true).is_some()
                {
                    precision.get_or_insert(PRECISION);
                    if parse_timestamp(&text, false).is_none() {
                        *zone = TimezoneInfo::WithTimeZone;
                    }
                }
            }
            // A cast is how one drops a zone on purpose, so only its range changes.
            Expr::Cast { expr, data_type: DataType::Timestamp(precision, _), .. } => {
                if let Expr::Value(value) = &**expr
                    && let Some(text) = value.clone().into_string()
                    && parse_timestamp(&text, true).is_some()
                {
                    precision.get_or_insert(PRECISION);
                }
            }
            _ => {}
        }
        CONTINUE
    }
}
