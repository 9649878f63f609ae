//! DELETE, UPDATE and MERGE: one query that decides, and one transaction that carries it out.
//!
//! [`Edit::plan`] makes a query over the table's addressed rows and any source. It
//! yields a *row action* for each row that a clause takes:
//!
//! ```text
//! | address | old columns that updates keep | clause | each clause's values, NULL if not taken |
//! ```
//!
//! That query runs once, so a source is read once and nothing random is computed twice. New rows are
//! written as they come, and addresses gather in bitmaps for the [`Removal`]. No row that stays as
//! it is ever passes through the join.
//!
//! Clauses for rows that the source does not match have a second query, over the table less the
//! rows that the first has matched. So the first skips files by the source's keys, and the second
//! by its clauses' conditions.

use arrow::array::{RecordBatch, new_empty_array};
use arrow::datatypes::{DataType, Field, Fields, Schema};
use futures::{Stream, StreamExt, stream};
use photic_operators::{Expr, Plan};
use photic_store::runtime::within;
use photic_txlog::{RowRule, Transaction, same_name};

use super::clause::{self, Action, Clause, When};
use super::new_rows;
use super::reader::Reader;
use super::statement::{Statement, Step};
use crate::constraints::{Condition, Rules, depends_on};
use crate::maintain::auto_compact;
use crate::read::{AddressedRows, FEED_COLUMNS, Positions, local_time_name, padding};
use crate::write::{Pipeline, PipelineOptions, Removal, settle};
use crate::{IntoBatch, Result, Table, WriteOptions, Written};

/// A change of rows, from its snapshot to its commit.
pub struct Edit {
    table: Table,
    options: WriteOptions,
    transaction: Transaction,
    rows: AddressedRows,
    target: Plan,
    /// How many of the target's columns each row action starts with.
    carried: usize,
    steps: Vec<Step>,
}

impl Edit {
    /// Starts a change to `table` at its own version.
    pub async fn begin(table: &Table, options: &WriteOptions) -> Result<Self> {
        options.check_no_definition()?;
        let transaction = Transaction::begin(table.snapshot())?;
        let rows = within(table.runtime(), AddressedRows::new(table)).await?;
        let (table, options) = (table.clone(), options.clone());
        let target = rows.searched(Positions::default())?;
        Ok(Self { table, options, transaction, rows, target, carried: 0, steps: vec![] })
    }

    /// The table's rows, for the query to read. Its own columns come first, and the next is never
    /// NULL, so it tells whether an outer join found a row.
    pub fn target(&self) -> &Plan {
        &self.target
    }

    /// How many of the target's columns are the table's own.
    pub(super) fn width(&self) -> usize {
        self.table.schema().fields().len()
    }

    /// Changes the options, once it is known what the query reads.
    pub fn amend(&mut self, change: impl FnOnce(WriteOptions) -> WriteOptions) {
        self.options = change(std::mem::take(&mut self.options));
    }

