//! Lists and maps. Spark's further functions of them are in files of their own.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray, ListBuilder, StringViewBuilder};
use arrow::buffer::OffsetBuffer;
use arrow::compute::interleave;
use arrow::datatypes::DataType::{self, Boolean, List, Map, Struct, UInt64, Utf8View};
use arrow::datatypes::FieldRef;
use photic_kernels::vector::{Bitmap, Flat, Layout, Values};
use photic_kernels::{Error, Result};

use super::family::Family;
use crate::compute::collections::{Collections, list_of};
use crate::function::{CallSite, Invocation, Kernel};
use crate::registry::Param::{Any, Integer, Text};
use crate::registry::{Binder, Definition, Param};
use crate::typed::TypedExpr;
use crate::types::{is_free_cast, plain, unsupported};

pub(super) fn define(family: &mut Family<'_>) {
    family.datafusion(
        Definition::named("array_length", "The number of items.")
            .takes([("list", Any)])
            .typed(|_, args| item_of(args[0].data_type()).map(|_| UInt64))
            .cannot_fail()
            .kernel(length),
    );
    family.datafusion(
        Definition::named(
            "cardinality",
            "The number of entries of a map, or of items of a list that holds no lists.",
        )
        .takes([("collection", Any)])
        .typed(|_, args| match args[0].data_type() {
            Map(..) => Ok(UInt64),
            List(item) if !item.data_type().is_list() => Ok(UInt64),
            other => Err(unsupported("cardinalities", other)),
        })
        .cannot_fail()
        .kernel(length),
    );
    family.datafusion(
        Definition::named(
            "array_element",
            "Item `n`, from 1, or from the end if negative. It is also written `list[n]`.",
        )
        .takes([("list", Any), ("n", Integer)])
        .typed(|_, args| Ok(item_of(args[0].data_type())?.data_type().clone()))
        .cannot_fail()
        .picks_item()
        .kernel(|_| Ok(Kernel::new(element))),
    );
    family.datafusion(
        Definition::named("array_has", "Whether some item equals `value`.")
            .takes([("list", Any), ("value", Any)])
            .typed(|binder, args| {
                let item = item_of(args[0].data_type())?.clone();
                comparable_with(binder, &mut args[1], &item).map(|()| Boolean)
            })
            .cannot_fail()
            .cost(100)
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    let places = Collections::of(call, 0)?.places_of(call)?;
                    Ok(Values::Bool(Bitmap::mark(call.cx, &places, |place| place.is_some())).into())
                }))
            }),
    );
    family.datafusion(
        Definition::named(
            "map_value",
            "The value of `key`, or NULL if there is none. It is written `map[key]`.",
        )
        .takes([("map", Any), ("key", Any)])
        .typed(|binder, args| {
            let [key, value] = halves_of(args[0].data_type())?;
            comparable_with(binder, &mut args[1], &key).map(|()| value.data_type().clone())
        })
        .cannot_fail()
        .cost(100)
        .kernel(|_| {
            Ok(Kernel::new(|call| {
                let maps = Collections::of(call, 0)?;
                maps.pick(call.cx, 1, maps.places_of(call)?)
            }))
        }),
    );
    for (name, summary, half) in
        [("map_keys", "The keys, as a list.", 0), ("map_values", "The values, as a list.", 1)]
    {
        family.all(
            Definition::named(name, summary)
                .takes([("map", Param::Map)])
                .typed(move |_, args| {
                    Ok(DataType::new_list(
                        halves_of(args[0].data_type())?[half].data_type().clone(),
                        true,
                    ))
                })
                .cannot_fail()
                .cost(1)
                .kernel(move |site| {
                    let item = item_of(site.result)?.clone();
                    Ok(Kernel::new(move |call| {
                        let Collections { offsets, mut columns } = Collections::of(call, 0)?;
                        import(
                            call,
                            ListArray::try_new(item.clone(), offsets, columns.remove(half), None)?,
                        )
                    }))
                }),
        );
    }
    let name = if family.flavor.is_spark() { "array" } else { "make_array" };
    family.all(
        Definition::named(name, "A list of the values. It is also written `[a, b]`.")
            .takes([("value", Any)])
            .variadic()
            .typed(|binder, args| {
                *args = binder.unify(std::mem::take(args))?;
                Ok(list_of(args[0].data_type()))
            })
            .handles_nulls()
            .cannot_fail()
            .kernel(|site| {
                let item = item_of(site.result)?.clone();
                Ok(Kernel::new(move |call| list_of_arguments(call, &item)))
            }),
    );
    family.datafusion(
        Definition::named("string_to_array", "The parts of `text` between a constant `delimiter`.")
            .takes([("text", Text), ("delimiter", Text)])
            .returns(DataType::new_list(Utf8View, true))
            .cannot_fail()
            .cost(200)
            .kernel(|site| {
                let empty = || Error::Unsupported("a delimiter is empty; give a character".into());
                let delimiter =
                    Some(site.args[1].required_text("a delimiter")?).filter(|it| !it.is_empty());
                let delimiter = delimiter.ok_or_else(empty)?.to_owned();
                Ok(Kernel::new(move |call| {
                    let mut lists = ListBuilder::new(StringViewBuilder::new());
                    for text in call.array(0, &Utf8View)?.as_string_view() {
                        let parts = text
                            .filter(|text| !text.is_empty())
                            .into_iter()
                            .flat_map(|text| text.split(&delimiter));
                        lists.append_value(parts.map(Some));
                    }
                    import(call, lists.finish())
                }))
            }),
    );
}

