//! Structs, and their fields.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields};
use photic_kernels::vector::Flat;
use photic_kernels::{Error, Result};

use super::family::Family;
use crate::function::{CallSite, Kernel, Syntax};
use crate::registry::Definition;
use crate::registry::Param::{Any, Text};
use crate::typed::{TypedExpr, call_site};
use crate::types::mismatch;

/// The name of the function that gives a struct's field.
pub(super) const FIELD: &str = ".";

pub(super) fn define(family: &mut Family<'_>) {
    family.all(
        Definition::named(
            FIELD,
            "The field of a struct with a constant `name`, in any letter case.",
        )
        .syntax(Syntax::Multiplicative)
        .takes([("struct", Any), ("name", Text)])
        .typed(|_, args| {
            let site = call_site(args, &DataType::Null);
            field(&site).map(|(fields, at)| fields[at].data_type().clone())
        })
        .cannot_fail()
        .cost(1)
        .reads_field(|site| Some(field(site).ok()?.1))
        .kernel(|site| {
            let (at, data_type) = (field(site)?.1, site.args[0].data_type.clone());
            Ok(Kernel::new(move |call| {
                Flat::import(call.cx, call.array(0, &data_type)?.as_struct().column(at))
            }))
        }),
    );
    family.datafusion(
        Definition::named(
            "get_field",
            "The field of a struct, or the value in a map, for each `key` in turn.",
        )
        .takes([("value", Any), ("key", Any)])
        .variadic()
        .expands(|binder, mut args| {
            let keys = args.split_off(1);
            keys.into_iter().try_fold(args.remove(0), |value, key| {
                let is_map = matches!(value.data_type(), DataType::Map(..));
                binder.call(if is_map { "map_value" } else { FIELD }, vec![value, key])
            })
        }),
    );
    family.all(
        Definition::named(
            "named_struct",
            "A struct, from a constant name and a value for each field.",
        )
        .takes([("name", Any), ("value", Any)])
        .variadic()
        .typed(|_, args| struct_type(args))
        .handles_nulls()
        .cannot_fail()
        .kernel(|site| {
            let DataType::Struct(fields) = site.result.clone() else {
                unreachable!("it was just typed")
            };
            Ok(Kernel::new(move |call| {
                let columns = fields
                    .iter()
                    .enumerate()
                    .map(|(at, it)| call.array(2 * at + 1, it.data_type()));
                let structs =
                    StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, None)?;
                Flat::import(call.cx, &(Arc::new(structs) as ArrayRef))
            }))
        }),
    );
    let (prefix, first) = if family.flavor.is_spark() { ("col", 1) } else { ("c", 0) };
    let summary =
        format!("A struct with the fields `{prefix}{first}`, `{prefix}{}` and so on.", first + 1);
    family.all(Definition::named("struct", summary).takes([("value", Any)]).variadic().expands(
        move |binder, args| {
            let named = |(at, value)| [TypedExpr::literal(format!("{prefix}{at}").into()), value];
            binder.call("named_struct", (first..).zip(args).flat_map(named).collect())
        },
    ));
}

fn struct_type(args: &[TypedExpr]) -> Result<DataType> {
    let field = |pair: &[TypedExpr]| {
        Some(Field::new(pair[0].as_literal()?.as_text()?, pair.get(1)?.data_type().clone(), true))
    };
    let fields = args.chunks(2).map(field).collect::<Option<Fields>>();
    let wrong = || {
        Error::InvalidPlan(
            "named_struct has a value without a constant name; give them in pairs".into(),
        )
    };
    fields.map(DataType::Struct).ok_or_else(wrong)
}

/// The struct's fields, and the position of the one that is asked for.
fn field<'a>(site: &CallSite<'a>) -> Result<(&'a Fields, usize)> {
    let DataType::Struct(fields) = site.args[0].data_type else {
        return Err(mismatch("a struct", site.args[0].data_type));
    };
    let name = site.args[1].required_text("a field's name")?;
    let names = || fields.iter().map(|field| field.name());
    let at = names().position(|own| own == name);
    let at = at.or_else(|| names().position(|own| own.to_lowercase() == name.to_lowercase()));
    let missing =
        || Error::NoSuchColumn { name: name.into(), available: names().cloned().collect() };
    Ok((fields, at.ok_or_else(missing)?))
}
