//! `array_agg`, which Spark also calls `collect_list`, and `string_agg`.
//!
//! An `ORDER BY` comes as one more argument, a [sort key](TypedExpr::sort_key). The keys are kept in
//! lists of their own, and each group is sorted once it is whole.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Layout, StringsBuilder, Values};

use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use super::lists::{items, lists, state};
use crate::registry::Flavor;
use crate::typed::TypedExpr;
use crate::types::plain;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    if flavor.is_spark() { vec![collect_list()] } else { vec![array_agg(), string_agg()] }
}

fn collect_list() -> AggregateFunction {
    let summary = "The values that are not NULL, as a list in no set order. It may be empty.";
    let function = AggregateFunction::new("array_agg", "value", summary, |arguments| {
        let [argument] = arguments else { return Ok(None) };
        let state = state(0, argument.data_type(), true);
        let result = state.fields()[0].data_type().clone();
        Ok(Some(Implementation::new(result, [state], |cx, state| {
            let (field, offsets, items, _) = lists(&state[0]).clone().into_parts();
            Flat::import(cx, &(Arc::new(ListArray::try_new(field, offsets, items, None)?) as _))
        })))
    });
    function.aliases(&["collect_list"]).skips_nulls()
}

fn array_agg() -> AggregateFunction {
    let summary = "The values as a list, NULLs included, in the order of any `ORDER BY`. Of no rows it is NULL.";
    AggregateFunction::new("array_agg", "value", summary, |arguments| {
        let Some(states) = states(arguments, 1, false) else { return Ok(None) };
        if let [only] = &states[..] {
            return Ok(Some(Implementation::of_state(only.clone())));
        }
        let result = states[0].fields()[0].data_type().clone();
        Ok(Some(Implementation::new(result, states, |cx, state| {
            let ((items, ranges), (field, _, _, nulls)) =
                (in_order(cx, state)?, lists(&state[0]).clone().into_parts());
            let (offsets, items) = (
                OffsetBuffer::from_lengths(ranges.iter().map(Range::len)),
                items.export(cx, field.data_type())?,
            );
            Flat::import(
                cx,
                &(Arc::new(ListArray::try_new(field, offsets, items, nulls)?) as ArrayRef),
            )
        })))
    })
}

fn string_agg() -> AggregateFunction {
    let summary =
        "The strings, in the order of any `ORDER BY`, with a constant `separator` between them.";
    let function = AggregateFunction::new("string_agg", "text, separator", summary, |arguments| {
        let Some(states) =
            states(arguments, 2, true).filter(|_| plain(arguments[0].data_type()).is_string())
        else {
            return Ok(None);
        };
        let Some(separator) =
            arguments[1].as_literal().and_then(|it| it.as_text()).map(str::to_owned)
        else {
            return Ok(None);
        };
        Ok(Some(Implementation::new(DataType::LargeUtf8, states, move |cx, state| {
            let (Flat { values: Values::Bytes(items), .. }, ranges) = in_order(cx, state)? else {
                unreachable!("the items are strings")
            };
            let (mut results, mut text) = (StringsBuilder::default(), Vec::new());
            for range in ranges {
                text.clear();
                for at in range.clone() {
                    text.extend_from_slice(if at > range.start {
                        separator.as_bytes()
                    } else {
                        b""
                    });
                    text.extend_from_slice(items.get(at));
                }
                results.push(&text);
            }
            Ok(Flat {
                values: Values::Bytes(results.finish()),
                validity: state[0].validity.clone(),
            })
        })))
    });
    function.skips_nulls()
}

/// Lists of the first argument, and of any sort key, which follows the `usual` arguments.
fn states(arguments: &[TypedExpr], usual: usize, skips_nulls: bool) -> Option<Vec<AggregateState>> {
    let of = |at: usize| state(at, arguments[at].data_type(), skips_nulls);
    match arguments.get(usual..)? {
        [] => Some(vec![of(0)]),
        [key] if Layout::of(key.data_type()) == Layout::Bytes => Some(vec![of(0), of(usual)]),
        _ => None,
    }
}

/// The items of all the groups, each group's sorted by any keys, and which of them each group has.
fn in_order(cx: &Context, state: &[Flat]) -> Result<(Flat, Vec<Range<usize>>)> {
    let (values, ranges) = items(cx, lists(&state[0]))?;
    let Some(keys) = state.get(1) else { return Ok((values, ranges)) };
    let Values::Bytes(keys) = items(cx, lists(keys))?.0.values else {
        unreachable!("keys are bytes")
    };
    let mut order: Vec<_> = (0..values.len() as u32).collect();
    ranges.iter().for_each(|range| order[range.clone()].sort_by_key(|&at| keys.get(at as usize)));
    Ok((values.gather(cx, &order)?, ranges))
}
