//! DELETE, UPDATE and MERGE: one query that decides, and one transaction that carries it out.
//!
//! A front end (SQL, or [`merge`]) plans a query over the table's addressed rows and any source. It
//! yields a *decision* for each row that a clause takes:
//!
//! ```text
//! | address | old columns that updates keep | clause | each clause's values, NULL if not taken |
//! ```
//!
//! That query runs once, so a source is read once and nothing random is computed twice. New rows are
//! written as they come, and addresses gather in bitmaps for the [`Removal`]. No row that stays as
//! it is ever passes through the join.

mod clause;
mod merge;
mod new_rows;

use std::ops::Range;
use std::pin::pin;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_empty_array};
use arrow::compute::FilterBuilder;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use futures::{Stream, StreamExt, TryStreamExt};
use photic_operators::Plan;
use photic_txlog::{Operation, RowRule, Transaction, same_name};

pub use self::clause::{Action, Clause, When, join_kind};
pub use self::merge::Merge;
pub(crate) use self::merge::{merge, update};
use crate::address::{Addressed, columns_of};
use crate::feed::FEED_COLUMNS;
use crate::runtime::within;
use crate::write::{
    self, Condition, Counts, Fate, Pipeline, Positions, Purpose, Removal, Rules, numbers,
};
use crate::{Error, Expr, IntoBatch, Result, Table, WriteOptions, Written};

/// Which statement a change is, with what the history says of it.
#[derive(Debug, Clone)]
pub enum Statement {
    /// With the text of its predicate.
    Delete(String),
    /// With the text of its predicate.
    Update(String),
    /// With the text of its join condition, and the table's columns that this reads.
    Merge(String, Vec<usize>),
}

/// A change of rows, from its snapshot to its commit.
pub struct Edit {
    table: Table,
    options: WriteOptions,
    transaction: Transaction,
    rows: Addressed,
    target: Plan,
    /// The target's columns that each decision starts with.
    carried: Vec<usize>,
    steps: Vec<Step>,
}

/// A clause, by the places of its columns in a decision.
struct Step {
    when: When,
    action: Action,
    old: Vec<usize>,
    paths: Vec<Vec<String>>,
    values: Range<usize>,
}

impl Edit {
    /// Starts a change to `table` at its own version.
    pub async fn begin(table: &Table, options: &WriteOptions) -> Result<Self> {
        options.check_no_definition()?;
        let transaction = Transaction::begin(table.snapshot())?;
        let rows = within(table.runtime(), Addressed::new(table)).await?;
        let (table, options, target) = (table.clone(), options.clone(), rows.searched()?);
        Ok(Self { table, options, transaction, rows, target, carried: vec![], steps: vec![] })
    }

    /// The table's rows, for the query to read. Its own columns come first, and the next is never
    /// NULL, so it tells whether an outer join found a row.
    pub fn target(&self) -> &Plan {
        &self.target
    }

    /// Changes the options, once it is known what the query reads.
    pub fn amend(&mut self, change: impl FnOnce(WriteOptions) -> WriteOptions) {
        self.options = change(std::mem::take(&mut self.options));
    }

    /// The columns of `source` that `*` assigns, each to its namesake.
    pub fn star(&self, source: &Fields) -> Result<Vec<usize>> {
        let optional = self.transaction.rules().into_iter().filter_map(|rule| match rule {
            RowRule::Generated { column, .. } | RowRule::Identity { column, .. } => {
                column.into_iter().next()
            }
            _ => None,
        });
        let (optional, merged) = (optional.collect::<Vec<_>>(), self.options.merge_schema);
        let mut assigned = clause::star(self.table.schema().fields(), source, &optional, merged)?;
        // A stream's target gains its source's new columns, which those of the feed are not.
        let is_stream = !self.options.marks.is_empty();
        let is_foreign = |name: &str| {
            FEED_COLUMNS.contains(&name) && self.table.schema().index_of(name).is_err()
        };
        assigned.retain(|&at| !(is_stream && is_foreign(source[at].name())));
        Ok(assigned)
    }

