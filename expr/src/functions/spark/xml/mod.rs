//! Spark's functions of XML text.

mod evaluation;
mod path;
mod tree;

use arrow::datatypes::DataType::*;
use photic_kernels::vector::Bitmap;
use photic_kernels::{Error, Result};

use self::evaluation::Found;
use self::path::Path;
use self::tree::Document;
use crate::compute::collections::{Collections, list_of};
use crate::function::{CallSite, Compiled, Kernel, Row, with_nulls};
use crate::functions::family::Family;
use crate::registry::Param::Text;
use crate::registry::{Definition, Only, Reading};

type Truncation = fn(f64) -> i64;

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let start = |name: &str, summary: &str, result| {
        Definition::named(name, summary)
            .takes([("xml", Text), ("path", Text)])
            .only(["xml", "path"], Only::STRING)
            .returns(result)
            .cost(2000)
            .reading(Reading::All)
    };
    family.spark(
        start("xpath", "The values of the texts and attributes that an XPath 1.0 `path` selects, with NULL for each element.", list_of(&Utf8View))
            .kernel(values),
    );
    family.spark(
        start(
            "xpath_string",
            "What `path` gives, as text. Of nodes, that is all the text in the first.",
            Utf8,
        )
        .kernel(|site| {
            let query = Query::new(site)?;
            Ok(Kernel::text_of_rows(move |out, row| {
                query.run(row, |found, document| out.push(found.text(document)))
            }))
        }),
    );
    family.spark(
        start("xpath_boolean", "Whether `path` is true, or selects a node.", Boolean).kernel(
            |site| {
                let query = Query::new(site)?;
                Ok(Kernel::of_rows(site, move |row| query.run(row, |found, _| found.is_true())))
            },
        ),
    );
    let float = |site: &CallSite<'_>| {
        let query = Query::new(site)?;
        Ok(Kernel::of_rows(site, move |row| {
            query.run(row, |found, document| found.number(document))
        }))
    };
    let summary = "What `path` gives, as a number, or else NaN.";
    family.spark(start("xpath_double", summary, Float64).aliases(["xpath_number"]).kernel(float));
    family.spark(start("xpath_float", summary, Float32).kernel(float));
    // Java saturates to an `int` or a `long`, and then drops bits.
    let integers: [(_, _, Truncation); 3] = [
        ("xpath_short", Int16, |it| (it as i32 as i16).into()),
        ("xpath_int", Int32, |it| (it as i32).into()),
        ("xpath_long", Int64, |it| it as i64),
    ];
    for (name, result, whole) in integers {
        family.spark(
            start(name, "What `path` gives, as a number without its fraction, or else 0.", result)
                .kernel(move |site| {
                    let query = Query::new(site)?;
                    Ok(Kernel::of_rows(site, move |row| {
                        query.run(row, |found, document| whole(found.number(document)))
                    }))
                }),
        );
    }
}

/// The second argument. It is wrong only for a row that has some XML.
struct Query(Compiled<Result<Path, String>>);

impl Query {
    fn new(site: &CallSite<'_>) -> Result<Self> {
        Compiled::new(site, 1, "", |text| Ok(Path::parse(text))).map(Self)
    }

    /// None if the XML or the path is empty.
    fn run<T>(
        &self,
        row: Row<'_>,
        finish: impl FnOnce(Found, &Document) -> T,
    ) -> Result<Option<T>> {
        if row.bytes(0).is_empty() || row.bytes(1).is_empty() {
            return Ok(None);
        }
        self.0.with(row, |path| {
            let path = path.as_ref().map_err(|message| Error::InvalidValue(message.clone()))?;
            let document = Document::parse(row.text(0)?)?;
            Ok(Some(finish(document.find(path)?, &document)))
        })
    }
}

fn values(site: &CallSite<'_>) -> Result<Kernel> {
    let (query, result) = (Query::new(site)?, site.result.clone());
    Ok(Kernel::new(move |call| {
        let mut answered = Vec::new();
        let arrays = Collections::of_texts(call, |row, [items]| {
            let add = |found: Found, document: &Document| {
                answered.push(row.index);
                items.extend(found.nodes()?.iter().map(|it| document.nodes[*it].dom_value()));
                Ok(())
            };
            query.run(row, add)?.unwrap_or(Ok(()))
        })?;
        let valid = Bitmap::of_rows(call.cx, call.len, &answered);
        with_nulls(call.cx, arrays.into_flat(call.cx, &result)?, &valid)
    }))
}
