//! Functions that build arrays, or that choose their items by place.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, UInt32Array, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::{Flat, Values};
use photic_kernels::{Error, Result};

use super::calendar::Step;
use super::common_types::tightest;
use super::subscripts::with_common_item;
use crate::compute::collections::{
    Collections, Picks, check_items, column_types, list_of, struct_of,
};
use crate::compute::zone::{DAY, Zone};
use crate::function::{CallSite, Invocation, Kernel, Row, TextWriter};
use crate::functions::family::Family;
use crate::registry::Param::{self, Any, Integer, Text};
use crate::registry::{Binder, Definition, DefinitionBuilder, Only, Reading};
use crate::scalar::Scalar;
use crate::type_names::{CLOCK, DAYS, MONTHS, SECONDS};
use crate::typed::TypedExpr;
use crate::types::{item_of, mismatch, plain};

pub(super) const ARRAY: (&str, Param) = ("array", Param::List);

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    family.spark(Definition::named("array", "The empty array.").expands(|_, _| {
        let none = Collections {
            offsets: OffsetBuffer::new_zeroed(1),
            columns: vec![new_empty_array(&Null)],
        };
        Ok(TypedExpr::literal(Scalar::from_array(&none.into_array(&list_of(&Null), None)?, 0)?))
    }));
    family.spark(
        of_array("reverse", "The items, last first.").only_if(has_array).cannot_fail().kernel(
            |site| {
                Ok(choosing(site, |picks, arrays, row| {
                    picks.extend(0, arrays.items(row.index).rev());
                    Ok(())
                }))
            },
        ),
    );
    family.spark(
        of_array(
            "slice",
            "`count` items from `start`, which counts from 1, or from the end if negative.",
        )
        .takes([ARRAY, ("start", Integer), ("count", Integer)])
        .kernel(|site| Ok(choosing(site, slice))),
    );
    family.spark(of_array("array_compact", "The items that are not NULL.").cannot_fail().kernel(
        |site| {
            let result = site.result.clone();
            Ok(Kernel::new(move |call| {
                let arrays = Collections::of(call, 0)?;
                let valid = arrays.validity();
                Picks::each_row(call, &result, &[&arrays.columns], |picks, row| {
                    picks.extend(0, arrays.items(row).filter(|&at| valid.is_valid(at)));
                    Ok(true)
                })
            }))
        },
    ));
    family.spark(
        Definition::named("array_insert", "`array` with `value` at `place`, from 1, or from the end if negative. NULLs fill any gap.")
            .takes([ARRAY, ("place", Integer), ("value", Any)])
            .only(["place"], Only::UP_TO_INT.not_null())
            .only(["array"], Only::ARRAY)
            .reading(Reading::InTurn(2))
            .typed(|binder, args| with_common_item(binder, args, 2, tightest).map(|()| list_of(args[2].data_type())))
            .handles_nulls()
            .kernel(|site| Ok(insert(site).strict_in(2))),
    );
    for (name, end, place) in [("array_append", "end", -1), ("array_prepend", "start", 1)] {
        family.spark(
            Definition::named(name, format!("`array` with `value` at its {end}."))
                .takes([ARRAY, ("value", Any)])
                .only(["array"], Only::ARRAY)
                .expands(move |binder, mut args| {
                    args.insert(1, TypedExpr::literal(place.into()));
                    binder.call("array_insert", args)
                }),
        );
    }
    family.spark(
        Definition::named("array_repeat", "An array of `value`, `count` times.")
            .takes([("value", Any), ("count", Integer)])
            .only(["count"], Only::INT)
            .reading(Reading::InTurn(1))
            .typed(|_, args| {
                args.reverse();
                Ok(list_of(args[1].data_type()))
            })
            .handles_nulls()
            .kernel(|site| Ok(repeat(site).strict_in(1))),
    );
    family.spark(
        of_array("concat", "The arrays' items, one after another.")
            .variadic()
            .only_if(has_array)
            .only(["array"], Only::ARRAY)
            .reading(Reading::All)
            .typed(in_one_type)
            .cannot_fail()
            .kernel(|site| Ok(concatenation(site))),
    );
    family.spark(
        of_array("flatten", "The items of each array in `array`. It is NULL if one of those is.")
            .only(["array"], Only::ARRAY)
            .typed(|binder, args| {
                let inner = column_types(args[0].data_type())[0];
                let result = list_of(
                    item_of(inner)
                        .or(Some(inner).filter(|it| it.is_null()))
                        .ok_or_else(|| mismatch("an array of arrays", args[0].data_type()))?,
                );
                if !matches!(inner, List(_)) {
                    args[0] = binder.cast(args[0].clone(), &list_of(&result))?;
                }
                Ok(result)
            })
            .cannot_fail()
            .kernel(|site| Ok(flatten(site))),
    );
    family.spark(
        of_array("arrays_zip", "An array of structs, each with the items at one place. A shorter array is filled with NULLs.")
            .reading(Reading::All)
            .variadic()
            .typed(|_, args| Ok(list_of(&struct_of(args.iter().enumerate().map(|(at, it)| (at.to_string(), column_types(it.data_type())[0]))))))
            .cannot_fail()
            .kernel(|site| {
                let result = site.result.clone();
                Ok(Kernel::new(move |call| as_structs(zipped(call, call.args.len())?, &result)?.into_flat(call.cx, &result)))
            }),
    );
    family.spark(
        Definition::named("array_join", "The items as text, with `separator` between them. A NULL is left out, or written as `null`.")
            .takes([ARRAY, ("separator", Text), ("null", Text)])
            .only(["separator", "null"], Only::STRING)
            .reading(Reading::InTurn(3))
            .only(["array"], Only::new("an array of plain values", |it| item_of(it).is_some_and(|it| !it.is_nested())))
            .optional(1)
            .typed(|binder, args| {
                if !column_types(args[0].data_type())[0].is_string() {
                    args[0] = binder.cast(args[0].clone(), &list_of(&Utf8View))?;
                }
                Ok(Utf8)
            })
            .kernel(|_| Ok(Kernel::new(join))),
    );
    family.spark(
        Definition::named("sequence", "The integers, dates or timestamps from `first` to `last`, a `step` apart. The default is 1 or a day, up or down.")
            .takes([("first", Any), ("last", Any), ("step", Any)])
            .reading(Reading::InTurn(3))
            .optional(1)
            .typed(sequence_type)
            .kernel(sequence),
    );
}

