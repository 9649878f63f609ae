//! The error for SQL that Photic does not know as Spark does.

use std::fmt::Display;

use photic_expr::Error;

pub(super) fn refusal(what: impl Display) -> Error {
    let cause = format!("Photic cannot be sure to compute `{what}` as Spark does");
    Error::Unsupported(format!("{cause}; put the rule another way, or write with Spark"))
}
