//! Spark's further choices among values, its short casts, and its ways to fail on purpose.

use std::slice::Iter;

use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::Flat;
use photic_kernels::{Error, type_name};

use crate::compute::collections::column_types;
use crate::function::Kernel;
use crate::functions::family::Family;
use crate::interval_fields::IntervalFields;
use crate::op::Op;
use crate::registry::Param::{Any, Bool, Integer, Number, Text};
use crate::registry::{Definition, Only};
use crate::scalar::Scalar;
use crate::type_names::parse_type;
use crate::typed::TypedExpr;
use crate::types::plain;

const CASTS: [&str; 12] = [
    "bigint",
    "binary",
    "boolean",
    "date",
    "decimal",
    "double",
    "float",
    "int",
    "smallint",
    "string",
    "timestamp",
    "tinyint",
];

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let of_one = |name, summary: &str| Definition::named(name, summary).takes([("value", Any)]);
    for (name, summary, op) in [
        ("nullifzero", "`nullif(value, 0)`.", Op::NullIf),
        ("zeroifnull", "`coalesce(value, 0)`.", Op::Coalesce),
    ] {
        family.spark(of_one(name, summary).expands(move |binder, args| {
            binder.apply(op.clone(), vec![args[0].clone(), TypedExpr::literal(0.into())])
        }));
    }
    family.spark(of_one("typeof", "The name of its type.").expands(|_, args| {
        Ok(TypedExpr::literal(
            spark_name(args[0].data_type(), &mut args[0].labels().unwrap_or_default().iter())
                .into(),
        ))
    }));
    for name in CASTS {
        family.spark(of_one(name, &format!("`CAST(value AS {})`.", name.to_uppercase())).expands(
            move |binder, args| {
                binder.apply(Op::Cast(parse_type(name, &binder.timestamp_type())?), args)
            },
        ));
    }
    family.spark(
        Definition::named("nvl2", "`then` where `value` is not NULL, and else `otherwise`.")
            .takes([("value", Any), ("then", Any), ("otherwise", Any)])
            .expands(|binder, mut args| {
                args[0] = binder.call("isnotnull", vec![args[0].clone()])?;
                binder.apply(Op::Case, args)
            }),
    );
    family.spark(
        Definition::named("nanvl", "`x`, or `other` where that is NaN.")
            .takes([("x", Number), ("other", Number)])
            .expands(|binder, args| {
                let to = if args.iter().all(|it| *plain(it.data_type()) == Float32) {
                    Float32
                } else {
                    Float64
                };
                let (x, other) =
                    (binder.cast(args[0].clone(), &to)?, binder.cast(args[1].clone(), &to)?);
                x.check_copyable("nanvl")?;
                binder.apply(Op::Case, vec![binder.call("isnan", vec![x.clone()])?, other, x])
            }),
    );
    family.spark(
        Definition::named(
            "equal_null",
            "Whether the two are equal, or both NULL. It is also written `a <=> b`.",
        )
        .takes([("a", Any), ("b", Any)])
        .expands(|binder, args| binder.apply(Op::NotDistinct, args)),
    );
    family.spark(
        Definition::named("decode", "The `result` after the first `search` that equals `value`, as NULL equals NULL. An odd last argument is the default.")
            .takes([("value", Any), ("search", Any), ("result", Any)])
            .variadic()
            .expands(|binder, mut args| {
                let value = args.remove(0);
                value.check_copyable("decode")?;
                // The default that is left out is a string in Spark, and has a say in the type.
                if args.len().is_multiple_of(2) {
                    args.push(TypedExpr::literal(Scalar::null(Utf8)));
                }
                for [search, _] in args.as_chunks_mut().0 {
                    *search = binder.apply(Op::NotDistinct, vec![value.clone(), search.clone()])?;
                }
                binder.apply(Op::Case, args)
            }),
    );
    family.spark(
        Definition::named("elt", "The `value` at place `n`, from 1.")
            .takes([("n", Integer), ("value", Any)])
            .only(["value"], Only::new("a string", |it| !it.is_nested()))
            .variadic()
            .typed(|binder, args| {
                let to = if args[1..].iter().all(|it| plain(it.data_type()).is_binary()) {
                    Binary
                } else {
                    Utf8
                };
                for value in &mut args[1..] {
                    *value = binder.cast(value.clone(), &to)?;
                }
                Ok(to)
            })
            .handles_nulls()
            .fails_to_null(family.is_legacy())
            .text_of_rows(|out, row| match row.has(0).then(|| usize::try_from(row.long(0))) {
                None => Ok(None),
                Some(Ok(n @ 1..)) if n < row.count() => {
                    Ok(row.has(n).then(|| out.push(row.bytes(n))))
                }
                _ => Err(Error::InvalidValue(format!(
                    "elt has no value {}; give a place from 1 to {}",
                    row.long(0),
                    row.count() - 1
                ))),
            }),
    );
    family.spark(
        Definition::named("raise_error", "Fails with `message`.")
            .takes([("message", Text)])
            .returns(Null)
            .handles_nulls()
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    for row in 0..call.len {
                        let message =
                            if call.row(row).has(0) { call.row(row).text(0)? } else { "null" };
                        call.fail(row, Error::InvalidValue(message.into()))?;
                    }
                    Ok(Flat::nulls(&Null, call.len))
                }))
            }),
    );
    family.spark(
        Definition::named(
            "assert_true",
            "NULL where `condition` is true. Else it fails with `message`.",
        )
        .takes([("condition", Bool), ("message", Text)])
        .last_defaults_to("the condition of assert_true is not true")
        .expands(|binder, mut args| {
            let failure = binder.call("raise_error", args.split_off(1))?;
            binder.apply(
                Op::Case,
                vec![args.remove(0), TypedExpr::literal(Scalar::null(Null)), failure],
            )
        }),
    );
}

/// The name of a type, with the fields of its intervals if they are known.
fn spark_name(data_type: &DataType, labels: &mut Iter<'_, IntervalFields>) -> String {
    let parts: Vec<_> =
        column_types(data_type).into_iter().map(|it| spark_name(it, labels)).collect();
    match data_type {
        Duration(_) | Interval(_)
            if let Some(fields) = labels.next().filter(|it| **it != IntervalFields::CALENDAR) =>
        {
            format!("interval {fields}").to_lowercase()
        }
        _ if photic_kernels::is_variant(data_type) => "variant".to_owned(),
        List(_) => format!("array<{}>", parts[0]),
        Map(..) => format!("map<{}>", parts.join(",")),
        Struct(fields) => {
            let named =
                fields.iter().zip(parts).map(|(field, part)| format!("{}:{part}", field.name()));
            format!("struct<{}>", Vec::from_iter(named).join(","))
        }
        _ => type_name(data_type),
    }
}
