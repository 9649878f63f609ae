//! Functions that compare the items of arrays: searches, sets and sorts.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Float32Type, Float64Type};
use arrow::row::Rows;
use hashbrown::HashSet;
use photic_kernels::Result;

use super::arrays::{ARRAY, of_array};
use super::common_types::{CommonType, no_common_type, tightest, without_text};
use super::subscripts::{check_ordered, with_common_item};
use crate::compute::collections::{Collections, Picks, column_types};
use crate::function::{CallSite, Invocation, Kernel, each_row};
use crate::functions::family::Family;
use crate::keys::rows_of;
use crate::registry::Param::{self, Any, Bool};
use crate::registry::{Binder, Definition, DefinitionBuilder, Only};
use crate::typed::TypedExpr;

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    family.spark(
        search(
            "array_contains",
            "Whether some item equals `value`. It is NULL if none does and one is NULL.",
            Some(Boolean),
            without_text,
        )
        .only(["value"], Only::new("a value that has a type", |it| !it.is_null()).not_null())
        .kernel(|_| {
            Ok(Kernel::new(|call| {
                let arrays = Collections::of(call, 0)?;
                let (places, valid) = (arrays.places_of(call)?, arrays.validity());
                let has_null =
                    |row| valid.null_count() > 0 && arrays.items(row).any(|at| valid.is_null(at));
                each_row(call, &Boolean, |row| {
                    Ok((places[row].is_some() || !has_null(row)).then_some(places[row].is_some()))
                })
            }))
        }),
    );
    family.spark(
        search(
            "array_position",
            "The place of the first item that equals `value`, from 1, or else 0.",
            Some(Int64),
            tightest,
        )
        .kernel(|_| {
            Ok(Kernel::new(|call| {
                let arrays = Collections::of(call, 0)?;
                let places = arrays.places_of(call)?;
                each_row(call, &Int64, |row| {
                    Ok(Some(
                        places[row]
                            .map_or(0, |at| i64::from(at) - arrays.items(row).start as i64 + 1),
                    ))
                })
            }))
        }),
    );
    family.spark(
        search("array_remove", "The items that do not equal `value`.", None, tightest).kernel(
            |site| {
                let result = site.result.clone();
                Ok(Kernel::new(move |call| {
                    let arrays = Collections::of(call, 0)?;
                    let (equal, first) = (arrays.equal_items(call)?, arrays.items(0).start);
                    Picks::each_row(call, &result, &[&arrays.columns], |picks, row| {
                        picks.extend(0, arrays.items(row).filter(|at| !equal.get(at - first)));
                        Ok(true)
                    })
                }))
            },
        ),
    );

    let of_two = |name, summary| {
        of_array(name, summary)
            .takes([("a", Param::List), ("b", Param::List)])
            .only(["a", "b"], Only::ARRAY)
            .typed(in_tightest_type)
            .cannot_fail()
    };
    family.spark(
        of_array("array_distinct", "The first of each set of equal items.")
            .cannot_fail()
            .kernel(|site| set(site, None)),
    );
    family
        .spark(of_two("array_union", "The distinct items of both.").kernel(|site| set(site, None)));
    family.spark(
        of_two("array_intersect", "The distinct items of `a` that `b` has.")
            .kernel(|site| set(site, Some(true))),
    );
    family.spark(
        of_two("array_except", "The distinct items of `a` that `b` lacks.")
            .kernel(|site| set(site, Some(false))),
    );
    family.spark(
        of_two("arrays_overlap", "Whether the two share an item. It is NULL if they do not, neither is empty and an item is NULL.")
            .typed(|binder, args| check_ordered(&in_tightest_type(binder, args)?).map(|()| Boolean))
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    let (a, b) = (Keyed::of(call, 0)?, Keyed::of(call, 1)?);
                    each_row(call, &Boolean, |row| {
                        let known: HashSet<_> = a.values(row).map(|(_, key)| key).collect();
                        let shares = b.values(row).any(|(_, key)| known.contains(&key));
                        let is_sure = [&a, &b].iter().any(|it| it.arrays.items(row).is_empty()) || [&a, &b].iter().all(|it| it.values(row).count() == it.arrays.items(row).len());
                        Ok((shares || is_sure).then_some(shares))
                    })
                }))
            }),
    );

    for (name, which, is_least) in [("array_min", "least", true), ("array_max", "greatest", false)]
    {
        let start = of_array(name, &format!("The {which} item that is not NULL.")).cannot_fail();
        family.spark(
            start
                .typed(|_, args| {
                    check_ordered(args[0].data_type())
                        .map(|()| column_types(args[0].data_type())[0].clone())
                })
                .kernel(move |_| {
                    Ok(Kernel::new(move |call| {
                        let all = Keyed::of(call, 0)?;
                        let best = |row| {
                            all.values(row).reduce(|best, next| {
                                if next.1 != best.1 && (next.1 < best.1) == is_least {
                                    next
                                } else {
                                    best
                                }
                            })
                        };
                        all.arrays.pick(
                            call.cx,
                            0,
                            (0..call.len).map(|row| best(row).map(|(at, _)| at as u32)),
                        )
                    }))
                }),
        );
    }
    family.spark(
        of_array(
            "sort_array",
            "The items in order. NULLs come first if it `ascends`, and else last.",
        )
        .takes([ARRAY, ("ascends", Bool)])
        .last_defaults_to(true)
        .cannot_fail()
        .kernel(|site| sort(site, false)),
    );
    family.spark(
        of_array("array_sort", "The items in order, with NULLs last.")
            .cannot_fail()
            .kernel(|site| sort(site, true)),
    );
}

