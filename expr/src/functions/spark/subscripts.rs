//! One part of an array or a map, and how many they have.

use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::Flat;
use photic_kernels::{Error, Result};

use super::common_types::{CommonType, no_common_type, tightest, without_text};
use crate::compute::collections::{Collections, column_types, is_ordered, list_of, map_of};
use crate::function::{Invocation, Kernel, each_row};
use crate::functions::collections::length;
use crate::functions::family::Family;
use crate::functions::structs::FIELD;
use crate::lambda::HigherOrder;
use crate::op::Op;
use crate::registry::Param::{self, Any, Integer, Text};
use crate::registry::{Binder, Definition, DefinitionBuilder, Only, Reading};
use crate::typed::TypedExpr;
use crate::types::{item_of, mismatch, plain, unsupported};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let is_legacy = family.is_legacy();
    let item = |name, summary, first: i64, is_strict: bool| {
        let start =
            Definition::named(name, summary).takes([("array", Param::List), ("n", Integer)]);
        let start = start
            .typed(|_, args| Ok(column_types(args[0].data_type())[0].clone()))
            .picks_item()
            .only(["array"], Only::ARRAY)
            .reading(Reading::All);
        let start = match name {
            "get" => start,
            "[]" => start.only(["n"], Only::INTEGER),
            _ => start.only(["n"], Only::UP_TO_INT.not_null()),
        };
        let start = if first == 0 && !is_strict { start.cannot_fail() } else { start };
        start.kernel(move |_| Ok(Kernel::new(move |call| element(call, first, is_strict))))
    };
    family.spark(item("[]", "Item `n`, from 0. It is written `array[n]`.", 0, !is_legacy));
    family.spark(item("get", "Item `n`, from 0, or NULL if there is none.", 0, false));
    family.spark(item(
        "element_at",
        "Item `n`, from 1, or from the end if negative.",
        1,
        !is_legacy,
    ));
    family.spark(item(
        "try_element_at",
        "`element_at`, or NULL if there is no such item.",
        1,
        false,
    ));
    family.spark(
        with_key(Definition::named("element_at", "The value of `key`, or NULL."), None)
            .aliases(["try_element_at"])
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    let maps = Collections::of(call, 0)?;
                    maps.pick(call.cx, 1, maps.places_of(call)?)
                }))
            }),
    );
    family.spark(
        Definition::named(
            "[]",
            "The value of `key`, cast to the type of the keys, or NULL. It is written `map[key]`.",
        )
        .takes([("map", Param::Map), ("key", Any)])
        .only_if(|args| matches!(args[0].data_type(), Map(..)))
        .expands(value_of_key),
    );
    family.spark(
        with_key(Definition::named("map_contains_key", "Whether `map` has `key`."), Some(Boolean))
            .only(["key"], Only::new("a key that has a type", |it| !it.is_null()).not_null())
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    let places = Collections::of(call, 0)?.places_of(call)?;
                    each_row(call, &Boolean, |row| Ok(Some(places[row].is_some())))
                }))
            }),
    );
    family.spark(
        Definition::named(
            FIELD,
            "The field of each struct in an array, or the value of a key in a map.",
        )
        .aliases(["[]"])
        .takes([("value", Any), ("name", Text)])
        .only_if(|args| args[0].data_type().is_nested() && args[1].data_type().is_string())
        .expands({
            let of_struct = family.registry.named(FIELD)[0].clone();
            move |binder, args| match args[0].data_type() {
                Map(..) => value_of_key(binder, args),
                list if item_of(list).is_some_and(DataType::is_nested) => of_each(binder, args),
                list if item_of(list).is_some() => Err(mismatch("an integer", &Utf8)),
                _ => of_struct.call(binder, args),
            }
        }),
    );
    let counted = |name, summary, param| {
        Definition::named(name, summary)
            .takes([("collection", param)])
            .returns(Int32)
            .cannot_fail()
            .cost(2)
    };
    family.spark(counted("array_size", "The number of items.", Param::List).kernel(length));
    for param in [Param::Map, Param::List] {
        let exact = counted("size", "", param).kernel(length);
        family.spark(
            counted(
                "size",
                "The number of items or entries. That of NULL is -1 with ANSI mode off.",
                param,
            )
            .aliases(["cardinality"])
            .expands(move |binder, args| {
                let size = exact.call(binder, args)?;
                if is_legacy {
                    binder.apply(Op::Coalesce, vec![size, TypedExpr::literal((-1).into())])
                } else {
                    Ok(size)
                }
            }),
        );
    }
}

