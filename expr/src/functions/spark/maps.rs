//! Functions that build maps and take them apart. No key may be NULL, or be there twice.

use arrow::array::AsArray;
use arrow::datatypes::DataType::{self, *};
use hashbrown::HashSet;
use photic_kernels::vector::{Bitmap, Values};
use photic_kernels::{Error, Result};

use super::array_sets::Keyed;
use super::arrays::{as_structs, concatenation, in_one_type, of_array};
use crate::compute::collections::{Collections, column_types, list_of, map_of, struct_of};
use crate::function::{Kernel, with_nulls};
use crate::functions::family::Family;
use crate::registry::Param::{self, Any};
use crate::registry::{Definition, Only, Reading};
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::{mismatch, plain};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    family.spark(
        Definition::named("map", "A map, from a key and a value for each entry.")
            .takes([("key", Any), ("value", Any)])
            .optional(2)
            .variadic()
            .expands(|binder, args| {
                if args.len() % 2 == 1 {
                    return Err(Error::InvalidPlan(
                        "map has a key without a value; give them in pairs".into(),
                    ));
                }
                let half =
                    |first: usize| Vec::from_iter(args.iter().skip(first).step_by(2).cloned());
                // Adding zero makes the key -0.0 a plain zero, as Spark has it.
                let keys =
                    binder.unify(half(0))?.into_iter().map(|key| match plain(key.data_type()) {
                        Float32 => binder.call("+", vec![key, TypedExpr::literal(0_f32.into())]),
                        Float64 => binder.call("+", vec![key, TypedExpr::literal(0_f64.into())]),
                        _ => Ok(key),
                    });
                let keys = binder.call("array", keys.collect::<Result<_>>()?)?;
                binder.call("map_from_arrays", vec![keys, binder.call("array", half(1))?])
            }),
    );
    family.spark(
        Definition::named(
            "map_from_arrays",
            "The map of each of `keys` to the one of `values` at its place.",
        )
        .takes([("keys", Param::List), ("values", Param::List)])
        .typed(|_, args| {
            Ok(map_of(column_types(args[0].data_type())[0], column_types(args[1].data_type())[0]))
        })
        .kernel(|site| {
            let result = site.result.clone();
            Ok(Kernel::new(move |call| {
                let (mut maps, values) = (Collections::live(call, 0)?, Collections::live(call, 1)?);
                if maps.offsets != values.offsets {
                    return Err(Error::InvalidValue(
                        "a map's keys and values differ in number; give as many of each".into(),
                    ));
                }
                maps.columns.extend(values.columns);
                check_keys(&maps)?;
                maps.into_flat(call.cx, &result)
            }))
        }),
    );
    family.spark(
        of_array("map_from_entries", "The map of an array of structs, each with a key and a value. It is NULL if one of those is.")
            .typed(|_, args| match column_types(args[0].data_type())[..] {
                [Struct(halves)] if halves.len() == 2 => Ok(map_of(halves[0].data_type(), halves[1].data_type())),
                _ => Err(mismatch("an array of structs with two fields", args[0].data_type())),
            })
            .kernel(|site| Ok(of_entries(site.result.clone()))),
    );
    family.spark(
        Definition::named(
            "map_entries",
            "An array with a struct of `key` and `value` for each entry.",
        )
        .takes([("map", Param::Map)])
        .typed(|_, args| {
            Ok(list_of(&struct_of(
                ["key", "value"].into_iter().zip(column_types(args[0].data_type())),
            )))
        })
        .cannot_fail()
        .cost(1)
        .kernel(|site| {
            let result = site.result.clone();
            Ok(Kernel::new(move |call| {
                as_structs(Collections::of(call, 0)?, &result)?.into_flat(call.cx, &result)
            }))
        }),
    );
    family.spark(
        Definition::named("map_concat", "The entries of all the maps.")
            .takes([("map", Param::Map)])
            .variadic()
            .typed(in_one_type)
            .only(["map"], Only::MAP)
            .reading(Reading::All)
            .kernel(|site| {
                let all = concatenation(site);
                Ok(Kernel::new(move |call| {
                    let maps = all.apply(call)?;
                    let Values::Opaque(array) = &maps.values else { unreachable!("they are maps") };
                    check_keys(&Collections::new(array)).map(|()| maps)
                }))
            }),
    );
}

fn of_entries(result: DataType) -> Kernel {
    Kernel::new(move |call| {
        let entries = Collections::live(call, 0)?;
        let valid = entries.validity();
        let whole = Bitmap::from_fn(call.cx, call.len, |row| {
            entries.items(row).all(|at| valid.is_valid(at))
        });
        let entries = entries.of_rows(|row| whole.get(row))?;
        let maps = Collections {
            columns: entries.columns[0].as_struct().columns().to_vec(),
            offsets: entries.offsets,
        };
        check_keys(&maps)?;
        with_nulls(call.cx, maps.into_flat(call.cx, &result)?, &whole)
    })
}

/// `maps` must have no entries but those of their rows.
pub(super) fn check_keys(maps: &Collections) -> Result<()> {
    if maps.validity().null_count() > 0 {
        return Err(Error::InvalidValue("a map's key is NULL; leave that entry out".into()));
    }
    let (keys, mut seen) = (Keyed::new(maps.clone())?, HashSet::new());
    (0..maps.len()).try_for_each(|row| {
        seen.clear();
        let Some((at, _)) = keys.items(row).find(|(_, key)| !seen.insert(*key)) else {
            return Ok(());
        };
        let key = Scalar::from_array(&maps.columns[0], at)?;
        Err(Error::InvalidValue(format!("a map would have the key {key} twice; leave one out")))
    })
}
