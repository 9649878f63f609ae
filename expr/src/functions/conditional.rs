//! Functions that choose among their arguments.

use arrow::datatypes::DataType;
use photic_kernels::vector::{Bitmap, Flat, Layout};
use photic_kernels::{Comparison, Result};

use super::family::Family;
use super::spark::common_types::{no_common_type, without_text};
use crate::compute::compare::compare;
use crate::compute::merge::{Part, merge};
use crate::function::{Arg, Invocation, Kernel};
use crate::op::Op;
use crate::registry::Definition;
use crate::registry::Param::Any;
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::{mismatch, plain, unsupported};

pub(super) fn define(family: &mut Family<'_>) {
    family.all(
        Definition::named(
            "coalesce",
            "The first value that is not NULL. Later ones are computed only if needed.",
        )
        .aliases(["nvl", "ifnull"])
        .takes([("value", Any)])
        .variadic()
        .expands(|binder, args| binder.apply(Op::Coalesce, args)),
    );
    family.all(
        Definition::named("nullif", "NULL if the two are equal, and else `value`.")
            .takes([("value", Any), ("other", Any)])
            .expands(|binder, args| binder.apply(Op::NullIf, args)),
    );
    family.spark(
        Definition::named("if", "`then` where `condition` is true, and else `otherwise`.")
            .takes([("condition", Any), ("then", Any), ("otherwise", Any)])
            .expands(|binder, args| binder.apply(Op::Case, args)),
    );
    family.spark(
        Definition::named("isnull", "Whether `value` is NULL.")
            .takes([("value", Any)])
            .expands(|binder, args| binder.apply(Op::IsNull, args)),
    );
    family.spark(
        Definition::named("isnotnull", "Whether `value` is not NULL.")
            .takes([("value", Any)])
            .expands(|binder, args| binder.apply(Op::Not, vec![binder.apply(Op::IsNull, args)?])),
    );
    family.spark(
        Definition::named(
            "in",
            "Whether `value` equals an `item`, once all have one type: `value IN (item, ...)`.",
        )
        .takes([("value", Any), ("item", Any)])
        .variadic()
        .expands(|binder, args| {
            let mut items = binder.unify(args)?;
            let value = items.remove(0);
            if value.is_written_null() && !value.data_type().is_nested() {
                return Ok(TypedExpr::literal(Scalar::null(DataType::Boolean)));
            }
            let constants = items.iter().map(|item| item.folded().as_literal().cloned());
            match constants
                .collect::<Option<_>>()
                .filter(|_| Layout::of(value.data_type()) != Layout::Opaque)
            {
                Some(constants) => TypedExpr::call(Op::InList(constants), vec![value]),
                None => {
                    value.check_copyable("IN")?;
                    let equal =
                        |item| binder.apply(Op::Compare(Comparison::Eq), vec![value.clone(), item]);
                    binder.apply(Op::Or, items.into_iter().map(equal).collect::<Result<_>>()?)
                }
            }
        }),
    );

    for (name, beats) in [("greatest", Comparison::Gt), ("least", Comparison::Lt)] {
        family.all(
            Definition::named(name, format!("The {name} of the values that are not NULL."))
                .takes([("value", Any), ("other", Any)])
                .variadic()
                .simplifies(move |binder, args| {
                    // The kernel compares only plain values.
                    let is_opaque = |it: &TypedExpr| {
                        !it.data_type().is_null() && Layout::of(it.data_type()) == Layout::Opaque
                    };
                    if !binder.flavor().is_spark() || !args.iter().any(is_opaque) {
                        return Ok(None);
                    }
                    args.iter().map(TypedExpr::data_type).try_fold(
                        DataType::Null,
                        |all, next| {
                            without_text(&all, next).ok_or_else(|| no_common_type(&all, next))
                        },
                    )?;
                    let all = binder.call("array", args.to_vec())?;
                    binder
                        .call(
                            if beats == Comparison::Gt { "array_max" } else { "array_min" },
                            vec![all],
                        )
                        .map(Some)
                })
                .typed(|binder, args| {
                    // Unlike a comparison, this casts no text unasked.
                    let types = || args.iter().map(|arg| plain(arg.data_type()));
                    if let Some(other) = types().find(|it| !it.is_string() && !it.is_null())
                        && types().any(DataType::is_string)
                    {
                        return Err(mismatch("a string", other));
                    }
                    *args = binder.unify(std::mem::take(args))?;
                    match plain(args[0].data_type()) {
                        other if Layout::of(other) == Layout::Opaque => {
                            Err(unsupported("comparisons", other))
                        }
                        ordered => Ok(ordered.clone()),
                    }
                })
                .handles_nulls()
                .cannot_fail()
                .kernel(move |_| Ok(Kernel::new(move |call| extreme(call, beats)))),
        );
    }
}

fn extreme(call: &Invocation<'_>, beats: Comparison) -> Result<Flat> {
    let (cx, all) = (call.cx, Bitmap::filled(call.cx, call.len, true));
    (1..call.args.len()).try_fold(call.column(0)?, |best, at| {
        let (held, next) = (Arg { flat: &best, is_constant: false }, call.args[at]);
        let better = compare(cx, next, beats, held);
        let better = held.validity().map(|valid| better.or(cx, &valid.not(cx))).unwrap_or(better);
        let better = next.validity().map(|valid| better.and(cx, valid)).unwrap_or(better);
        let parts = [(best, all.clone()), (call.column(at)?, better)];
        let mut parts =
            parts.map(|(flat, rows)| Part { vector: flat.into(), rows, is_compact: false });
        merge(cx, &mut parts)?.flatten(cx)
    })
}
