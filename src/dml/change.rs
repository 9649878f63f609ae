//! The log's side of a write: what it redefines and removes before its rows, and its commit after.

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use photic_store::Location;
use photic_txlog::{Commit, Error as LogError, Log, Operation, Transaction};
use serde_json::json;

use crate::constraints::{Condition, Rules};
use crate::read::AddressedRows;
use crate::write::{Counts, Definition, NewFiles, Removal, Sequence};
use crate::{Error, ErrorKind, Result, Table, WriteMode, WriteOptions};

const CREATE: &str = "CREATE TABLE";

/// A transaction that lacks only its new files.
pub(super) struct Change<'a> {
    pub(super) log: &'a Log,
    pub(super) options: &'a WriteOptions,
    pub(super) transaction: Transaction,
    pub(super) rules: Rules,
    pub(super) removal: Option<Removal>,
    predicate: Option<Condition>,
    mode: WriteMode,
    /// What the history calls it.
    name: &'static str,
}

impl<'a> Change<'a> {
    pub(super) fn of_missing(
        log: &'a Log,
        mode: WriteMode,
        schema: &Schema,
        options: &'a WriteOptions,
    ) -> Result<Self> {
        let Definition { partition_by, properties, .. } = &options.definition;
        let mut transaction = Transaction::create(log, schema, partition_by, properties)?;
        options.definition.add_rules(&mut transaction, options.rule_evaluator())?;
        let predicate = predicate(mode, transaction.schema(), options)?;
        let (rules, name) = (rules(&mut transaction, &predicate, options)?, CREATE);
        Ok(Self { log, options, transaction, rules, removal: None, predicate, mode, name })
    }

    /// `schema` has the input's columns, if they are known. They are in every mode that redefines.
    pub(super) async fn of_existing(
        table: &'a Table,
        mode: WriteMode,
        schema: Option<&Schema>,
        options: &'a WriteOptions,
    ) -> Result<Self> {
        let snapshot = table.snapshot();
        if mode == WriteMode::ErrorIfExists {
            return Err(LogError::TableExists { location: snapshot.location().to_string() }.into());
        }
        let (mut transaction, mut name) = (Transaction::begin(snapshot)?, "WRITE");
        if mode != WriteMode::Replace {
            options.definition.check_same(snapshot)?;
        }
        if let Some(schema) = schema {
            if mode == WriteMode::Replace {
                let kept = options
                    .keeps_definition
                    .then(|| options.definition.or_that_of(snapshot, schema));
                let new = kept.as_ref().unwrap_or(&options.definition);
                transaction.replace_definition(schema, &new.partition_by, &new.properties)?;
                new.add_rules(&mut transaction, options.rule_evaluator())?;
                name = "CREATE OR REPLACE TABLE";
            } else if options.merge_schema {
                transaction.merge_schema(schema)?;
            }
        }
        let old = snapshot.schema().fields();
        let predicate = predicate(mode, &searched_columns(table, &transaction), options)?;
        if options.input_reads_table == Some(true) {
            transaction.read_all();
        }
        let rules = rules(&mut transaction, &predicate, options)?;
        if let Some(schema) = schema {
            // An input with no rows must still have the right columns.
            let none = RecordBatch::new_empty(schema.clone().into());
            let mut sequences = Sequence::all_of(transaction.metadata(), false).into_iter();
            let none = sequences.try_fold(none, |rows, mut it| it.number(rows))?;
            rules.complete(&none, transaction.schema())?;
        }
        let mut removal = None;
        if mode != WriteMode::Append {
            transaction.check_removal()?;
            let rows = AddressedRows::new(table).await?;
            removal = Some(match predicate.as_ref().map(|it| it.on_first(old.len())) {
                None => Removal::of_all(rows, &mut transaction),
                Some(it) => {
                    Removal::of_matching(rows, &it, &mut transaction, &options.executor).await?
                }
            });
        }
        Ok(Self {
            log: snapshot.log(),
            options,
            transaction,
            rules,
            removal,
            predicate,
            mode,
            name,
        })
    }

    pub(super) fn creates_table(&self) -> bool {
        self.name == CREATE
    }