    /// Settles what decisions hold. Returns the target's columns that they start with, and the
    /// field that each value is for. This may add a clause, which the query must honour too.
    pub fn prepare<E>(
        &mut self,
        statement: &Statement,
        clauses: &mut Vec<Clause<E>>,
        type_of: impl Fn(&E) -> DataType,
    ) -> Result<(Vec<usize>, Vec<Field>)> {
        clause::check(clauses)?;
        if clauses.iter().any(|clause| matches!(clause.action, Action::Update | Action::Delete)) {
            self.transaction.check_removal()?;
        }
        let last_matched = clauses.iter().rfind(|clause| clause.when == When::Matched);
        if matches!(statement, Statement::Merge(..))
            && last_matched.is_some_and(|clause| clause.condition.is_some())
        {
            // A second match is ambiguous even if no clause takes it.
            clauses.push(Clause::new(When::Matched, None, Action::Keep));
        }
        let assignments = || clauses.iter().flat_map(|clause| &clause.assignments);
        for (path, value) in assignments().filter(|_| self.options.merge_schema) {
            let column = new_rows::column_for(path, &type_of(value));
            self.transaction.merge_schema(&Schema::new([column.into()]))?;
        }
        let columns = self.transaction.schema().fields();
        let fields = assignments().map(|(path, _)| new_rows::field_at(columns, path));
        let fields = fields.collect::<Result<_>>()?;
        let updates = clauses.iter().filter(|clause| clause.action == Action::Update);
        for (path, value) in updates.flat_map(|clause| &clause.assignments) {
            if let Ok(old) = new_rows::field_at(self.table.schema().fields(), path) {
                new_rows::check_whole(old.name(), old.data_type(), &type_of(value))?;
            }
        }

        let (width, kept) = (self.table.schema().fields().len(), |it| self.kept_by(it));
        let kept: Vec<_> = clauses.iter().map(kept).collect();
        let mut old = kept.concat();
        old.sort_unstable();
        old.dedup();
        let mut next = 2 + old.len() + 1;
        for (Clause { when, action, assignments, .. }, kept) in clauses.iter().zip(kept) {
            self.steps.push(Step {
                when: *when,
                action: *action,
                old: kept.iter().map(|at| 2 + old.partition_point(|other| other < at)).collect(),
                paths: assignments.iter().map(|(path, _)| path.clone()).collect(),
                values: next..next + assignments.len(),
            });
            next += assignments.len();
        }
        self.carried = [width, width + 1].into_iter().chain(old).collect();
        Ok((self.carried.clone(), fields))
    }

    /// The target's columns that an update takes from the old row. Generated ones are computed anew.
    fn kept_by<E>(&self, clause: &Clause<E>) -> Vec<usize> {
        if clause.action != Action::Update {
            return Vec::new();
        }
        let generated = self.transaction.rules().into_iter().filter_map(|rule| match rule {
            RowRule::Generated { column, .. } => Some(column),
            _ => None,
        });
        let paths = clause.assignments.iter().map(|(path, _)| path.clone()).chain(generated);
        let replaced: Vec<_> = paths.filter(|path| path.len() == 1).flatten().collect();
        let columns = self.table.schema().fields();
        let is_kept = |&at: &usize| !replaced.iter().any(|it| same_name(it, columns[at].name()));
        let row_id = Some(columns.len() + 2).filter(|&at| at < self.target.width());
        (0..columns.len()).filter(is_kept).chain(row_id).collect()
    }

    /// Carries out `decisions`, whose columns have these types, and commits.
    pub async fn apply(
        self,
        statement: Statement,
        schema: &Schema,
        decisions: impl Stream<Item = impl IntoBatch>,
        reads_table: bool,
    ) -> Result<Written> {
        // No rows come first, so that the types are checked even if none follows.
        let empty = schema.fields().iter().map(|field| new_empty_array(field.data_type()));
        let empty = RecordBatch::try_new(schema.clone().into(), empty.collect());
        let decisions =
            futures::stream::iter([Ok(empty?)]).chain(decisions.map(IntoBatch::into_batch));
        within(&self.table.runtime().clone(), self.run(statement, decisions, reads_table)).await
    }

