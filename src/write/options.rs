//! What a caller says about a write, and hears back.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, LazyLock};

use photic_expr::{Dialect, Expr};
use photic_operators::Executor;
use photic_scan::Compression;
use photic_store::{ComputePool, Location};
use photic_txlog::{Identity, Log, Metadata, Snapshot, TableRead, Transaction, Version};

use super::definition::Definition;
use super::hook::CommitHook;
use crate::{ColumnPath, Error, Result, RuleEvaluator, Table};

/// Large enough that opening a file costs little beside reading it, and small enough to skip.
const DEFAULT_FILE_BYTES: usize = 128 << 20;

/// Close to DuckDB's 122,880: a row group is one worker's morsel, so a table needs many.
const DEFAULT_ROW_GROUP_ROWS: usize = 128 << 10;

/// Room for full row groups of some ten partitions of a table like TPC-H's `lineitem`.
const DEFAULT_BUFFER_BYTES: usize = 256 << 20;

/// By default the buffer is at most this part of the memory limit. A write holds as much again while
/// it encodes rows, beside the query that gives them.
const LIMIT_PER_BUFFERED_BYTE: usize = 8;

/// What to do when the table exists. A missing one is always created.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriteMode {
    /// Fail.
    ErrorIfExists,
    /// Add the rows to it.
    Append,
    /// Put the rows in place of all its own, or of those that
    /// [`replace_where`](WriteOptions::replace_where) names.
    Overwrite,
    /// Overwrite it, and give it the columns, partitioning and properties that a new table would
    /// get. Its earlier versions stay readable.
    Replace,
}

/// How to write rows, whether they are new, changed or moved.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct WriteOptions {
    pub(crate) definition: Definition,
    pub(crate) predicate: Option<Expr>,
    pub(crate) merge_schema: bool,
    pub(crate) input_reads_table: Option<bool>,
    pub(crate) is_pinned: bool,
    pub(crate) keeps_definition: bool,
    file_bytes: Option<usize>,
    row_group_rows: Option<usize>,
    pub(crate) compression: Compression,
    buffer_bytes: Option<usize>,
    pub(crate) batch: Option<(String, i64)>,
    /// A stream's offset, or the files of a load.
    pub(crate) marks: Vec<(String, i64)>,
    user: Option<String>,
    inputs: Vec<TableRead>,
    pub(crate) hooks: Vec<Arc<dyn CommitHook>>,
    pub(crate) executor: Executor,
    pub(crate) evaluator: Option<Arc<dyn RuleEvaluator>>,
}

impl WriteOptions {
    /// Snappy files of about 128 MiB, encoded on rayon's global pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Partitions a new or replaced table by `columns`. Any other must be partitioned the same way.
    ///
    /// An empty string in one is refused, since Delta would read it back as NULL.
    pub fn partition_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.definition.partition_by = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Gives a new or replaced table up to four columns for [`Table::optimize`]
    /// to cluster by. Any other must have the same.
    pub fn cluster_by(mut self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        self.definition.cluster_by = columns.into_iter().map(|it| it.into().into_names()).collect();
        self
    }

