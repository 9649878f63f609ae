//! Spark's functions of `VARIANT`: semi-structured values that are parsed once and stored in binary.

mod casts;
mod path;

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringArray, StructArray, make_array};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, FieldRef};
use photic_kernels::vector::Flat;
use photic_kernels::{Error, Result, holds_variant, is_variant, sql_type, variant_type};

use self::casts::Caster;
use super::nested_casts::no_cast;
use super::printing::{is_printed, session_zone};
use crate::compute::collections::column_types;
use crate::compute::nested::Nested;
use crate::compute::zone::Zone;
use crate::function::{CallSite, Invocation, Kernel, TextWriter};
use crate::functions::family::Family;
use crate::functions::spark::variant_format::decoding::Content;
use crate::functions::spark::variant_format::decoding::Variant;
use crate::functions::spark::variant_format::encoding::{self, Encoded, Variants};
use crate::functions::spark::variant_format::writing::Shape;
use crate::op::Op;
use crate::registry::Param::{Any, Text};
use crate::registry::{Binder, Definition, Only};
use crate::scalar::Scalar;
use crate::type_names::parse_type;
use crate::typed::{TypedExpr, call_site};
use crate::types::{mismatch, plain};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    for (name, is_try, summary) in [
        ("parse_json", false, "The variant that `json` spells."),
        (
            "try_parse_json",
            true,
            "As `parse_json`, but NULL if `json` is no JSON or repeats a key.",
        ),
    ] {
        let parse =
            Definition::named(name, summary).takes([("json", Text)]).only(["json"], Only::STRING);
        family.spark(parse.returns(variant_type()).fails_to_null(is_try).cost(1000).kernel(|_| {
            Ok(Kernel::new(|call| {
                let texts = call.array(0, &Utf8View)?;
                each_variant(call, |row| encoding::of_json(texts.as_string_view().value(row)))
            }))
        }));
    }
    for (name, is_try, summary) in [
        (
            "variant_get",
            false,
            "What a `path` such as `$.items[0].name` leads to, as a variant or as a constant `type`. It is NULL if there is nothing there.",
        ),
        ("try_variant_get", true, "As `variant_get`, but NULL for what does not suit the type."),
    ] {
        let get = Definition::named(name, summary).takes([
            ("variant", Any),
            ("path", Text),
            ("type", Text),
        ]);
        family.spark(get.optional(1).expands(move |binder, args| {
            let to = match args.get(2) {
                Some(_) => {
                    let site = call_site(&args, &Null);
                    parse_type(site.args[2].required_text("a type")?, &binder.timestamp_type())?
                }
                None => variant_type(),
            };
            get_as(binder, args[0].clone(), args[1].clone(), &to, is_try)
        }));
    }
    family.spark(
        Definition::named(":", "As `variant_get`. A query writes it as `variant:items[0].name`.")
            .takes([("variant", Any), ("path", Text)])
            .only_if(|args| is_variant(args[0].data_type()))
            .expands(|binder, args| binder.call("variant_get", args)),
    );
    let of_variant = |name, summary, result: DataType| {
        Definition::named(name, summary).takes([("variant", Any)]).typed(move |binder, args| {
            args[0] = as_variant(binder, args[0].clone())?;
            Ok(result.clone())
        })
    };
    family.spark(
        of_variant(
            "is_variant_null",
            "Whether it holds JSON's `null`. It is false for SQL's NULL.",
            Boolean,
        )
        .handles_nulls()
        .kernel(|_| {
            Ok(Kernel::new(|call| {
                let variants = call.array(0, &variant_type())?;
                let is_null = |row| {
                    let content = Variant::at(variants.as_struct(), row).map(Variant::content);
                    Ok(Some(matches!(content.transpose()?, Some(Content::Null))))
                };
                let flags = (0..call.len).map(is_null).collect::<Result<BooleanArray>>()?;
                Flat::import(call.cx, &(Arc::new(flags) as ArrayRef))
            }))
        }),
    );
    family.spark(
        of_variant(
            "schema_of_variant",
            "The type of what it holds, such as `OBJECT<id: BIGINT>`.",
            Utf8,
        )
        .kernel(|_| {
            Ok(Kernel::new(|call| {
                let variants = Nested::new(call.cx, call.column(0)?, &variant_type())?;
                TextWriter::each_row(call, |out, row| {
                    Shape::of(Variant::of(&variants, row)?, 0).map(|it| write!(out, "{it}"))
                })
            }))
        }),
    );
    family.spark(
        Definition::named(
            "to_variant_object",
            "A struct, a map or an array as a variant. Maps and structs become objects.",
        )
        .takes([("value", Any)])
        .expands(|binder, mut args| match args[0].data_type() {
            nested if nested.is_nested() && !is_variant(nested) => {
                convert(binder, args.remove(0), true)
            }
            other => Err(mismatch("a struct, a map or an array", other)),
        }),
    );
}

