//! Casts that do more than multiply an integer. The common ones are ours, and the rest Arrow's.

use arrow::array::new_null_array;
use arrow::compute::{CastOptions, cast_with_options, concat};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit;

use super::dates;
use crate::coerce::{digits, is_unshifted, plain};
use crate::{Error, Result};
use crate::{Op, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Layout, Values};
use photic_kernels::{match_ints, slice};

/// Floats hold every integer up to this, and every power of ten up to the second.
const EXACT_IN_FLOAT: (i64, i32) = (1 << 53, 22);

pub(super) fn cast(cx: &Context, expr: &TypedExpr, flat: &Flat) -> Result<Flat> {
    let (from, to) = (held_as(expr.args()[0].data_type()), held_as(expr.data_type()));
    if let Some(values) = convert(cx, &flat.values, from, to) {
        return Ok(Flat { values, validity: flat.validity.clone() });
    }
    let options =
        CastOptions { safe: matches!(expr.op(), Op::TryCast(_)), ..CastOptions::default() };
    let array = flat.export(cx, from)?;
    let mut result = cast_with_options(&array, to, &options);
    if result.is_err() && options.safe {
        // Even when asked for NULLs, Arrow fails a whole array for a date that it cannot print.
        let one = |row| cast_with_options(&array.slice(row, 1), to, &options);
        let rows = (0..array.len()).map(|row| one(row).unwrap_or_else(|_| new_null_array(to, 1)));
        let rows: Vec<_> = rows.collect();
        result = concat(&rows.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    }
    let result = result.map_err(|cause| {
        Error::InvalidValue(format!("{cause}; use TRY_CAST to get NULL for such values"))
    })?;
    Flat::import(cx, &result)
}

/// Only an opaque column keeps the dictionary encoding of its type.
fn held_as(data_type: &DataType) -> &DataType {
    if Layout::of(data_type) == Layout::Opaque { data_type } else { plain(data_type) }
}

/// The slots as `to`, if this is a cast that we have a kernel for.
fn convert(cx: &Context, values: &Values, from: &DataType, to: &DataType) -> Option<Values> {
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
