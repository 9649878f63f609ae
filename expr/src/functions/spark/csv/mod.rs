//! Spark's functions of one record of CSV.

mod fields;
mod options;
mod reading;
mod schema;
mod writing;

use arrow::datatypes::DataType::*;

use super::printing::Style;
use crate::functions::family::Family;
use crate::registry::Param::{self, Any, Text};
use crate::registry::{Definition, Only, Reading};
use crate::type_names::parse_type;
use crate::typed::call_site;

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    const OPTIONS: (&str, Param) = ("options", Param::Map);
    family.spark(
        Definition::named("from_csv", "The struct of a constant `type`, such as `'id INT, name STRING'`. A field that is missing or does not suit its type is NULL.")
            .takes([("csv", Text), ("type", Text), OPTIONS])
            .optional(1)
            .only(["csv", "type"], Only::STRING)
            .only(["options"], Only::MAP)
            .cost(500)
            .typed(|binder, args| {
                let written = call_site(args, &Null).args[1].required_text("a type")?;
                let result = parse_type(written, &binder.timestamp_type())?;
                args.remove(1);
                Style::add_arguments(binder, args);
                reading::check_type(&result).map(|()| result)
            })
            .kernel(reading::kernel),
    );
    let giving_text = |name, summary, first| {
        let start = Definition::named(name, summary).takes([first, OPTIONS]).optional(1);
        start.only(["options"], Only::MAP).cost(500).typed(|binder, args| {
            Style::add_arguments(binder, args);
            Ok(Utf8)
        })
    };
    family.spark(
        giving_text(
            "schema_of_csv",
            "The type that holds `csv`, as `from_csv` takes it.",
            ("csv", Text),
        )
        .only(["csv"], Only::STRING)
        .reading(Reading::All)
        .kernel(schema::kernel),
    );
    family.spark(
        giving_text("to_csv", "The fields of a struct as one record.", ("value", Any))
            .kernel(writing::kernel),
    );
}