    /// The columns of `source` that `*` assigns, each to its namesake.
    pub(super) fn star(&self, source: &Fields) -> Result<Vec<usize>> {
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

    /// Settles what row actions hold. Returns the target's columns that they start with, and the
    /// field that each value is for. This may add a clause, which the query must honour too.
    pub(super) fn prepare<E>(
        &mut self,
        clauses: &mut Vec<Clause<E>>,
        type_of: impl Fn(&E) -> DataType,
    ) -> Result<(Vec<usize>, Vec<Field>)> {
        clause::check(clauses)?;
        if clauses.iter().any(|clause| matches!(clause.action, Action::Update | Action::Delete)) {
            self.transaction.check_removal()?;
        }
        let last_matched = clauses.iter().rfind(|clause| clause.when == When::Matched);
        let by_source = clauses.iter().any(|clause| clause.when == When::NotMatchedBySource);
        if by_source && last_matched.is_none_or(|clause| clause.condition.is_some()) {
            // A row has matched even if no clause takes it.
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

        let changed: Vec<_> = clauses.iter().map(|clause| self.changed_by(clause)).collect();
        let kept = clauses.iter().zip(&changed).map(|(clause, changed)| match clause.action {
            Action::Update => self.kept_despite(changed),
            _ => Vec::new(),
        });
        let kept: Vec<_> = kept.collect();
        let mut old: Vec<_> = kept.iter().flatten().map(|(_, at)| *at).collect();
        old.sort_unstable();
        old.dedup();
        self.carried = 2 + old.len();
        let mut next = self.carried + 1;
        for ((clause, kept), changed) in clauses.iter().zip(kept).zip(changed) {
            let place = |at| 2 + old.partition_point(|&other| other < at);
            self.steps.push(Step {
                when: clause.when,
                action: clause.action,
                old: kept.into_iter().map(|(name, at)| (name, place(at))).collect(),
                paths: clause.assignments.iter().map(|(path, _)| path.clone()).collect(),
                changed,
                values: next..next + clause.assignments.len(),
            });
            next += clause.assignments.len();
        }
        let width = self.width();
        Ok(([width, width + 1].into_iter().chain(old).collect(), fields))
    }

    /// What an update assigns, and the generated columns that read any of it.
    fn changed_by<E>(&self, clause: &Clause<E>) -> Vec<Vec<String>> {
        if clause.action != Action::Update {
            return Vec::new();
        }
        let assigned = || clause.assignments.iter().map(|(path, _)| path);
        let (rules, schema) = (self.transaction.rules(), self.transaction.schema());
        let generated = rules.iter().filter(|rule| {
            matches!(rule, RowRule::Generated { .. })
                && assigned()
                    .any(|path| depends_on(rule, path, schema, self.options.rule_evaluator()))
        });
        let generated = generated.filter_map(|rule| Some(rule.column()?.to_vec()));
        assigned().cloned().chain(generated).collect()
    }

    /// The target's columns that an update takes from the old row, as they are stored.
    fn kept_despite(&self, changed: &[Vec<String>]) -> Vec<(String, usize)> {
        let is_replaced =
            |name| changed.iter().any(|path| matches!(&path[..], [it] if same_name(it, name)));
        let find = |name: &str| self.target.schema().index_of(name).ok();
        let named = |name: String| find(&name).map(|at| (name, at));
        let mut kept = Vec::new();
        for (at, column) in self.table.schema().fields().iter().enumerate() {
            let name = column.name().as_str();
            if !is_replaced(name) {
                kept.push((name.to_owned(), find(&padding::stored_name(name)).unwrap_or(at)));
                kept.extend(named(local_time_name(name)));
            }
        }
        let tracking = self.table.snapshot().metadata().row_tracking_columns();
        kept.extend(tracking.and_then(|[id, _]| named(id.to_owned())));
        kept
    }

    /// Carries out `actions` and commits. If a clause is for rows that the source does not match,
    /// `by_source` is then given those, with the columns of [`target`](Self::target), and decides
    /// on them. Pass each stream through [`with_types_first`].
    pub async fn apply<S: Stream<Item = Result<RecordBatch>>>(
        self,
        statement: Statement,
        actions: impl Stream<Item = Result<RecordBatch>>,
        by_source: impl FnOnce(Plan) -> Result<S>,
        reads_table: bool,
    ) -> Result<Written> {
        let runtime = self.table.runtime().clone();
        within(&runtime, self.run(statement, actions, by_source, reads_table)).await
    }

    async fn run<S: Stream<Item = Result<RecordBatch>>>(
        self,
        statement: Statement,
        actions: impl Stream<Item = Result<RecordBatch>>,
        by_source: impl FnOnce(Plan) -> Result<S>,
        reads_table: bool,
    ) -> Result<Written> {
        let Self { table, options, mut transaction, rows, carried, steps, .. } = self;
        if options.is_replay_on(table.snapshot()) {
            return Written::duplicate(table, &options).await;
        }
        let does = |action| steps.iter().any(|step| step.action == action);
        let schema = transaction.schema().clone();
        let may_break = |rule: &RowRule| {
            let touches = |path: &Vec<String>| {
                rule.column().is_some_and(|own| same_name(&own[0], &path[0]))
                    || depends_on(rule, path, &schema, options.rule_evaluator())
            };
            does(Action::Insert) || steps.iter().flat_map(|step| &step.changed).any(touches)
        };
        let rules = match does(Action::Insert) || does(Action::Update) {
            true => Rules::new(&mut transaction, options.rule_evaluator(), may_break)?,
            false => Rules::default(),
        };
        let moves_rows = does(Action::Update) || does(Action::Delete);
        let purpose =
            PipelineOptions { rules, moves_rows, feeds: moves_rows, ..PipelineOptions::default() };
        let location = table.snapshot().location();
        let mut pipeline = Pipeline::new(location, &mut transaction, purpose, &options)?;
        let mut reader = Reader::new(&statement, &steps, carried, Removal::new(rows));
        let outcome = async {
            reader.read(actions, &mut pipeline, &options).await?;
            if let Some(unmatched) = reader.unmatched()? {
                reader.read(by_source(unmatched)?, &mut pipeline, &options).await?;
            }
            reader.removal.table.record_searches(&mut transaction)?;
            if reads_table || options.input_reads_table == Some(true) {
                transaction.read_all();
            }
            let writes_rows = does(Action::Insert) || does(Action::Update);
            let change = Conclusion { table: &table, statement: &statement, writes_rows };
            change.commit(reader.removal, transaction, &mut pipeline, &options).await
        };
        let written = settle(Box::pin(outcome).await, pipeline).await?;
        auto_compact(written, &options).await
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
    if options.input_reads_table == Some(true) {
        transaction.read_all();
    }
    let condition = Condition::of_one_pass(predicate, table.schema())?;
    let removal =
        Removal::of_matching(rows, &condition, &mut transaction, &options.executor).await?;
    let purpose = PipelineOptions { moves_rows: true, feeds: true, ..PipelineOptions::default() };
    let location = table.snapshot().location();
    let mut pipeline = Pipeline::new(location, &mut transaction, purpose, options)?;
    let statement = Statement::Delete(condition.text);
    let change = Conclusion { table, statement: &statement, writes_rows: false };
    let outcome = Box::pin(change.commit(removal, transaction, &mut pipeline, options)).await;
    auto_compact(settle(outcome, pipeline).await?, options).await
}

/// `actions`, after a batch of no rows, so that their types are checked even if none follows.
pub fn with_types_first<B: IntoBatch, S: Stream<Item = B>>(
    schema: &Schema,
    actions: S,
) -> impl Stream<Item = Result<RecordBatch>> + use<B, S> {
    let empty = schema.fields().iter().map(|field| new_empty_array(field.data_type()));
    let empty = RecordBatch::try_new(schema.clone().into(), empty.collect());
    stream::iter([empty.into_batch()]).chain(actions.map(B::into_batch))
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
        let counts = counts.with_files(&pipeline.finish().await?, &mut transaction)?;
        if !self.writes_rows && counts.files_added > 0 {
            // Copied rows have met the rules before.
            transaction.admit_rows(|_| true)?;
        }
        Written::commit(self.table, transaction, self.statement.operation(&counts), counts, options)
            .await
    }
}