    /// Gives a new or replaced table a property. Any other must have it already.
    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.definition.properties.insert(key.into(), value.into());
        self
    }

    /// Gives a new or replaced table a CHECK constraint, in Spark's SQL. It takes an
    /// [`evaluator`](Self::evaluator).
    pub fn constraint(mut self, name: impl Into<String>, sql: impl Into<String>) -> Self {
        self.definition.constraints.push((name.into(), sql.into()));
        self
    }

    /// Makes a column of a new or replaced table always equal an expression in Spark's SQL.
    pub fn generated(mut self, column: impl Into<String>, sql: impl Into<String>) -> Self {
        self.definition.generated.push((column.into(), sql.into()));
        self
    }

    /// Has a `BIGINT` column of a new or replaced table number the rows that come without it.
    pub fn identity(mut self, column: impl Into<String>, identity: Identity) -> Self {
        self.definition.identities.push((column.into(), identity));
        self
    }

    /// Gives a column of a new or replaced table a default, in Spark's SQL.
    pub fn default_value(mut self, column: impl Into<String>, sql: impl Into<String>) -> Self {
        self.definition.defaults.push((column.into(), sql.into()));
        self
    }

    /// Gives a new or replaced table a comment.
    pub fn comment(mut self, text: impl Into<String>) -> Self {
        self.definition.comment = Some(text.into());
        self
    }

    /// Enforces the table's CHECK constraints, and computes its generated columns and defaults,
    /// with `evaluator` in place of [`Dialect::spark`], which is in ANSI mode and in UTC.
    pub fn evaluator(self, evaluator: Arc<dyn RuleEvaluator>) -> Self {
        Self { evaluator: Some(evaluator), ..self }
    }

    /// Computes the table's rules in `dialect`, unless an [`evaluator`](Self::evaluator) was given.
    pub fn or_evaluator(self, dialect: Dialect) -> Self {
        Self { evaluator: self.evaluator.or(Some(Arc::new(dialect))), ..self }
    }

    /// Makes an overwrite replace only the rows for which `predicate` is true. It must be true of
    /// every row written.
    pub fn replace_where(self, predicate: Expr) -> Self {
        Self { predicate: Some(predicate), ..self }
    }

    /// Adds to the table the columns and struct fields that only the input has. They are NULL in
    /// its older rows. No column's type changes.
    pub fn merge_schema(self, merge: bool) -> Self {
        Self { merge_schema: merge, ..self }
    }

    /// Says that the rows were computed from the [`Table`] that they are written to. The write then
    /// starts from that `Table`'s version, and fails if another writer has changed rows since.
    /// By default that is so for an overwrite of a `Table` that [has been queried](Table::has_been_queried).
    pub fn input_reads_table(self, reads: bool) -> Self {
        Self { input_reads_table: Some(reads), ..self }
    }

    /// Starts from the `Table`'s own version, whose columns the caller's expressions are bound to.
    pub fn pinned(self) -> Self {
        Self { is_pinned: true, ..self }
    }

    /// Makes [`WriteMode::Replace`] keep the properties and the layout that these options do not give.
    pub fn keeping_definition(self) -> Self {
        Self { keeps_definition: true, ..self }
    }

    /// Ends a file with the row group that brings it to `bytes`. The default is the table's
    /// `delta.targetFileSize`, or else 128 MiB.
    pub fn target_file_size(self, bytes: usize) -> Self {
        Self { file_bytes: Some(bytes.max(1)), ..self }
    }

    /// Puts at most `rows` in a row group. The default is 131,072.
    pub fn row_group_rows(self, rows: usize) -> Self {
        Self { row_group_rows: Some(rows.max(1)), ..self }
    }

    /// Sets the codec.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// Lets about `bytes` of rows wait in memory for their row groups, over all partitions. The
    /// default is 256 MiB, or an eighth of the memory limit if that is less. Past it, partitions
    /// with few rows wait in the executor's spill folder.
    pub fn buffer_size(self, bytes: usize) -> Self {
        Self { buffer_bytes: Some(bytes), ..self }
    }

    /// Makes the write safe to retry: it does nothing if `app_id` has already committed this
    /// batch or a later one. It fails if a restore has since undone that.
    pub fn batch(self, app_id: impl Into<String>, batch_id: i64) -> Self {
        Self { batch: Some((app_id.into(), batch_id)), ..self }
    }

    /// Stores more names and numbers with the [batch](Self::batch), for [`Snapshot::last_batch`] to give
    /// back. The write is then a conflict if the table is restored or overwritten meanwhile.
    pub fn marks(self, marks: impl IntoIterator<Item = (String, i64)>) -> Self {
        Self { marks: marks.into_iter().collect(), ..self }
    }

    /// Says in the history who made the change. The default is the process's user. It is the
    /// writer's own word, which nothing checks.
    pub fn user(self, name: impl Into<String>) -> Self {
        Self { user: Some(name.into()), ..self }
    }

    /// Whom the history will name. None if no user was given and the process has none.
    pub fn user_name(&self) -> Option<&str> {
        static OWN_USER: LazyLock<Option<String>> = LazyLock::new(|| whoami::username().ok());
        self.user.as_deref().or_else(|| OWN_USER.as_deref())
    }

    /// Says in the history that the rows were computed from this version of `table`.
    pub fn input(self, table: &Table) -> Self {
        self.input_at(table, table.version())
    }

    pub(crate) fn input_at(mut self, table: &Table, version: Version) -> Self {
        let mut read = TableRead::from(table.snapshot());
        read.version = version;
        self.inputs.push(read);
        self
    }

    /// Calls `hook` after each commit, after any that were given before.
    pub fn after_commit(mut self, hook: Arc<dyn CommitHook>) -> Self {
        self.hooks.push(hook);
        self
    }

    /// Computes on the threads of `executor`, within its memory budget, and spills to its folder.
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }

    /// Whether `snapshot` holds this write's batch already.
    pub(crate) fn is_replay_on(&self, snapshot: &Snapshot) -> bool {
        let batch = self.batch.as_ref();
        batch.is_some_and(|(app_id, batch_id)| snapshot.last_batch(app_id) >= Some(*batch_id))
    }

    /// Gives `transaction` its batch, its user and its inputs.
    pub(crate) fn signing(&self, mut transaction: Transaction) -> Transaction {
        if let Some(user) = self.user_name() {
            transaction.set_user(user);
        }
        self.inputs.iter().for_each(|input| transaction.add_input(input.clone()));
        transaction.set_marks(self.marks.clone());
        self.batch.iter().fold(transaction, |it, (app_id, batch)| it.with_batch(app_id, *batch))
    }

    /// Refuses the options that mean nothing to a change of an existing table's rows or files.
    pub(crate) fn check_no_definition(&self) -> Result<()> {
        if self.definition == Definition::default() && self.predicate.is_none() {
            return Ok(());
        }
        let cause = "`replace_where` and the options that define a table are for writes";
        Err(Error::invalid(format!("{cause}; leave them out")))
    }

    /// The property that keeps a converted table unmapped whatever its names, if it was given.
    pub(crate) fn declined_mapping(&self) -> BTreeMap<String, String> {
        let mut properties = self.definition.properties.clone();
        properties.retain(|key, value| {
            key.eq_ignore_ascii_case("delta.columnMapping.mode")
                && value.eq_ignore_ascii_case("none")
        });
        properties
    }

    /// Gives a table whose files exist already its properties and clustering.
    pub(crate) fn define_converted(&self, transaction: &mut Transaction) -> Result<()> {
        let Definition { partition_by, properties, constraints, generated, .. } = &self.definition;
        let declined = self.declined_mapping();
        let is_mapped = properties.keys().any(|key| {
            key.to_lowercase().starts_with("delta.columnmapping") && !declined.contains_key(key)
        });
        if is_mapped || partition_by.len() + constraints.len() + generated.len() > 0 {
            let cause =
                "a conversion takes no rules, column mapping or partitioning of its options";
            return Err(Error::invalid(format!("{cause}; alter the table afterwards")));
        }
        properties.iter().try_for_each(|(key, value)| transaction.set_property(key, value))?;
        self.definition.add_rules(transaction, self.rule_evaluator())
    }

    /// The same way of writing files, for a change that follows this one.
    pub(crate) fn for_maintenance(&self) -> Self {
        let (definition, predicate, batch, marks, inputs) = Default::default();
        Self { definition, predicate, batch, marks, inputs, ..self.clone() }
    }

    pub(crate) fn log_at(&self, location: Location) -> Log {
        self.executor.pool().into_iter().cloned().fold(Log::new(location), Log::with_pool)
    }

    pub(crate) fn rule_evaluator(&self) -> &dyn RuleEvaluator {
        static SPARK: LazyLock<Dialect> = LazyLock::new(Dialect::spark);
        self.evaluator.as_deref().unwrap_or(&*SPARK)
    }

    pub(crate) fn compute_pool(&self) -> ComputePool {
        ComputePool::new(self.executor.pool().cloned())
    }

    pub(crate) fn file_bytes(&self, table: &Metadata) -> usize {
        let own = || table.target_file_size()?.try_into().ok();
        self.file_bytes.or_else(own).unwrap_or(DEFAULT_FILE_BYTES)
    }

    pub(crate) fn rows_in_a_group(&self) -> usize {
        self.row_group_rows.unwrap_or(DEFAULT_ROW_GROUP_ROWS)
    }

    pub(crate) fn buffer_bytes(&self) -> usize {
        let share = self.executor.memory().limit() / LIMIT_PER_BUFFERED_BYTE;
        self.buffer_bytes.unwrap_or(DEFAULT_BUFFER_BYTES.min(share))
    }
}

impl Table {
    /// The version that a change starts from.
    pub(crate) async fn base_for(&self, options: &WriteOptions) -> Result<Self> {
        let mut base = self.clone();
        if options.input_reads_table != Some(true) && !options.is_pinned {
            base.refresh().await?;
        }
        Ok(base)
    }
}

impl WriteOptions {
    /// Refuses a commit that Iceberg's readers would miss. `definitions` are from before and after it.
    pub(crate) fn check_converter(&self, definitions: &[&Metadata]) -> Result<()> {
        let converts = self.hooks.iter().any(|hook| hook.writes_iceberg_metadata());
        let is_wanted = |it: &&Metadata| it.wants_iceberg_metadata() || it.wants_hudi_timeline();
        if converts || !definitions.iter().any(is_wanted) {
            return Ok(());
        }
        let cause = "the table has UniForm, and Iceberg's readers or Hudi's would miss this commit";
        let remedy = "add `after_commit(Arc::new(UniForm::new()))`, of photic-integrations";
        Err(Error::invalid(format!("{cause}; {remedy}")))
    }
}
