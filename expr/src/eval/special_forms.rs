//! The kernels of the special forms that need all their arguments, and what each costs.

use photic_kernels::vector::{Bitmap, Flat, Layout, Values};
use photic_kernels::{Comparison, Result};

use crate::compute::cast;
use crate::compute::compare::{Range, compare};
use crate::compute::in_list::InList;
use crate::function::{Invocation, Kernel};
use crate::op::Op;
use crate::typed::TypedExpr;
use crate::types::cast_factor;

/// The kernel for the root of `expr`, and its cost in the units of [`Function::cost`].
///
/// [`Function::cost`]: crate::Function::cost
pub(super) fn prepare(expr: &TypedExpr) -> Result<(Kernel, usize)> {
    let on_strings = expr.args().iter().any(|arg| Layout::of(arg.data_type()) == Layout::Bytes);
    let comparing = if on_strings { 5 } else { 2 };
    Ok(match expr.op() {
        Op::Call(function) => (function.prepare(&expr.call_site())?, function.cost()),
        &Op::Compare(how) => match Range::of(expr).filter(|(value, _)| **value == expr.args()[0]) {
            Some((_, range)) => within(range),
            None => {
                let kernel =
                    Kernel::dense(move |cx, args| Values::Bool(compare(cx, args[0], how, args[1])));
                (kernel, comparing)
            }
        },
        Op::NotDistinct => (Kernel::new(|call| Ok(not_distinct(call))), comparing),
        Op::InList(constants) => {
            let list = InList::new(constants);
            let cost = constants.len().clamp(1, 10) * if on_strings { 3 } else { 1 };
            (Kernel::new(move |call| Ok(list.test(call.cx, call.args[0].flat))), cost)
        }
        Op::Not => (Kernel::dense(|cx, args| Values::Bool(args[0].bits().not(cx))), 0),
        Op::Cast(to) if let Some(factor) = cast_factor(expr.args()[0].data_type(), to) => {
            (cast::scaling(&expr.call_site(), factor), 2)
        }
        Op::Cast(_) => (cast::converting(&expr.call_site(), false), 20),
        Op::TryCast(_) => (cast::converting(&expr.call_site(), true), 20),
        other => unreachable!("{other:?} decides which of its arguments to compute"),
    })
}

/// The test of a number against constant bounds.
pub(super) fn within(range: Range) -> (Kernel, usize) {
    (Kernel::dense(move |cx, args| Values::Bool(range.test(cx, &args[0].flat.values))), 1)
}

fn not_distinct(call: &Invocation<'_>) -> Flat {
    let (cx, left, right) = (call.cx, call.args[0], call.args[1]);
    let equal = compare(cx, left, Comparison::Eq, right);
    let equal: Bitmap = call.validity.map(|valid| equal.and(cx, valid)).unwrap_or(equal);
    Flat::from(Values::Bool(match (left.validity(), right.validity()) {
        (Some(left), Some(right)) => equal.or(cx, &left.combine(cx, right, |a, b| !(a | b))),
        _ => equal,
    }))
}
