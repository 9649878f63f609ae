//! `photic describe` and `photic history`: the statements of those names, laid out for reading.

use photic::Table;
use photic::arrow::array::RecordBatch;
use photic::arrow::util::display::array_value_to_string;
use photic_datafusion::Rows;
use serde_json::Value;

use crate::Result;
use crate::arguments::{Describe, Engine, Format, History};
use crate::output::Output;
use crate::setup::Setup;

/// The columns of a history that are printed as a table. The rest would not fit on a screen.
const BRIEF_HISTORY: [&str; 5] =
    ["version", "timestamp", "operation", "operationParameters", "operationMetrics"];

pub(crate) async fn detail(arguments: Describe, setup: &Setup) -> Result<()> {
    let (table, mut rows) = describe(&arguments.table, "describe detail t", setup).await?;
    let mut output = Output::new(arguments.format, None);
    if arguments.format != Format::Table {
        return output.print(&mut rows).await;
    }
    let mut facts = Vec::new();
    for detail in rows.collect_batches().await? {
        for (field, values) in detail.schema_ref().fields().iter().zip(detail.columns()) {
            if values.is_valid(0) {
                facts.push((field.name().clone(), array_value_to_string(values, 0)?));
            }
        }
    }
    let schema: Value =
        serde_json::from_str(&table.snapshot().metadata().schema_string).unwrap_or_default();
    let columns: Vec<_> = members(&schema).collect();
    output
        .write(format!("{}\ncolumns\n{}", aligned(&facts, ""), aligned(&columns, "  ")).as_bytes())
}

pub(crate) async fn history(arguments: History, setup: &Setup) -> Result<()> {
    let limit = arguments.limit.map(|limit| format!("limit {limit}")).unwrap_or_default();
    let statement = format!("describe history t {limit}");
    let (_, mut rows) = describe(&arguments.table, &statement, setup).await?;
    let mut output = Output::new(arguments.format, None);
    if arguments.format != Format::Table {
        return output.print(&mut rows).await;
    }
    let brief = BRIEF_HISTORY.iter().map(|name| rows.schema().index_of(name));
    let brief = brief.collect::<Result<Vec<_>, _>>()?;
    let mut batches = rows.collect_batches().await?;
    batches.push(RecordBatch::new_empty(rows.schema().clone()));
    let batches = batches.iter().map(|batch| batch.project(&brief));
    output.table(&batches.collect::<Result<Vec<_>, _>>()?)
}

/// Runs `statement` with the table at `location` as `t`.
async fn describe(location: &str, statement: &str, setup: &Setup) -> Result<(Table, Rows)> {
    let table = setup.open.open(setup.locate(location)?).await?;
    let session = setup.session(Engine::Photic);
    session.register_fixed("t", &table.clone().into()).await?;
    Ok((table, session.sql(statement).await?))
}

/// The name and type of each member of a struct in a Delta schema.
fn members(of: &Value) -> impl Iterator<Item = (String, String)> {
    of["fields"].as_array().into_iter().flatten().map(|field| {
        let rule = if field["nullable"] == false { " not null" } else { "" };
        let name = field["name"].as_str().unwrap_or_default().to_owned();
        (name, format!("{}{rule}", type_name(&field["type"])))
    })
}

fn type_name(of: &Value) -> String {
    match of["type"].as_str() {
        Some("array") => format!("array<{}>", type_name(&of["elementType"])),
        Some("map") => {
            format!("map<{}, {}>", type_name(&of["keyType"]), type_name(&of["valueType"]))
        }
        Some("udt") => type_name(&of["sqlType"]),
        Some(_) => {
            let members: Vec<_> = members(of).map(|(name, of)| format!("{name}: {of}")).collect();
            format!("struct<{}>", members.join(", "))
        }
        None => of.as_str().unwrap_or_default().to_owned(),
    }
}

fn aligned(pairs: &[(String, String)], indent: &str) -> String {
    let width = pairs.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    pairs.iter().map(|(name, value)| format!("{indent}{name:width$}  {value}\n")).collect()
}
