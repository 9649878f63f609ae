//! `photic write`.

use futures::{StreamExt, TryStreamExt, stream};
use photic::arrow::datatypes::{Field, Schema, SchemaRef};
use photic::host::columns_of_write;
use photic::txlog::same_name;
use photic::{ErrorKind, Table, WriteMode, WriteOptions, Written};

use crate::arguments::{Engine, Mode, Write};
use crate::error::{Error, Result};
use crate::progress::report;
use crate::setup::Setup;
use crate::tables;

pub(crate) async fn run(arguments: Write, setup: &Setup) -> Result<()> {
    if arguments.replace_where.is_some() && arguments.mode != Mode::Overwrite {
        return Err(Error::Usage("--replace-where overwrites rows; add --mode overwrite".into()));
    }
    let (location, bar) = (setup.locate(&arguments.table)?, setup.progress.start());
    let existing = match setup.open.open(&location).await {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        opened => Some(opened?),
    };

    let session = setup.inner_session(Engine::Photic);
    let names: Vec<_> = (0..arguments.inputs.len()).map(|at| format!("input{at}")).collect();
    let inputs = names.iter().zip(&arguments.inputs);
    let read = tables::register_inputs(&session, inputs, existing.as_ref(), setup).await?;
    let id = |table: &Table| table.snapshot().metadata().id.clone();
    let reads_table = read.iter().any(|input| existing.as_ref().map(id) == Some(id(input)));
    let queries: Vec<_> = names.iter().map(|name| format!("select * from {name}")).collect();
    let mut schemas = Vec::new();
    for query in &queries {
        schemas.push(session.sql(query).await?.schema().clone());
    }
    let schema = columns(&schemas, arguments.merge_schema);

    let mut options = session
        .write_options()
        .partition_by(arguments.partition_by)
        .cluster_by(arguments.cluster_by)
        .merge_schema(arguments.merge_schema)
        .input_reads_table(reads_table);
    options = read.iter().fold(options, WriteOptions::input);
    for (key, value) in arguments.properties {
        options = options.property(key, value);
    }
    if let Some((app_id, batch_id)) = arguments.app_id.zip(arguments.batch_id) {
        options = options.batch(app_id, batch_id);
    }
    if let Some(condition) = &arguments.replace_where {
        let columns =
            columns_of_write(&location, existing.as_ref(), &schema, arguments.merge_schema)?;
        options = options.replace_where(session.predicate(&columns, condition).await?).pinned();
    }
    let mode = match arguments.mode {
        Mode::Error => WriteMode::ErrorIfExists,
        Mode::Append => WriteMode::Append,
        Mode::Overwrite => WriteMode::Overwrite,
    };
    let batches = stream::iter(&queries).then(|query| session.sql(query)).try_flatten();
    let written = match existing {
        Some(mut table) => table.write(mode, &schema, batches, &options).await?,
        None => options.write(&location, mode, &schema, batches).await?,
    };
    drop(bar);
    report(match arguments.batch_id.filter(|_| written.is_duplicate()) {
        Some(batch) => format!("batch {batch} is already committed to {location}; wrote nothing"),
        None => summary(&written),
    });
    Ok(())
}

pub(crate) fn summary(written: &Written) -> String {
    let (version, location) = (written.version(), written.table().snapshot().location());
    if !written.is_committed() {
        return format!("nothing to change; {location} stays at version {version}");
    }
    let counts = [
        (written.rows(), "row", "inserted"),
        (written.rows_updated(), "row", "updated"),
        (written.rows_deleted(), "row", "deleted"),
        (written.rows_copied(), "row", "copied"),
        (written.files() as u64, "file", "added"),
        (written.files_removed() as u64, "file", "removed"),
        (written.deletion_vectors() as u64, "deletion vector", "written"),
    ];
    let phrase =
        |(count, noun, verb)| format!("{count} {noun}{} {verb}", if count == 1 { "" } else { "s" });
    let phrases: Vec<_> = counts.into_iter().filter(|(count, ..)| *count > 0).map(phrase).collect();
    let colon = if phrases.is_empty() { "" } else { ": " };
    let commit = format!("committed version {version} of {location}{colon}{}", phrases.join(", "));
    [commit].into_iter().chain(warnings(written)).collect::<Vec<_>>().join("\n")
}

pub(crate) fn warnings(written: &Written) -> impl Iterator<Item = String> {
    written.warnings().iter().map(|warning| format!("warning: {warning}"))
}

/// The first input's columns, or if they are `merged` every input's, with room for all the NULLs.
fn columns(inputs: &[SchemaRef], merged: bool) -> Schema {
    let mut columns: Vec<Field> = Vec::new();
    for (number, input) in inputs.iter().enumerate().filter(|(number, _)| merged || *number == 0) {
        for field in input.fields() {
            let is_this = |other: &Field| same_name(other.name(), field.name());
            let requires_it = |input: &SchemaRef| {
                input.fields().iter().any(|other| is_this(other) && !other.is_nullable())
            };
            if number == 0 || !columns.iter().any(is_this) {
                columns.push(Field::clone(field).with_nullable(!inputs.iter().all(requires_it)));
            }
        }
    }
    Schema::new(columns)
}
