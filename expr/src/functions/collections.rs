//! Lists and maps. Each function works on the items of a whole batch at once.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, ListBuilder, StringViewBuilder, UInt32Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{interleave, take};
use arrow::datatypes::DataType::{self, Boolean, List, Map, Struct, UInt64, Utf8View};
use arrow::datatypes::FieldRef;
use photic_kernels::vector::{Bitmap, Flat, Layout, Values};
use photic_kernels::{Comparison, Error, Result};

use super::family::Family;
use crate::compute::compare::compare;
use crate::function::{Arg, CallSite, Invocation, Kernel};
use crate::registry::Param::{Any, Integer, Text};
use crate::registry::{Binder, Definition};
use crate::typed::TypedExpr;
use crate::types::{is_free_cast, plain, unsupported};

pub(super) fn define(family: &mut Family<'_>) {
    let length = |_: &CallSite<'_>| {
        Ok(Kernel::new(|call| {
            let (all, mut lengths) = (Collections::of(call)?, call.cx.draft(call.len));
            lengths
                .iter_mut()
                .enumerate()
                .for_each(|(row, length)| *length = all.items(row).len() as i32);
            Ok(Values::I32(lengths.freeze()).into())
        }))
    };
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
                    let places = Collections::of(call)?.places_of(call)?;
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
                let maps = Collections::of(call)?;
                maps.pick(call, 1, maps.places_of(call)?)
            }))
        }),
    );
    for (name, summary, half) in
        [("map_keys", "The keys, as a list.", 0), ("map_values", "The values, as a list.", 1)]
    {
        family.datafusion(
            Definition::named(name, summary)
                .takes([("map", Any)])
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
                        let Collections { offsets, mut columns } = Collections::of(call)?;
                        import(
                            call,
                            ListArray::try_new(item.clone(), offsets, columns.remove(half), None)?,
                        )
                    }))
                }),
        );
    }
    family.datafusion(
        Definition::named("make_array", "A list of the values. It is also written `[a, b]`.")
            .takes([("value", Any)])
            .variadic()
            .typed(|binder, args| {
                *args = binder.unify(std::mem::take(args))?;
                Ok(DataType::new_list(args[0].data_type().clone(), true))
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

/// A batch of lists or maps.
struct Collections {
    offsets: OffsetBuffer<i32>,
    /// The items, or the keys and the values.
    columns: Vec<ArrayRef>,
}

impl Collections {
    /// The first argument.
    fn of(call: &Invocation<'_>) -> Result<Self> {
        let Values::Opaque(array) = call.column(0)?.values else {
            unreachable!("it is a list or a map")
        };
        Ok(match array.as_map_opt() {
            Some(maps) => {
                Self { offsets: maps.offsets().clone(), columns: maps.entries().columns().to_vec() }
            }
            None => {
                let lists = array.as_list::<i32>();
                Self { offsets: lists.offsets().clone(), columns: vec![lists.values().clone()] }
            }
        })
    }

    #[inline]
    fn items(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// For each row, its first item or key that equals the second argument.
    fn places_of(&self, call: &Invocation<'_>) -> Result<Vec<Option<u32>>> {
        let (cx, first, mut sought) = (call.cx, self.items(0).start, call.args[1]);
        let items =
            Flat::import(cx, &self.columns[0].slice(first, self.items(call.len - 1).end - first))?;
        if items.is_empty() {
            return Ok(vec![None; call.len]);
        }
        let repeated;
        if !sought.is_constant {
            let rows = (0..call.len).flat_map(|row| self.items(row).map(move |_| row as u32));
            repeated = sought.flat.gather(cx, &Vec::from_iter(rows))?;
            sought.flat = &repeated;
        }
        let equal = compare(cx, Arg { flat: &items, is_constant: false }, Comparison::Eq, sought);
        let equal = items.validity.as_ref().map(|valid| equal.and(cx, valid)).unwrap_or(equal);
        let (mut places, mut row) = (vec![None; call.len], 0);
        for place in equal.ones().map(|at| first + at) {
            while self.items(row).end <= place {
                row += 1;
            }
            places[row].get_or_insert(place as u32);
        }
        Ok(places)
    }

    /// What one of the columns holds at each place, or NULL.
    fn pick(
        &self,
        call: &Invocation<'_>,
        column: usize,
        places: impl IntoIterator<Item = Option<u32>>,
    ) -> Result<Flat> {
        Flat::import(call.cx, &take(&self.columns[column], &UInt32Array::from_iter(places), None)?)
    }
}

fn element(call: &mut Invocation<'_>) -> Result<Flat> {
    let (lists, numbers) = (Collections::of(call)?, call.args[1]);
    let slots = numbers.flat.values.to_ints::<i64>(call.cx);
    let place = |row: usize| {
        let (mut items, n) = (lists.items(row), slots[numbers.slot(row)]);
        let skipped = usize::try_from(n.unsigned_abs().checked_sub(1)?).ok()?;
        if n > 0 { items.nth(skipped) } else { items.nth_back(skipped) }.map(|place| place as u32)
    };
    lists.pick(call, 0, (0..call.len).map(place))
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