fn value_of_key(binder: &dyn Binder, args: Vec<TypedExpr>) -> Result<TypedExpr> {
    let key = match column_types(args[0].data_type())[0] {
        Null => args[1].clone(),
        keys if keys.is_numeric()
            && !matches!(plain(args[1].data_type()), it if it.is_numeric() || it.is_string() || it.is_null()) =>
        {
            return Err(mismatch("a number", args[1].data_type()));
        }
        keys => binder.cast(args[1].clone(), keys)?,
    };
    binder.call("element_at", vec![args[0].clone(), key])
}

/// A function of a map and a key, which gives `result`, or else one of the values.
fn with_key(start: DefinitionBuilder, result: Option<DataType>) -> DefinitionBuilder {
    let start = start
        .takes([("map", Param::Map), ("key", Any)])
        .only_if(|args| matches!(args[0].data_type(), Map(..)));
    start.cannot_fail().cost(100).typed(move |binder, args| {
        with_common_item(binder, args, 1, if result.is_some() { without_text } else { tightest })?;
        Ok(result.clone().unwrap_or_else(|| column_types(args[0].data_type())[1].clone()))
    })
}

/// Brings the items or keys of the first argument, and argument number `at`, to one type.
pub(super) fn with_common_item(
    binder: &dyn Binder,
    args: &mut [TypedExpr],
    at: usize,
    common: CommonType,
) -> Result<()> {
    let own: Vec<_> = column_types(args[0].data_type()).into_iter().cloned().collect();
    let (item, value) = (&own[0], args[at].data_type());
    let value = binder
        .cast(args[at].clone(), &common(item, value).ok_or_else(|| no_common_type(item, value))?)?;
    // The dialect labels a timestamp with the session's zone, which the items need not have.
    let is_alike = matches!((&own[0], plain(value.data_type())), (Timestamp(a, Some(_)), Timestamp(b, Some(_))) if a == b);
    let common = if is_alike { own[0].clone() } else { plain(value.data_type()).clone() };
    if common != own[0] {
        args[0] = binder.cast(
            args[0].clone(),
            &own.get(1).map_or_else(|| list_of(&common), |value| map_of(&common, value)),
        )?;
    }
    args[at] = value.cast(column_types(args[0].data_type())[0])?;
    Ok(())
}

/// Refuses a type that has a map in it.
pub(super) fn check_ordered(data_type: &DataType) -> Result<()> {
    if is_ordered(data_type) { Ok(()) } else { Err(unsupported("comparisons", data_type)) }
}

/// `first` is the number of the first item. If `is_strict`, it is an error that there is no such item.
fn element(call: &mut Invocation<'_>, first: i64, is_strict: bool) -> Result<Flat> {
    let (arrays, mut places) = (Collections::of(call, 0)?, vec![None; call.len]);
    for row in call.valid_rows() {
        let (items, n) = (arrays.items(row), call.row(row).long(1));
        let skipped =
            if n < 0 && first == 1 { items.len() as i64 + n } else { n.saturating_sub(first) };
        places[row] =
            usize::try_from(skipped).ok().and_then(|it| items.clone().nth(it)).map(|it| it as u32);
        if places[row].is_none() && (is_strict || (first, n) == (1, 0)) {
            let remedy = if first == 1 {
                "count from 1, or use try_element_at"
            } else {
                "count from 0, or use get"
            };
            call.fail(
                row,
                Error::InvalidValue(format!(
                    "an array of {} has no item {n}; {remedy}",
                    items.len()
                )),
            )?;
        }
    }
    arrays.pick(call.cx, 0, places)
}

fn of_each(binder: &dyn Binder, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
    let name = args.remove(1);
    let item = TypedExpr::parameter(0, item_of(args[0].data_type()).unwrap_or(&Null).clone());
    if !matches!(args[0].data_type(), List(_)) {
        args[0] = args[0].clone().cast(&list_of(item.data_type()))?;
    }
    let mut call = HigherOrder::new("transform", args);
    let field =
        call.add(std::slice::from_ref(&item), &binder.call(FIELD, vec![item.clone(), name])?);
    call.finish(list_of(&field), 1, false, |call, bodies, result| {
        let arrays = Collections::live(call, 0)?;
        let columns = vec![bodies[0].evaluate(call, &arrays.columns, &arrays.rows())?];
        Collections { columns, ..arrays }.into_flat(call.cx, result)
    })
}