/// The kernel for the number of items or entries.
pub(super) fn length(_: &CallSite<'_>) -> Result<Kernel> {
    Ok(Kernel::new(|call| {
        let (all, mut lengths) = (Collections::of(call, 0)?, call.cx.draft(call.len));
        lengths
            .iter_mut()
            .enumerate()
            .for_each(|(row, length)| *length = all.items(row).len() as i32);
        Ok(Values::I32(lengths.freeze()).into())
    }))
}

fn item_of(list: &DataType) -> Result<&FieldRef> {
    if let List(item) = list { Ok(item) } else { Err(unsupported("list functions", list)) }
}

/// The key and the value.
fn halves_of(map: &DataType) -> Result<[FieldRef; 2]> {
    match map {
        Map(entries, _) if let Struct(halves) = entries.data_type() => {
            Ok([halves[0].clone(), halves[1].clone()])
        }
        _ => Err(unsupported("map functions", map)),
    }
}

/// Casts `value` to the type of `item`, which must hold it.
fn comparable_with(binder: &dyn Binder, value: &mut TypedExpr, item: &FieldRef) -> Result<()> {
    let wanted = plain(item.data_type());
    let cast = binder.cast(value.clone(), wanted)?;
    let is_same = is_free_cast(value.data_type(), wanted)
        || value.as_literal().is_some_and(|it| it.exactly_as(wanted).is_some());
    if Layout::of(wanted) == Layout::Opaque || !is_same {
        return Err(unsupported("such searches", value.data_type()));
    }
    *value = cast;
    Ok(())
}

fn import(call: &Invocation<'_>, lists: ListArray) -> Result<Flat> {
    Flat::import(call.cx, &(Arc::new(lists) as ArrayRef))
}

fn element(call: &mut Invocation<'_>) -> Result<Flat> {
    let (lists, numbers) = (Collections::of(call, 0)?, call.args[1]);
    let slots = numbers.flat.values.to_ints::<i64>(call.cx);
    let place = |row: usize| {
        let (mut items, n) = (lists.items(row), slots[numbers.slot(row)]);
        let skipped = usize::try_from(n.unsigned_abs().checked_sub(1)?).ok()?;
        if n > 0 { items.nth(skipped) } else { items.nth_back(skipped) }.map(|place| place as u32)
    };
    lists.pick(call.cx, 0, (0..call.len).map(place))
}

fn list_of_arguments(call: &Invocation<'_>, item: &FieldRef) -> Result<Flat> {
    let count = call.args.len();
    let columns =
        (0..count).map(|at| call.array(at, item.data_type())).collect::<Result<Vec<_>>>()?;
    let order: Vec<_> = (0..call.len).flat_map(|row| (0..count).map(move |at| (at, row))).collect();
    let items = interleave(&Vec::from_iter(columns.iter().map(AsRef::as_ref)), &order)?;
    import(
        call,
        ListArray::try_new(
            item.clone(),
            OffsetBuffer::from_repeated_length(count, call.len),
            items,
            None,
        )?,
    )
}