    async fn run(
        self,
        statement: Statement,
        decisions: impl Stream<Item = Result<RecordBatch>>,
        reads_table: bool,
    ) -> Result<Written> {
        let Self { table, options, mut transaction, rows, carried, steps, .. } = self;
        if options.is_replay_on(table.snapshot()) {
            return Ok(Written::duplicate(table, &options).await);
        }
        let does = |action| steps.iter().any(|step| step.action == action);
        let may_set = |column: &str| {
            let mut paths = steps.iter().flat_map(|step| &step.paths);
            does(Action::Insert) || paths.any(|path| same_name(&path[0], column))
        };
        let rules = match does(Action::Insert) || does(Action::Update) {
            true => Rules::new(&mut transaction, &options, may_set)?,
            false => Rules::default(),
        };
        let moves_rows = does(Action::Update) || does(Action::Delete);
        let purpose = Purpose { rules, moves_rows, feeds: moves_rows, ..Purpose::default() };
        let location = table.snapshot().location();
        let mut pipeline = Pipeline::new(location, &mut transaction, purpose, &options)?;
        let matched = steps.iter().filter(|step| step.when == When::Matched).map(|it| it.action);
        let is_bare_delete = matched.eq([Action::Delete]);
        let mut reader = Reader {
            names: carried
                .iter()
                .map(|&at| self.target.schema().field(at).name().clone())
                .collect(),
            keys: match &statement {
                Statement::Merge(_, keys) if !is_bare_delete => Some(keys),
                _ => None,
            },
            steps: &steps,
            matched: Positions::default(),
            removal: Removal::new(rows),
        };
        let outcome = async {
            let mut decisions = pin!(decisions);
            while let Some(batch) = decisions.try_next().await? {
                reader.take_addresses(&batch, &options).await?;
                reader.write_rows(&batch, &mut pipeline).await?;
            }
            reader.removal.table.record_searches(&mut transaction)?;
            if reads_table || options.input_reads_table {
                transaction.read_all();
            }
            let writes_rows = does(Action::Insert) || does(Action::Update);
            let change = Conclusion { table: &table, statement: &statement, writes_rows };
            change.commit(reader.removal, transaction, &mut pipeline, &options).await
        };
        let written = write::settle(Box::pin(outcome).await, pipeline).await?;
        write::tidy(written, &options).await
    }
}

/// Deletes the rows for which `predicate` is true. If it reads only partition columns, no file is
/// opened but to count its rows.
pub(crate) async fn delete(
    table: &Table,
    predicate: &Expr,
    options: &WriteOptions,
) -> Result<Written> {
    let Edit { mut transaction, rows, .. } = Edit::begin(table, options).await?;
    transaction.check_removal()?;
    if options.input_reads_table {
        transaction.read_all();
    }
    let condition = Condition::of_one_pass(predicate, table.schema())?;
    let removal =
        Removal::of_matching(rows, &condition, &mut transaction, &options.executor).await?;
    let purpose = Purpose { moves_rows: true, feeds: true, ..Purpose::default() };
    let location = table.snapshot().location();
    let mut pipeline = Pipeline::new(location, &mut transaction, purpose, options)?;
    let statement = Statement::Delete(condition.text);
    let change = Conclusion { table, statement: &statement, writes_rows: false };
    let outcome = Box::pin(change.commit(removal, transaction, &mut pipeline, options)).await;
    write::tidy(write::settle(outcome, pipeline).await?, options).await
}

/// Reads decisions.
struct Reader<'a> {
    steps: &'a [Step],
    /// The names of the carried columns.
    names: Vec<String>,
    /// What a MERGE joins on, if a row of the table may match only once.
    keys: Option<&'a Vec<usize>>,
    matched: Positions,
    removal: Removal,
}