pub(super) fn of_array(name: &str, summary: &str) -> DefinitionBuilder {
    Definition::named(name, summary).takes([ARRAY]).cost(100)
}

/// Tells a call from one of the function of text that has the same name.
fn has_array(args: &[TypedExpr]) -> bool {
    args.iter().any(|it| item_of(it.data_type()).is_some())
}

pub(super) fn in_one_type(binder: &dyn Binder, args: &mut Vec<TypedExpr>) -> Result<DataType> {
    *args = binder.unify(std::mem::take(args))?;
    Ok(args[0].data_type().clone())
}

/// The kernel that picks each row's items from its first argument.
fn choosing(
    site: &CallSite<'_>,
    choose: fn(&mut Picks, &Collections, Row<'_>) -> Result<()>,
) -> Kernel {
    let result = site.result.clone();
    Kernel::new(move |call| {
        let (arrays, first) = (Collections::of(call, 0)?, call.row(0));
        Picks::each_row(call, &result, &[&arrays.columns], |picks, row| {
            choose(picks, &arrays, first.at(row)).map(|()| true)
        })
    })
}

fn slice(picks: &mut Picks, arrays: &Collections, row: Row<'_>) -> Result<()> {
    let (items, start, count) = (arrays.items(row.index), row.long(1), row.long(2));
    if start == 0 || count < 0 {
        return Err(Error::InvalidValue(format!(
            "there is no slice of {count} items from {start}; count from 1, and take 0 or more"
        )));
    }
    let skipped = usize::try_from(if start < 0 { items.len() as i64 + start } else { start - 1 })
        .unwrap_or(usize::MAX);
    picks.extend(0, items.skip(skipped).take(count as usize));
    Ok(())
}

fn insert(site: &CallSite<'_>) -> Kernel {
    let result = site.result.clone();
    Kernel::new(move |call| {
        let (arrays, values, first) =
            (Collections::of(call, 0)?, [call.array(2, column_types(&result)[0])?], call.row(0));
        Picks::each_row(call, &result, &[&arrays.columns, &values], |picks, row| {
            let (items, place) = (arrays.items(row), first.at(row).long(1));
            let zero =
                || Error::InvalidValue("an array has no place 0; count from 1, or from -1".into());
            let passed = usize::try_from(place.unsigned_abs().checked_sub(1).ok_or_else(zero)?)
                .unwrap_or(usize::MAX);
            let (gap, within) = (passed.saturating_sub(items.len()), passed.min(items.len()));
            let cut = if place > 0 { items.start + within } else { items.end - within };
            picks.reserve(gap)?;
            picks.extend(0, items.start..cut);
            picks.push_nulls(if place > 0 { gap } else { 0 });
            picks.push(1, row);
            picks.push_nulls(if place > 0 { 0 } else { gap });
            picks.extend(0, cut..items.end);
            Ok(true)
        })
    })
}

/// The count comes first here, since only its NULL makes the result NULL.
fn repeat(site: &CallSite<'_>) -> Kernel {
    let result = site.result.clone();
    Kernel::new(move |call| {
        let (values, first) = ([call.array(1, column_types(&result)[0])?], call.row(0));
        Picks::each_row(call, &result, &[&values], |picks, row| {
            let count = first.at(row).long(0).max(0) as usize;
            picks.reserve(count)?;
            picks.extend(0, std::iter::repeat_n(row, count));
            Ok(true)
        })
    })
}

/// The kernel for all the items or entries of its arguments.
pub(super) fn concatenation(site: &CallSite<'_>) -> Kernel {
    let result = site.result.clone();
    Kernel::new(move |call| {
        let all =
            (0..call.args.len()).map(|at| Collections::of(call, at)).collect::<Result<Vec<_>>>()?;
        Picks::each_row(
            call,
            &result,
            &Vec::from_iter(all.iter().map(|it| &it.columns[..])),
            |picks, row| {
                all.iter().enumerate().for_each(|(source, it)| picks.extend(source, it.items(row)));
                Ok(true)
            },
        )
    })
}

fn flatten(site: &CallSite<'_>) -> Kernel {
    let result = site.result.clone();
    Kernel::new(move |call| {
        let outer = Collections::of(call, 0)?;
        let (inner, valid) = (Collections::new(&outer.columns[0]), outer.validity());
        Picks::each_row(call, &result, &[&inner.columns], |picks, row| {
            picks.extend(0, outer.items(row).flat_map(|at| inner.items(at)));
            Ok(outer.items(row).all(|at| valid.is_valid(at)))
        })
    })
}

/// The first `count` arguments side by side, with a column for each.
pub(super) fn zipped(call: &Invocation<'_>, count: usize) -> Result<Collections> {
    let all = (0..count).map(|at| Collections::live(call, at)).collect::<Result<Vec<_>>>()?;
    let longest = |row| all.iter().map(|it| it.items(row).len()).max().unwrap_or(0);
    let columns = all.iter().map(|arrays| {
        let places = (0..call.len).flat_map(|row| {
            (0..longest(row)).map(move |at| arrays.items(row).nth(at).map(|it| it as u32))
        });
        take(&arrays.columns[0], &UInt32Array::from_iter(places), None)
    });
    Ok(Collections {
        columns: columns.collect::<Result<_, _>>()?,
        offsets: OffsetBuffer::from_lengths((0..call.len).map(longest)),
    })
}

/// With its columns as the fields of one, for the type `result`, which is an array of structs.
pub(super) fn as_structs(all: Collections, result: &DataType) -> Result<Collections> {
    let Struct(fields) = column_types(result)[0] else { unreachable!("the items are structs") };
    Ok(Collections {
        columns: vec![
            Arc::new(StructArray::try_new(fields.clone(), all.columns, None)?) as ArrayRef
        ],
        ..all
    })
}

fn join(call: &mut Invocation<'_>) -> Result<Flat> {
    let (arrays, first) = (Collections::live(call, 0)?, call.row(0));
    let items = cast(&arrays.columns[0], &Utf8View)?;
    let items = items.as_string_view();
    TextWriter::each_row(call, |out, index| {
        let row = first.at(index);
        let texts = arrays.items(index).filter_map(|at| {
            if items.is_valid(at) {
                Some(items.value(at).as_bytes())
            } else {
                row.has(2).then(|| row.bytes(2))
            }
        });
        texts.enumerate().try_for_each(|(at, text)| {
            out.reserve(text.len() + row.bytes(1).len())?;
            out.push(if at == 0 { &[] } else { row.bytes(1) });
            out.push(text);
            Result::Ok(())
        })
    })
}

fn sequence_type(binder: &dyn Binder, args: &mut Vec<TypedExpr>) -> Result<DataType> {
    let is_of_times = args[..2].iter().any(|it| it.data_type().is_temporal());
    let step = args.split_off(if is_of_times { 2 } else { args.len() });
    let item = plain(&in_one_type(binder, args)?).clone();
    let usual = match &item {
        Timestamp(_, None) => CLOCK,
        Timestamp(..) => binder.timestamp_type(),
        _ if item.is_integer() || item == Date32 => item,
        other => return Err(mismatch("integers, dates or timestamps", other)),
    };
    *args = args.iter().map(|it| binder.cast(it.clone(), &usual)).collect::<Result<_>>()?;
    for step in step {
        args.push(match plain(step.data_type()) {
            Duration(_) if usual != Date32 || *step.data_type() == DAYS => step.cast(&SECONDS)?,
            Interval(_) => step.cast(&MONTHS)?,
            other => return Err(mismatch("an interval of whole days or months", other)),
        });
    }
    Ok(list_of(&usual))
}

fn sequence(site: &CallSite<'_>) -> Result<Kernel> {
    let (result, item) = (site.result.clone(), column_types(site.result)[0].clone());
    let (zone, is_duration) =
        (Zone::of(&item)?, site.args.get(2).is_some_and(|step| *step.data_type == SECONDS));
    Ok(Kernel::new(move |call| {
        let (mut items, mut lengths) = (Vec::new(), vec![0; call.len]);
        for index in call.valid_rows() {
            let (row, start) = (call.row(index), items.len());
            let (first, last) = (row.long(0), row.long(1));
            let way = if first <= last { 1 } else { -1 };
            let step = item.is_temporal().then(|| {
                if row.count() > 2 { Step::in_row(row, 2, is_duration) } else { Step::days(way) }
            });
            let unit = if item == Date32 { i128::from(DAY) } else { 1 };
            let (length, span) = (
                step.map_or_else(|| row.long_or(2, way).into(), Step::length),
                (i128::from(last) - i128::from(first)) * unit,
            );
            if span != 0 && length.signum() != span.signum() {
                call.fail(
                    index,
                    Error::InvalidValue(
                        "a sequence's step does not lead to its end; give one with the right sign"
                            .into(),
                    ),
                )?;
                continue;
            }
            let most =
                usize::try_from(span.checked_div(length).unwrap_or(0) + 1).unwrap_or(usize::MAX);
            check_items(start.saturating_add(most), call.cx.options().memory_limit())?;
            // A day with a change of the clock is shorter, so there may be one more.
            for n in 0..most as i64 + i64::from(step.is_some() && span != 0) {
                let next = match step {
                    Some(step) if item == Date32 => step.after_date(first, n)?,
                    Some(step) => step.after(zone, first, n)?,
                    None => (i128::from(first) + i128::from(n) * length) as i64,
                };
                items.extend((first.min(last)..=first.max(last)).contains(&next).then_some(next));
            }
            lengths[index] = items.len() - start;
        }
        let columns = vec![Flat::from(Values::I64(items.into())).export(call.cx, &item)?];
        Collections { offsets: OffsetBuffer::from_lengths(lengths), columns }
            .into_flat(call.cx, &result)
    }))
}