/// `CAST(value AS to)` of a variant.
pub(super) fn cast_from(
    binder: &dyn Binder,
    value: TypedExpr,
    to: &DataType,
    is_try: bool,
) -> Result<TypedExpr> {
    get_as(binder, value, TypedExpr::literal("$".into()), to, is_try)
}

/// `CAST(value AS VARIANT)`.
pub(super) fn cast_to(binder: &dyn Binder, value: TypedExpr) -> Result<TypedExpr> {
    convert(binder, value, false)
}

fn as_variant(binder: &dyn Binder, value: TypedExpr) -> Result<TypedExpr> {
    match value.data_type() {
        Null => binder.apply(Op::Cast(variant_type()), vec![value]),
        own if is_variant(own) => Ok(value),
        other => {
            let cause = format!("this takes a VARIANT, not {}", sql_type(other));
            Err(Error::InvalidPlan(format!("{cause}; make one with parse_json or a cast")))
        }
    }
}

fn get_as(
    binder: &dyn Binder,
    value: TypedExpr,
    path: TypedExpr,
    to: &DataType,
    is_try: bool,
) -> Result<TypedExpr> {
    fn get(name: &str, is_try: bool) -> Definition {
        let start = Definition::named(name, "").takes([
            ("variant", Any),
            ("path", Text),
            ("zone", Text),
            ("like", Any),
        ]);
        let typing =
            |_: &dyn Binder, args: &mut Vec<TypedExpr>| Ok(args.remove(3).data_type().clone());
        start.typed(typing).cost(100).kernel(move |site| get_kernel(site, is_try))
    }
    static GET: LazyLock<[Definition; 2]> =
        LazyLock::new(|| [get("variant_get", false), get("try_variant_get", true)]);
    if !casts::is_target(to) {
        return Err(no_cast(&variant_type(), to));
    }
    let (value, like) = (as_variant(binder, value)?, TypedExpr::literal(Scalar::null(to.clone())));
    // A part of a part is read at once, without a copy of the outer one.
    let (value, path) =
        match (value.op(), value.args(), path.as_literal().and_then(Scalar::as_text)) {
            (Op::Call(inner), [whole, first, _], Some("$")) if inner.name() == "variant_get" => {
                (whole.clone(), first.clone())
            }
            _ => (value, path),
        };
    GET[usize::from(is_try)].call(binder, vec![value, path, session_zone(binder), like])
}

fn get_kernel(site: &CallSite<'_>, is_try: bool) -> Result<Kernel> {
    let (constant, to) = (site.args[1].text().map(path::parse).transpose()?, site.result.clone());
    let caster = Caster { zone: Zone::named(site.args[2].required_text("a zone")?)?, is_try };
    Ok(Kernel::new(move |call| {
        let variants = call.array(0, &variant_type())?;
        let paths = constant.is_none().then(|| call.array(1, &Utf8View)).transpose()?;
        let mut found = vec![None; call.len];
        for row in call.valid_rows() {
            let own =
                paths.as_ref().map(|it| path::parse(it.as_string_view().value(row))).transpose()?;
            if let Some((value, steps)) =
                Variant::at(variants.as_struct(), row).zip(own.as_ref().or(constant.as_ref()))
            {
                found[row] = path::follow(value, steps)?;
            }
        }
        Flat::import(call.cx, &caster.cast(&found, &to)?)
    }))
}

