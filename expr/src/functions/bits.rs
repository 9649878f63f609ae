//! Operators on the bits of integers.

use arrow::datatypes::DataType;
use photic_kernels::vector::int_bounds;
use photic_kernels::{Error, Result};

use super::family::Family;
use crate::function::{Failure, Kernel, Syntax};
use crate::registry::Param::Any;
use crate::registry::{Definition, DefinitionBuilder};
use crate::types::{mismatch, plain};

pub(super) fn define(family: &mut Family<'_>) {
    let logical = |name, summary| operator(name, summary).cannot_fail();
    family.all(logical("&", "The bits that are set in both.").by_row(|a: i128, b: i128| a & b));
    family.all(logical("|", "The bits that are set in either.").by_row(|a: i128, b: i128| a | b));
    family.all(logical("^", "The bits that are set in just one.").by_row(|a: i128, b: i128| a ^ b));
    family.datafusion(
        operator("<<", "`a` times 2 to the power of `b`. Losing a bit is an error.").kernel(
            |site| {
                let (data_type, bounds) = (site.result.clone(), int_bounds(site.result));
                Kernel::by_row(site, move |a: i128, b: i128| {
                    let shifted = Some(a.saturating_mul(1 << count(b)?));
                    let shifted = shifted
                        .filter(|it| bounds.as_ref().is_some_and(|bounds| bounds.contains(it)));
                    shifted.ok_or_else(|| Error::Overflow {
                        operation: "a shift",
                        data_type: data_type.clone(),
                    })
                })
            },
        ),
    );
    family.datafusion(
        operator(">>", "`a` over 2 to the power of `b`, rounded down.")
            .fails(|site| match &site.args[1].range {
                Some(counts) if *counts.start() < 0 => Failure::BadValue,
                _ => Failure::Never,
            })
            .by_row(|a: i128, b: i128| count(b).map(|count| a >> count)),
    );
}

fn operator(name: &str, summary: &str) -> DefinitionBuilder {
    let operator =
        Definition::named(name, summary).syntax(Syntax::Additive).takes([("a", Any), ("b", Any)]);
    operator.cost(5).typed(|binder, args| {
        *args = binder.unify(std::mem::take(args))?;
        if args[0].data_type().is_null() {
            *args = args
                .iter()
                .map(|null| binder.cast(null.clone(), &DataType::Int32))
                .collect::<Result<_>>()?;
        }
        let common = plain(args[0].data_type());
        if common.is_integer() { Ok(common.clone()) } else { Err(mismatch("an integer", common)) }
    })
}

/// Any further bits change nothing to the right, and overflow all but zero to the left.
fn count(bits: i128) -> Result<u32> {
    let negative =
        || Error::InvalidValue(format!("a shift is by {bits} bits; shift the other way"));
    u32::try_from(bits.min(64)).map_err(|_| negative())
}
