//! Reads row actions: notes the rows that go, and writes those that come.

use std::pin::pin;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::FilterBuilder;
use futures::{Stream, TryStreamExt};
use photic_operators::Plan;

use super::clause::{Action, When};
use super::new_rows;
use super::statement::{Statement, Step};
use crate::constraints::describe_row;
use crate::read::{Positions, columns_of, numbers};
use crate::write::{Pipeline, Removal, RowAction};
use crate::{Error, Result, WriteOptions};

pub(super) struct Reader<'a> {
    steps: &'a [Step],
    /// The place in a row action of its clause's number.
    clause: usize,
    /// What a MERGE joins on, if a row of the table may be changed only once.
    keys: Option<&'a Vec<usize>>,
    changed: Positions,
    /// Whether a clause is for the rows that are not `matched`.
    by_source: bool,
    matched: Positions,
    pub(super) removal: Removal,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        statement: &'a Statement,
        steps: &'a [Step],
        clause: usize,
        removal: Removal,
    ) -> Self {
        // Every change to a row then has the same outcome.
        let may_repeat =
            !steps.iter().any(|it| it.when == When::Matched && it.action == Action::Update);
        let keys = match statement {
            Statement::Merge(_, keys) if !may_repeat => Some(keys),
            _ => None,
        };
        let by_source = steps.iter().any(|step| step.when == When::NotMatchedBySource);
        let (changed, matched) = Default::default();
        Self { steps, clause, keys, changed, by_source, matched, removal }
    }

    pub(super) async fn read(
        &mut self,
        actions: impl Stream<Item = Result<RecordBatch>>,
        pipeline: &mut Pipeline<'_>,
        options: &WriteOptions,
    ) -> Result<()> {
        let mut actions = pin!(actions);
        while let Some(batch) = actions.try_next().await? {
            self.take_addresses(&batch, options).await?;
            self.write_rows(&batch, pipeline).await?;
        }
        Ok(())
    }

    /// The rows that have not matched, if a clause is for those.
    pub(super) fn unmatched(&mut self) -> Result<Option<Plan>> {
        let matched = std::mem::take(&mut self.matched);
        self.by_source.then(|| self.removal.table.searched(matched)).transpose()
    }

    async fn take_addresses(&mut self, batch: &RecordBatch, options: &WriteOptions) -> Result<()> {
        let addresses = numbers(batch, 0).iter().zip(numbers(batch, 1));
        for (&clause, (&file, &position)) in numbers(batch, self.clause).iter().zip(addresses) {
            let step = &self.steps[clause as usize];
            if step.when == When::Matched && self.by_source {
                self.matched.insert(file, position);
            }
            if step.when == When::Matched
                && step.action != Action::Keep
                && let Some(keys) = self.keys
                && !self.changed.insert(file, position)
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
        let clauses = numbers(batch, self.clause);
        for (clause, step) in (0..).zip(self.steps) {
            let action = match step.action {
                Action::Insert => RowAction::Inserted,
                Action::Update => RowAction::Updated,
                Action::Delete | Action::Keep => continue,
            };
            let own: BooleanArray = clauses.iter().map(|&taken| taken == clause).collect();
            let own = FilterBuilder::new(&own).optimize().build();
            if own.count() == 0 && batch.num_rows() > 0 {
                continue;
            }
            let column = |at: usize| Result::<ArrayRef>::Ok(own.filter(batch.column(at))?);
            let old = step.old.iter().map(|(name, at)| Ok((name.clone(), column(*at)?)));
            let values = step.values.clone().map(column).collect::<Result<Vec<_>>>()?;
            let values = step.paths.iter().map(Vec::as_slice).zip(values);
            let rows = new_rows::assemble(old.collect::<Result<_>>()?, values, own.count())?;
            pipeline.push(action, &rows).await?;
        }
        Ok(())
    }

    /// The error for a row that would be changed twice, which is read again for its key.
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
            Some(key) => format!("the row with {}", describe_row(key, 0)?),
            None => "a row of the table".to_owned(),
        };
        let cause = format!("several rows of the source match {row}, so the MERGE is ambiguous");
        let remedy = "leave one row for each key in the source, or tell them apart by a condition";
        Ok(Error::invalid(format!("{cause}; {remedy}")))
    }
}