    /// Commits. If another writer has just created the same table, an append goes to it.
    pub(super) async fn commit(
        mut self,
        files: &NewFiles,
        counts: Counts,
    ) -> Result<(Commit, Counts)> {
        self.options.check_converter(&[self.transaction.metadata()])?;
        let counts = counts.with_files(files, &mut self.transaction)?;
        let (as_begun, as_append) =
            (self.operation(self.name, &counts), self.operation("WRITE", &counts));
        let Self { log, options, transaction, mode, .. } = self;
        let commit = |mut transaction: Transaction, operation| {
            transaction.set_operation(operation);
            Box::pin(options.signing(transaction).commit())
        };
        let layout = |of: &Transaction| {
            (of.schema().clone(), of.physical_schema().clone(), of.partition_columns().to_vec())
        };
        let (ours, enforced) = (layout(&transaction), transaction.rules());
        let location = match commit(transaction, as_begun).await {
            Err(LogError::TableExists { location }) => location,
            outcome => return Ok((outcome?, counts)),
        };
        let theirs = log.latest().await?;
        let conflict = |how| {
            let message = format!("{location} was created {how} during this write; rerun it");
            Err(Error::new(ErrorKind::Conflict, message))
        };
        match mode {
            _ if options.is_replay_on(&theirs) => {}
            WriteMode::ErrorIfExists => return Err(LogError::TableExists { location }.into()),
            WriteMode::Append if !files.high_water_marks.is_empty() => {
                return conflict("and numbered");
            }
            WriteMode::Append if layout(&Transaction::begin(&theirs)?) == ours => {
                options.definition.check_same(&theirs)?;
            }
            WriteMode::Append => return conflict("with other columns"),
            WriteMode::Overwrite | WriteMode::Replace => return conflict("by another writer"),
        }
        let mut transaction = Transaction::begin(&theirs)?;
        if !options.is_replay_on(&theirs) {
            transaction.admit_rows(|rule| enforced.contains(rule))?;
            counts.with_files(files, &mut transaction)?;
        }
        Ok((commit(transaction, as_append).await?, counts))
    }

    /// The commit's entry in the history, in Spark's words.
    fn operation(&self, name: &str, counts: &Counts) -> Operation {
        let mode = match self.mode {
            WriteMode::ErrorIfExists => "ErrorIfExists",
            WriteMode::Append => "Append",
            WriteMode::Overwrite | WriteMode::Replace => "Overwrite",
        };
        let mut operation = Operation::new(name)
            .with_parameter("mode", mode)
            .with_parameter("partitionBy", json!(self.transaction.partition_columns()).to_string())
            .with_metric("numFiles", counts.files_added as u64)
            .with_metric("numOutputRows", counts.inserted)
            .with_metric("numOutputBytes", counts.bytes_added);
        if let Some(predicate) = &self.predicate {
            operation = operation
                .with_parameter("predicate", &predicate.text)
                .with_metric("numDeletedRows", counts.deleted)
                .with_metric("numCopiedRows", counts.copied);
        }
        if counts.files_removed > 0 {
            operation = operation.with_metric("numRemovedFiles", counts.files_removed as u64);
        }
        operation
    }
}

/// The columns that a `replace_where` can read, in their Delta types, when rows of `schema` go to the
/// `table` at `location` or to a new one.
pub fn columns_of_write(
    location: &Location,
    table: Option<&Table>,
    schema: &Schema,
    merges_schema: bool,
) -> Result<SchemaRef> {
    let Some(table) = table else {
        let create =
            Transaction::create(&Log::new(location.clone()), schema, &[], &Default::default());
        return Ok(create?.schema().clone());
    };
    let mut change = Transaction::begin(table.snapshot())?;
    if merges_schema {
        change.merge_schema(schema)?;
    }
    Ok(searched_columns(table, &change).into())
}

/// The old files are searched too, so a column that they have keeps its type.
fn searched_columns(table: &Table, change: &Transaction) -> Schema {
    let old = table.schema().fields();
    let all = old.iter().chain(change.schema().fields().iter().skip(old.len()));
    Schema::new(all.cloned().collect::<Vec<_>>())
}

fn predicate(
    mode: WriteMode,
    schema: &Schema,
    options: &WriteOptions,
) -> Result<Option<Condition>> {
    let Some(predicate) = &options.predicate else { return Ok(None) };
    if mode != WriteMode::Overwrite {
        let cause = format!("`replace_where` has no meaning in the mode {mode:?}");
        return Err(Error::invalid(format!("{cause}; leave it out, or overwrite")));
    }
    Condition::new(predicate, schema).map(Some)
}

fn rules(
    transaction: &mut Transaction,
    predicate: &Option<Condition>,
    options: &WriteOptions,
) -> Result<Rules> {
    Ok(predicate
        .iter()
        .cloned()
        .fold(Rules::new(transaction, options.rule_evaluator(), |_| true)?, Rules::within))
}
