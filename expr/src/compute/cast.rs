//! Casts by Arrow's rules. The common ones have kernels of our own.

use arrow::array::Array;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit;
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Layout, Values};
use photic_kernels::{Error, Result, match_ints, slice};

use super::arithmetic::Exact;
use super::dates;
use crate::arithmetic::scaled;
use crate::function::{CallSite, Invocation, Kernel};
use crate::types::{digits, is_unshifted, plain};

/// Floats hold every integer up to this, and every power of ten up to the second.
const EXACT_IN_FLOAT: (i64, i32) = (1 << 53, 22);

/// A cast that only multiplies the integers that hold its values.
pub(crate) fn scaling(site: &CallSite<'_>, factor: i128) -> Kernel {
    let range = site.args[0].range.clone().and_then(|range| scaled(range, factor));
    Exact::scaling("a cast", factor, site.result, site.result_holds(range)).kernel()
}

/// Any other cast. If it `gives_nulls`, those are for the values, at any depth, that do not fit.
pub(crate) fn converting(site: &CallSite<'_>, gives_nulls: bool) -> Kernel {
    let (from, to) = (held_as(site.args[0].data_type).clone(), held_as(site.result).clone());
    Kernel::new(move |call| match convert(call.cx, &call.args[0].flat.values, &from, &to) {
        Some(values) => Ok(values.into()),
        None => by_arrow(call, &from, &to, gives_nulls),
    })
}

fn by_arrow(
    call: &mut Invocation<'_>,
    from: &DataType,
    to: &DataType,
    gives_nulls: bool,
) -> Result<Flat> {
    // Arrow tells which rows fail only by making them NULL, and inside a list that would go unseen.
    let finds_rows = !gives_nulls && call.outlives_failures() && !to.is_nested();
    let options = CastOptions { safe: gives_nulls || finds_rows, ..CastOptions::default() };
    let result = cast_with_options(&call.array(0, from)?, to, &options).map_err(|cause| {
        Error::InvalidValue(format!("{cause}; use TRY_CAST to get NULL for such values"))
    })?;
    if finds_rows && let Some(nulls) = result.logical_nulls() {
        for row in call.valid_rows().filter(|&row| nulls.is_null(row)) {
            call.fail(row, Error::InvalidValue(String::new()))?;
        }
    }
    Flat::import(call.cx, &result)
}

/// Only an opaque column keeps the dictionary encoding of its type.
fn held_as(data_type: &DataType) -> &DataType {
    if Layout::of(data_type) == Layout::Opaque { data_type } else { plain(data_type) }
}

/// The slots as `to`, if this is a cast that we have a kernel for.
pub(crate) fn convert(
    cx: &Context,
    values: &Values,
    from: &DataType,
    to: &DataType,
) -> Option<Values> {
    let floats = match (values, from, to) {
        (Values::F64(floats), _, Float32) => cx.map(floats, |float| f64::from(float as f32)),
        (_, _, Float64) if from.is_integer() => {
            match_ints!(values, ints => cx.map(ints, |int| int as f64), _ => return None)
        }
        (_, _, Float32) if from.is_integer() => {
            match_ints!(values, ints => cx.map(ints, |int| f64::from(int as f32)), _ => return None)
        }
        (_, _, Float64) => {
            // Dividing two exact floats rounds once, so the result is the nearest float.
            let (_, scale) = digits(from).filter(|(_, s)| (0..=EXACT_IN_FLOAT.1).contains(s))?;
            let unit = 10i128.pow(scale as u32) as f64;
            let is_exact = |(low, high)| -EXACT_IN_FLOAT.0 <= low && high <= EXACT_IN_FLOAT.0;
            match values.narrowed(cx) {
                Values::I32(ints) => cx.map(&ints, |int| f64::from(int) / unit),
                Values::I64(ints) if slice::min_max(cx.simd(), &ints).is_none_or(is_exact) => {
                    cx.map(&ints, |int| int as f64 / unit)
                }
                _ => return None,
            }
        }
        (Values::Bool(bits), _, _) if to.is_integer() => {
            let mut ints = cx.draft(bits.len());
            for (ints, word) in ints.chunks_mut(64).zip(bits.words()) {
                ints.iter_mut().enumerate().for_each(|(bit, int)| *int = (word >> bit & 1) as i32);
            }
            return Some(Values::I32(ints.freeze()));
        }
        (_, Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, _), Date32)
            if is_unshifted(from) =>
        {
            return dates::days(cx, from, values).map(Values::I32);
        }
        _ => return None,
    };
    Some(Values::F64(floats.freeze()))
}
