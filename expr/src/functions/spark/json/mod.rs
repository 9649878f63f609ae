//! Spark's functions of JSON text.

pub(in crate::functions) mod members;
mod options;
mod path;
mod reading;
pub(super) mod schema;
mod writing;

use arrow::datatypes::DataType::{self, *};
use photic_kernels::Error;
use photic_kernels::vector::Bitmap;

use self::path::Grammar;
use super::printing::Style;
use crate::compute::collections::{Collections, column_types, list_of};
use crate::function::{Compiled, Kernel, with_nulls};
use crate::functions::family::Family;
use crate::functions::spark::json_tree::Json;
use crate::registry::Param::{self, Any, Text};
use crate::registry::{Definition, Only, Reading};
use crate::type_names::parse_type;
use crate::typed::call_site;

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let of_json = |name, summary| {
        Definition::named(name, summary)
            .takes([("json", Text)])
            .only(["json", "path", "type"], Only::STRING)
            .only(["options"], Only::MAP)
            .cost(1000)
    };
    for (name, grammar, summary) in [
        (
            "get_json_object",
            Grammar::Function,
            "What a `path` such as `$.items[0].name` leads to: a string without its quotes, and any other value as JSON.",
        ),
        (
            ":",
            Grammar::Operator,
            "As `get_json_object`, but a name after a dot matches in any letter case. A query writes it as `json:items[0].name`.",
        ),
    ] {
        family.spark(
            of_json(name, summary)
                .takes([("json", Text), ("path", Text)])
                .reading(Reading::All)
                .cannot_fail()
                .kernel(move |site| {
                    let steps = Compiled::new(
                        site,
                        1,
                        "",
                        match grammar {
                            Grammar::Function => |text| Ok(path::parse(text, Grammar::Function)),
                            Grammar::Operator => |text| Ok(path::parse(text, Grammar::Operator)),
                        },
                    )?;
                    Ok(Kernel::text_of_rows(move |out, row| {
                        steps.with(row, |steps| {
                            let json = Json::parse(row.text(0)?).zip(steps.as_ref());
                            Ok(json
                                .and_then(|(json, steps)| path::write(out, &json, steps, grammar)))
                        })
                    }))
                }),
        );
    }
    family.spark(
        of_json("json_array_length", "The number of items, or NULL if `json` is no array.")
            .returns(Int32)
            .by_row(|json: &str| {
                if let Json::Array(items) = Json::parse(json)? {
                    Some(items.len() as i32)
                } else {
                    None
                }
            }),
    );
    family.spark(
        of_json("json_object_keys", "The names of the members, or NULL if `json` is no object.")
            .returns(list_of(&Utf8View))
            .cannot_fail()
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    let mut objects = Vec::new();
                    let keys = Collections::of_texts(call, |row, [keys]| {
                        if let Some(Json::Object(members)) = Json::parse(row.text(0)?) {
                            members.iter().for_each(|(name, _)| keys.append_value(name));
                            objects.push(row.index);
                        }
                        Ok(())
                    })?;
                    with_nulls(
                        call.cx,
                        keys.into_flat(call.cx, &list_of(&Utf8View))?,
                        &Bitmap::of_rows(call.cx, call.len, &objects),
                    )
                }))
            }),
    );
    family.spark(
        of_json("schema_of_json", "The type that holds `json`, as `from_json` takes it.")
            .takes([("json", Text), ("options", Param::Map)])
            .optional(1)
            .reading(Reading::All)
            .typed(|binder, args| {
                Style::add_arguments(binder, args);
                Ok(Utf8)
            })
            .kernel(schema::kernel),
    );
    family.spark(
        of_json("from_json", "The value of a constant `type`, such as `'id INT, tags ARRAY<STRING>'`. A part that does not suit its type is NULL.")
            .takes([("json", Text), ("type", Text), ("options", Param::Map)])
            .optional(1)
            .typed(|binder, args| {
                let result = parse_type(call_site(args, &Null).args[1].required_text("a type")?, &binder.timestamp_type())?;
                args.remove(1);
                Style::add_arguments(binder, args);
                fn has_text_keys(it: &DataType) -> bool {
                    (!matches!(it, Map(..)) || *column_types(it)[0] == Utf8) && column_types(it).into_iter().all(has_text_keys)
                }
                has_text_keys(&result).then_some(result).ok_or_else(|| Error::InvalidPlan("the keys of a JSON object are strings; give MAP<STRING, ...>".into()))
            })
            .kernel(reading::kernel),
    );
    family.spark(
        of_json(
            "to_json",
            "A struct, an array or a map as JSON, without the fields that are NULL.",
        )
        .takes([("value", Any), ("options", Param::Map)])
        .optional(1)
        .typed(|binder, args| {
            Style::add_arguments(binder, args);
            Ok(Utf8)
        })
        .kernel(writing::kernel),
    );
}
