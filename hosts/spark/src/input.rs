//! A source whose rows the JVM gives: a shuffle, a broadcast, or one of Spark's own operators.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::{StreamExt, stream};
use photic_expr::Predicate;
use photic_expr::source::{ColumnStatistics, Morsel, MorselSource, Morsels};
use photic_expr::source::{RuntimeFilter, ScanRequest, Statistics};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap};

use crate::task::Task;
use crate::wire::steps::Format;
use crate::wire::{blocks, rows};

/// It can be scanned once.
#[derive(Clone, Debug)]
pub(crate) struct JvmSource {
    pub(crate) task: Task,
    pub(crate) id: i32,
    pub(crate) format: Format,
    pub(crate) types: Vec<DataType>,
}

/// Columns of these types, which plans know by position alone.
pub(crate) fn unnamed_schema(types: impl IntoIterator<Item = DataType>) -> SchemaRef {
    let fields = types.into_iter().zip(0..).map(|(of, at)| Field::new(format!("_{at}"), of, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl MorselSource for JvmSource {
    fn name(&self) -> String {
        "spark".into()
    }

    fn schema(&self) -> SchemaRef {
        unnamed_schema(self.types.clone())
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        let columns = vec![ColumnStatistics::default(); columns.len()];
        Statistics { columns, ..Statistics::default() }
    }

    fn scan(&self, request: ScanRequest) -> Result<Morsels> {
        let all = WholeInput {
            source: self.clone(),
            predicate: request.filter.as_ref().map(Predicate::new).transpose()?,
            columns: request.columns,
            runtime_filters: request.runtime_filters.into_iter().map(Trial::new).collect(),
            buffered: Batch::default(),
            done: 0,
        };
        Ok(stream::iter([Ok(Box::new(all) as Box<dyn Morsel>)]).boxed())
    }
}

/// A task has one worker, so there is nobody to share morsels with.
struct WholeInput {
    source: JvmSource,
    predicate: Option<Predicate>,
    runtime_filters: Vec<Trial>,
    columns: Vec<usize>,
    /// The rows of the last buffer, and how many of them have been passed on.
    buffered: Batch,
    done: usize,
}

impl Morsel for WholeInput {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        if self.done == self.buffered.len {
            let JvmSource { task, id, format, types } = &self.source;
            self.buffered.reset(0);
            self.done = 0;
            let Some(buffer) = task.read(*id)? else { return Ok(false) };
            self.buffered = match format {
                Format::Rows => rows::read(cx, &buffer, types)?,
                Format::Blocks => blocks::read(cx, buffer, types)?,
            };
        }
        // Even parts, so that a little over a batch leaves no sliver.
        let left = self.buffered.len - self.done;
        let len = left.div_ceil(left.div_ceil(cx.options().batch_rows).max(1));
        let columns = self.buffered.columns.iter().map(|column| column.slice(cx, self.done, len));
        let batch = Batch { columns: columns.collect(), len, selection: None };
        self.done += len;

        output.reset(len);
        output.selection = self.predicate.as_mut().map(|it| it.select(cx, &batch)).transpose()?;
        for trial in self.runtime_filters.iter_mut().filter(|trial| trial.pays()) {
            output.selection = Some(trial.apply(cx, &batch, output.selection.as_ref())?);
        }
        output.columns.extend(self.columns.iter().map(|&at| batch.columns[at].clone()));
        Ok(true)
    }
}

/// The rows on which a runtime filter must show its worth.
const TRIAL_ROWS: usize = 1 << 16;

/// A runtime filter, which is given up if it drops under a tenth of the rows.
struct Trial {
    column: usize,
    filter: Arc<dyn RuntimeFilter>,
    tested: usize,
    passed: usize,
}

impl Trial {
    fn new((column, filter): (usize, Arc<dyn RuntimeFilter>)) -> Self {
        Self { column, filter, tested: 0, passed: 0 }
    }

    fn pays(&self) -> bool {
        self.tested < TRIAL_ROWS || 10 * self.passed < 9 * self.tested
    }

    /// Marks those of the `live` rows that pass.
    fn apply(&mut self, cx: &Context, batch: &Batch, live: Option<&Bitmap>) -> Result<Bitmap> {
        let matches = self.filter.matches(cx, &batch.columns[self.column].flatten(cx)?);
        let passed = live.map(|live| matches.and(cx, live)).unwrap_or(matches);
        self.tested += live.map_or(batch.len, Bitmap::count);
        self.passed += passed.count();
        Ok(passed)
    }
}