/// A cast makes no objects, since they would not keep the order of a struct's fields.
fn convert(binder: &dyn Binder, value: TypedExpr, makes_objects: bool) -> Result<TypedExpr> {
    static CONVERT: LazyLock<Definition> = LazyLock::new(|| {
        let start = Definition::named("to_variant_object", "").takes([("value", Any)]);
        start.returns(variant_type()).cost(300).kernel(|site| {
            let from = site.args[0].data_type.clone();
            Ok(Kernel::new(move |call| {
                let values = Nested::new(call.cx, call.column(0)?, &from)?;
                each_variant(call, |row| encoding::of_value(&values, row))
            }))
        })
    });
    fn suits(from: &DataType, makes_objects: bool) -> bool {
        let parts = column_types(from);
        let parts_suit = || parts.iter().all(|part| suits(part, makes_objects));
        match plain(from) {
            own if is_variant(own) || own.is_null() => true,
            List(_) => parts_suit(),
            Struct(_) => makes_objects && parts_suit(),
            Map(..) => makes_objects && parts[0].is_string() && parts_suit(),
            leaf => is_printed(leaf) && !matches!(leaf, Duration(_) | Interval(_)),
        }
    }
    if !suits(value.data_type(), makes_objects) {
        let cause = format!("there is no cast from {} to VARIANT", sql_type(value.data_type()));
        let remedy = "give a struct, or a map with string keys, to to_variant_object";
        return Err(Error::InvalidPlan(format!("{cause}; {remedy}")));
    }
    CONVERT.call(binder, vec![value])
}

/// A column of what `encode` makes of each row that has no NULL argument.
fn each_variant(
    call: &mut Invocation<'_>,
    encode: impl Fn(usize) -> Result<Encoded>,
) -> Result<Flat> {
    let mut variants = Variants::default();
    for row in 0..call.len {
        match call.validity.is_none_or(|valid| valid.get(row)).then(|| encode(row)) {
            Some(Ok((metadata, value))) => variants.push(Some([&metadata, &value]))?,
            Some(Err(error)) => call.fail(row, error).and_then(|()| variants.push(None))?,
            None => variants.push(None)?,
        }
    }
    Flat::import(call.cx, &variants.finish()?)
}

/// Fails unless each row of `variants`, which has their type, is NULL or is well formed.
pub fn check_variants(variants: &StructArray) -> Result<()> {
    let mut rows = (0..variants.len()).filter_map(|row| Variant::at(variants, row));
    rows.try_for_each(|value| Shape::of(value, 0).map(drop))
}

/// The variants that `texts` spell in JSON. A failure comes with the place of its text.
pub fn variants_of_json<T: AsRef<str>>(
    texts: impl Iterator<Item = Option<T>>,
) -> Result<ArrayRef, (usize, Error)> {
    let mut variants = Variants::default();
    let mut push = |text: Option<T>| {
        let encoded = text.map(|it| encoding::of_whole_json(it.as_ref())).transpose()?;
        variants.push(encoded.as_ref().map(|(metadata, value)| [&metadata[..], value]))
    };
    texts.enumerate().try_for_each(|(at, text)| push(text).map_err(|error| (at, error)))?;
    variants.finish().map_err(|error| (0, error))
}

/// `values` with the text of its JSON in place of each variant, at any depth. Instants are in UTC.
pub fn variants_as_json(values: &ArrayRef) -> Result<ArrayRef> {
    if !holds_variant(values.data_type()) {
        return Ok(values.clone());
    }
    if is_variant(values.data_type()) {
        let json = |it: Variant<'_>| TextWriter::text_of(|out| it.write_json(out, Zone::default()));
        let texts =
            (0..values.len()).map(|row| Variant::at(values.as_struct(), row).map(json).transpose());
        return Ok(Arc::new(texts.collect::<Result<StringArray>>()?));
    }
    let data = values.to_data();
    let parts = data
        .child_data()
        .iter()
        .map(|part| Ok(variants_as_json(&make_array(part.clone()))?.to_data()));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let retyped = |at: usize, field: &FieldRef| {
        Arc::new(Field::clone(field).with_data_type(parts[at].data_type().clone()))
    };
    let data_type = match values.data_type() {
        List(item) => List(retyped(0, item)),
        Map(entries, is_sorted) => Map(retyped(0, entries), *is_sorted),
        Struct(fields) => {
            Struct(fields.iter().enumerate().map(|(at, it)| retyped(at, it)).collect())
        }
        other => other.clone(),
    };
    Ok(make_array(data.into_builder().data_type(data_type).child_data(parts).build()?))
}