fn in_tightest_type(binder: &dyn Binder, pair: &mut Vec<TypedExpr>) -> Result<DataType> {
    let (a, b) = (pair[0].data_type(), pair[1].data_type());
    let common = tightest(a, b).ok_or_else(|| no_common_type(a, b))?;
    *pair = pair.iter().map(|it| binder.cast(it.clone(), &common)).collect::<Result<_>>()?;
    Ok(common)
}

/// A function of an array and a value, which gives `result`, or else such an array.
fn search(
    name: &str,
    summary: &str,
    result: Option<DataType>,
    common: CommonType,
) -> DefinitionBuilder {
    Definition::named(name, summary)
        .takes([ARRAY, ("value", Any)])
        .only(["array"], Only::ARRAY)
        .cannot_fail()
        .cost(100)
        .typed(move |binder, args| {
            with_common_item(binder, args, 1, common)?;
            check_ordered(args[0].data_type())?;
            Ok(result.clone().unwrap_or_else(|| args[0].data_type().clone()))
        })
}

/// Arrays, with a key for each item that compares as the item does.
pub(super) struct Keyed {
    pub arrays: Collections,
    keys: Rows,
    valid: NullBuffer,
}

impl Keyed {
    pub(super) fn of(call: &Invocation<'_>, at: usize) -> Result<Self> {
        Self::new(Collections::live(call, at)?)
    }

    pub(super) fn new(arrays: Collections) -> Result<Self> {
        Ok(Self { keys: rows_of(&arrays.columns[0])?, valid: arrays.validity(), arrays })
    }

    /// The place and the key of each item. The keys of two arguments of one type can be compared.
    pub(super) fn items(&self, row: usize) -> impl Iterator<Item = (usize, &[u8])> {
        self.arrays.items(row).map(|at| (at, self.keys.row(at).data()))
    }

    /// The same of those that are not NULL.
    pub(super) fn values(&self, row: usize) -> impl Iterator<Item = (usize, &[u8])> {
        self.items(row).filter(|(at, _)| self.valid.is_valid(*at))
    }
}

/// The distinct items of all arguments, or those of the first that the second `has` or has not.
fn set(site: &CallSite<'_>, has: Option<bool>) -> Result<Kernel> {
    let result = check_ordered(site.result).map(|()| site.result.clone())?;
    Ok(Kernel::new(move |call| {
        let all = (0..call.args.len())
            .map(|at| Keyed::new(with_one_zero(Collections::live(call, at)?)))
            .collect::<Result<Vec<_>>>()?;
        let (given, others) = all.split_at(if has.is_some() { 1 } else { all.len() });
        let (mut seen, mut known) = (HashSet::new(), HashSet::new());
        Picks::each_row(
            call,
            &result,
            &Vec::from_iter(given.iter().map(|it| &it.arrays.columns[..])),
            |picks, row| {
                seen.clear();
                known.clear();
                known.extend(others.iter().flat_map(|it| it.items(row)).map(|(_, key)| key));
                for (source, arrays) in given.iter().enumerate() {
                    let wanted = arrays.items(row).filter(|(_, key)| {
                        has.is_none_or(|has| known.contains(key) == has) && seen.insert(*key)
                    });
                    picks.extend(source, wanted.map(|(at, _)| at));
                }
                Ok(true)
            },
        )
    }))
}

/// In a set of floats, -0.0 becomes 0.0.
fn with_one_zero(mut arrays: Collections) -> Collections {
    let items = &mut arrays.columns[0];
    if let Some(floats) = items.as_primitive_opt::<Float32Type>() {
        *items = Arc::new(floats.unary::<_, Float32Type>(|it| it + 0.0));
    } else if let Some(floats) = items.as_primitive_opt::<Float64Type>() {
        *items = Arc::new(floats.unary::<_, Float64Type>(|it| it + 0.0));
    }
    arrays
}

fn sort(site: &CallSite<'_>, nulls_last: bool) -> Result<Kernel> {
    let result = check_ordered(site.result).map(|()| site.result.clone())?;
    Ok(Kernel::new(move |call| {
        let (all, first, mut items) = (Keyed::of(call, 0)?, call.row(0), Vec::new());
        Picks::each_row(call, &result, &[&all.arrays.columns], |picks, row| {
            let ascends = nulls_last || first.at(row).bit(1);
            items.clear();
            items.extend(
                all.items(row).map(|(at, key)| ((nulls_last && all.valid.is_null(at), key), at)),
            );
            items.sort_by(|a, b| if ascends { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });
            picks.extend(0, items.iter().map(|(_, at)| *at));
            Ok(true)
        })
    }))
}
