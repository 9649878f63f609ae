//! `photic write`.

use photic::host::columns_of_write;
use photic::txlog::same_name;
use photic::{ErrorKind, Location, Table, WriteMode, WriteOptions, Written};
use photic_datafusion::integrations::lineage::{Dataset, Derivation, Run};
use photic_formats::Guess;

use crate::arguments::{Engine, Mode, Write};
use crate::error::{Error, Result};
use crate::inputs::Inputs;
use crate::progress::report;
use crate::setup::Setup;

pub(crate) async fn run(arguments: Write, setup: &Setup) -> Result<()> {
    if arguments.replace_where.is_some() && arguments.mode != Mode::Overwrite {
        return Err(Error::Usage("--replace-where overwrites rows; add --mode overwrite".into()));
    }
    let (job, bar) = (format!("write {}", arguments.table), setup.progress.start());
    let mut run = setup.lineage.as_ref().map(|file| file.start(&job, None)).transpose()?;
    let guess = Guess::new();
    let mut outcome = attempt(&arguments, Some(&guess), run.as_mut(), setup).await;
    if outcome.is_err() && guess.may_be_wrong() {
        outcome = attempt(&arguments, None, run.as_mut(), setup).await;
    }
    // Another process has just created the table, which these rows are then for.
    if outcome.as_ref().is_err_and(Error::is_name_taken) && arguments.mode != Mode::Error {
        outcome = attempt(&arguments, None, run.as_mut(), setup).await;
    }
    drop(bar);
    let written = match (outcome, run) {
        (Ok(written), None) => written,
        (Ok(mut written), Some(run)) => {
            run.complete().unwrap_or_else(|error| written.warn(error.to_string()));
            written
        }
        (Err(error), run) => {
            // The write's own failure is the one to report.
            let _ = run.map(|run| run.fail(&error));
            return Err(error);
        }
    };
    let location = written.table().snapshot().location();
    report(match arguments.batch_id.filter(|_| written.is_duplicate()) {
        Some(batch) => format!("batch {batch} is already committed to {location}; wrote nothing"),
        None => summary(&written),
    });
    Ok(())
}

async fn attempt(
    arguments: &Write,
    guess: Option<&Guess>,
    run: Option<&mut Run>,
    setup: &Setup,
) -> Result<Written> {
    let location = setup.find_target(&arguments.table).await?;
    let existing = match &location {
        Some(location) => match setup.open.open(location).await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            opened => Some(opened?),
        },
        None => None,
    };
    let inputs = Inputs::open(&arguments.inputs, existing.as_ref(), guess, setup).await?;
    let write = |location| write(arguments, &inputs, location, existing, setup);
    let outcome = match (location, setup.kept_name(&arguments.table)) {
        (None, Some((warehouse, name))) => warehouse.create_table(&name, false, write).await,
        (location, _) => write(location.expect("only a name can be missing")).await,
    };
    let is_last = outcome.is_ok() || !guess.is_some_and(Guess::may_be_wrong);
    run.filter(|_| is_last).into_iter().for_each(|run| trace(run, &inputs, outcome.as_ref().ok()));
    outcome
}

async fn write(
    arguments: &Write,
    inputs: &Inputs,
    location: Location,
    existing: Option<Table>,
    setup: &Setup,
) -> Result<Written> {
    let (session, schema) =
        (setup.inner_session(Engine::Photic), inputs.columns(arguments.merge_schema));
    let id = |table: &Table| table.snapshot().metadata().id.clone();
    let mut options = session
        .write_options()
        .partition_by(&arguments.partition_by)
        .cluster_by(arguments.cluster_by.clone())
        .merge_schema(arguments.merge_schema)
        .input_reads_table(
            inputs.tables.iter().any(|input| existing.as_ref().map(id) == Some(id(input))),
        );
    options = inputs.tables.iter().fold(options, WriteOptions::input);
    for (key, value) in &arguments.properties {
        options = options.property(key, value);
    }
    if let Some((app_id, batch_id)) = arguments.app_id.as_ref().zip(arguments.batch_id) {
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
    let rows = inputs.rows(&setup.executor);
    Ok(match existing {
        Some(mut table) => table.write(mode, &schema, rows, &options).await?,
        None => options.write(&location, mode, &schema, rows).await?,
    })
}

/// Each column of the table is copied from its namesakes among the inputs.
fn trace(run: &mut Run, inputs: &Inputs, written: Option<&Written>) {
    inputs.all.iter().for_each(|(_, input)| run.input(input.clone()));
    let Some(table) = written.map(Written::table) else { return };
    let mut output =
        Dataset::at(table.snapshot().location()).version(table.version()).schema(table.schema());
    for column in table.schema().fields() {
        for (rows, input) in &inputs.all {
            if let Some(from) =
                rows.schema().fields().iter().find(|it| same_name(it.name(), column.name()))
            {
                output = output.derived(column.name(), input, from.name(), Derivation::Identity);
            }
        }
    }
    run.output(output);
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
