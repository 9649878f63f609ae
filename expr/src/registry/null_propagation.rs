//! Where Spark gives NULL without computing the other arguments, so that those cannot fail.
//!
//! Its optimizer replaces most calls that have a written NULL among their arguments. After that it
//! mostly computes arguments in turn, and stops at the first that is NULL. So `'x' + int(null)` and
//! `try_cast('x' AS INT) + 'x'` are NULL, while `'x' + try_cast('x' AS INT)` is an error.
//!
//! Only constants are looked at. Where a column is NULL, the other arguments are still computed.

use crate::scalar::Scalar;
use crate::typed::TypedExpr;

/// Which NULLs keep Spark from computing the other arguments of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// A written one, or one that comes before them.
    Usual,
    /// A written one, or one that comes after them, as a divisor does.
    Backward,
    /// Only a written one.
    Written,
    /// Only one that comes before them, among so many arguments.
    InTurn(usize),
    /// None.
    All,
}

/// The NULL that `call` comes to, if its constants say so.
pub(crate) fn known_null(call: &TypedExpr, reading: Reading) -> Option<TypedExpr> {
    let null =
        || TypedExpr::literal(Scalar::null(call.data_type().clone())).with_labels(call.labels());
    let mut args: Vec<_> = call.args().iter().collect();
    let count = match reading {
        Reading::InTurn(count) => count,
        Reading::All => 0,
        _ if args.iter().any(|it| it.is_written_null()) => return Some(null()),
        Reading::Written => 0,
        Reading::Usual | Reading::Backward => args.len(),
    };
    if reading == Reading::Backward {
        args.reverse();
    }
    for (at, arg) in args.iter().enumerate().take(count) {
        let is_worth_computing = args[at + 1..].iter().any(|it| it.can_fail()) && arg.is_constant();
        let arg = if is_worth_computing { &arg.folded() } else { *arg };
        match arg.as_literal() {
            Some(constant) if constant.is_null() => return Some(null().computed_from(call)),
            None if arg.can_fail() => break,
            _ => {}
        }
    }
    None
}