impl Reader<'_> {
    async fn take_addresses(&mut self, batch: &RecordBatch, options: &WriteOptions) -> Result<()> {
        let addresses = numbers(batch, 0).iter().zip(numbers(batch, 1));
        for (&clause, (&file, &position)) in numbers(batch, self.names.len()).iter().zip(addresses)
        {
            let step = &self.steps[clause as usize];
            if let (When::Matched, Some(keys)) = (step.when, self.keys)
                && !self.matched.insert(file, position)
            {
                return Err(self.ambiguity(file, position, keys, options).await?);
            }
            match step.action {
                Action::Update => self.removal.updated.insert(file, position),
                Action::Delete => self.removal.deleted.insert(file, position),
                Action::Insert | Action::Keep => continue,
            };
        }
        Ok(())
    }

    async fn write_rows(&self, batch: &RecordBatch, pipeline: &mut Pipeline<'_>) -> Result<()> {
        let clauses = numbers(batch, self.names.len());
        for (clause, step) in (0..).zip(self.steps) {
            let fate = match step.action {
                Action::Insert => Fate::Inserted,
                Action::Update => Fate::Updated,
                Action::Delete | Action::Keep => continue,
            };
            let own: BooleanArray = clauses.iter().map(|&taken| taken == clause).collect();
            let own = FilterBuilder::new(&own).optimize().build();
            if own.count() == 0 && batch.num_rows() > 0 {
                continue;
            }
            let column = |at: usize| Result::<ArrayRef>::Ok(own.filter(batch.column(at))?);
            let old = step.old.iter().map(|&at| Ok((self.names[at].clone(), column(at)?)));
            let values = step.values.clone().map(column).collect::<Result<Vec<_>>>()?;
            let values = step.paths.iter().map(Vec::as_slice).zip(values);
            let rows = new_rows::assemble(old.collect::<Result<_>>()?, values, own.count())?;
            pipeline.push(fate, &rows).await?;
        }
        Ok(())
    }

    /// The error for a row that has matched twice, which is read again for its key.
    async fn ambiguity(
        &self,
        file: i64,
        position: i64,
        keys: &[usize],
        options: &WriteOptions,
    ) -> Result<Error> {
        let mut row = Positions::default();
        row.insert(file, position);
        let row = self.removal.table.picked(row.into_picks())?;
        let columns = columns_of(&row);
        let key = row.project(keys.iter().map(|&at| columns[at].clone()))?;
        let key: Vec<_> = options.executor.run(&key)?.try_collect().await?;
        let row = match key.iter().find(|batch| batch.num_rows() > 0 && !keys.is_empty()) {
            Some(key) => format!("the row with {}", write::describe_row(key, 0)?),
            None => "a row of the table".to_owned(),
        };
        let cause = format!("several rows of the source match {row}, so the MERGE is ambiguous");
        Ok(Error::invalid(format!("{cause}; leave one row for each key in the source")))
    }
}

/// The end that all three statements share.
struct Conclusion<'a> {
    table: &'a Table,
    statement: &'a Statement,
    writes_rows: bool,
}

impl Conclusion<'_> {
    async fn commit(
        self,
        removal: Removal,
        mut transaction: Transaction,
        pipeline: &mut Pipeline<'_>,
        options: &WriteOptions,
    ) -> Result<Written> {
        let counts = removal.apply(&mut transaction, pipeline, &options.executor).await?;
        let counts = counts.with_files(&pipeline.finish().await?, &mut transaction);
        if !self.writes_rows && counts.files_added > 0 {
            // Copied rows have met the rules before.
            transaction.admit_rows(|_| true)?;
        }
        Written::commit(self.table, transaction, self.statement.operation(&counts), counts, options)
            .await
    }
}

impl Statement {
    /// The commit's entry in the history, in Spark's words.
    fn operation(&self, counts: &Counts) -> Operation {
        let Counts { inserted, updated, deleted, copied, .. } = *counts;
        let [added, removed, vectors, change_files] =
            [counts.files_added, counts.files_removed, counts.vectors, counts.change_files]
                .map(|it| it as u64);
        let files = [
            ("numAddedFiles", added),
            ("numRemovedFiles", removed),
            ("numCopiedRows", copied),
            ("numDeletionVectorsAdded", vectors),
            ("numAddedChangeFiles", change_files),
        ];
        let (name, predicate, metrics) = match self {
            Self::Delete(text) => {
                ("DELETE", text, [&files[..], &[("numDeletedRows", deleted)]].concat())
            }
            Self::Update(text) => {
                ("UPDATE", text, [&files[..], &[("numUpdatedRows", updated)]].concat())
            }
            Self::Merge(text, _) => (
                "MERGE",
                text,
                vec![
                    ("numTargetRowsInserted", inserted),
                    ("numTargetRowsUpdated", updated),
                    ("numTargetRowsDeleted", deleted),
                    ("numTargetRowsCopied", copied),
                    ("numOutputRows", inserted + updated + copied),
                    ("numTargetFilesAdded", added),
                    ("numTargetFilesRemoved", removed),
                    ("numTargetDeletionVectorsAdded", vectors),
                    ("numTargetChangeFilesAdded", change_files),
                ],
            ),
        };
        let operation = Operation::new(name).with_parameter("predicate", predicate);
        metrics.into_iter().fold(operation, |all, (name, value)| all.with_metric(name, value))
    }
}
