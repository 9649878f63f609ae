//! `photic describe` and `photic history`: the statements of those names, laid out for reading.

use photic::Table;
use photic::arrow::array::RecordBatch;
use photic::arrow::util::display::array_value_to_string;
use photic_datafusion::Rows;
use serde_json::Value;

use crate::arguments::{Describe, Engine, Format, History};
use crate::error::Result;
use crate::output::Output;
use crate::setup::Setup;
use photic_formats::display::printable;

/// The columns of a history that are printed as a table. The rest would not fit on a screen.
const BRIEF_HISTORY: [&str; 7] = [
    "version",
    "timestamp",
    "userName",
    "operation",
    "operationParameters",
    "operationMetrics",
    "tablesRead",
];

/// Fewer than this are not worth a command.
const MANY_FILES: usize = 10;

/// Five times the usual interval between checkpoints.
const LONG_LOG: usize = 50;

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
    let columns: Vec<_> = fields(&schema).collect();
    let mut text = format!("{}\ncolumns\n{}", aligned(&facts, ""), aligned(&columns, "  "));
    let is_name = setup.kept_name(&arguments.table).is_some();
    let place = if is_name { table.snapshot().location().to_string() } else { arguments.table };
    for (finding, verb) in maintenance(&table).await? {
        let location = shlex::try_quote(&place).unwrap_or_default();
        text += &format!("\n{finding}; run\n  photic sql --table=t={location} '{verb} t'\n");
    }
    output.write(text.as_bytes())
}

/// What slows the table down, each with the statement that mends it.
async fn maintenance(table: &Table) -> Result<Vec<(String, &'static str)>> {
    let (files, commits) = (table.files_to_optimize().await?, table.snapshot().commits_to_replay());
    let kind = match table.snapshot().clustering_columns().is_empty() {
        true => "are small or have deleted rows",
        false => "need clustering",
    };
    let findings = [
        (files >= MANY_FILES, format!("{files} files {kind}, which slows queries"), "optimize"),
        (
            commits >= LONG_LOG,
            format!("{commits} commits have no checkpoint, which slows opening"),
            "checkpoint",
        ),
    ];
    Ok(findings.into_iter().filter(|it| it.0).map(|(_, finding, verb)| (finding, verb)).collect())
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
    let batches = batches.collect::<Result<Vec<_>, _>>()?;
    output.table(&batches, batches.iter().map(RecordBatch::num_rows).sum())
}

/// Runs `statement` with the table at `location` as `t`.
async fn describe(location: &str, statement: &str, setup: &Setup) -> Result<(Table, Rows)> {
    let table = setup.open.open(setup.locate_table(location).await?).await?;
    let session = setup.inner_session(Engine::Photic);
    session.register_fixed("t", &table.clone().into()).await?;
    Ok((table, session.sql(statement).await?))
}

/// The name and type of each field of a struct in a Delta schema.
fn fields(of: &Value) -> impl Iterator<Item = (String, String)> {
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
            let fields: Vec<_> = fields(of).map(|(name, of)| format!("{name}: {of}")).collect();
            format!("struct<{}>", fields.join(", "))
        }
        None => of.as_str().unwrap_or_default().to_owned(),
    }
}

fn aligned(pairs: &[(String, String)], indent: &str) -> String {
    let width = pairs.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let line = |(name, value): &(String, String)| {
        format!("{indent}{:width$}  {}\n", printable(name), printable(value))
    };
    pairs.iter().map(line).collect()
}
