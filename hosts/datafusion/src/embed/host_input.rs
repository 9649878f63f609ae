//! Rows that the host computes for a Photic plan.
//!
//! DataFusion's operators spawn tasks and may compute for long, so they run on tokio and send
//! their batches through a short channel. Photic's workers only ever poll that channel, and no
//! thread of either side waits for the other: one thread each is enough, however plans are nested.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::StreamExt;
use photic_operators::{BatchStream, Error, Result, Source};
use tokio::runtime::Handle;

/// Batches that the host may run ahead by: one being made while one waits.
const CHANNEL_BATCHES: usize = 2;

/// A child of a [`PhoticExec`](super::exec::PhoticExec), as a source.
#[derive(Debug)]
pub(crate) struct HostInput {
    position: usize,
    plan: Arc<dyn ExecutionPlan>,
    schema: SchemaRef,
    /// Where the child runs. None for a plan that is only displayed.
    runtime: Option<(Arc<TaskContext>, Handle)>,
    has_run: AtomicBool,
}

impl HostInput {
    pub(crate) fn new(
        position: usize,
        plan: Arc<dyn ExecutionPlan>,
        schema: SchemaRef,
        context: Option<Arc<TaskContext>>,
    ) -> Self {
        let runtime = context.zip(Handle::try_current().ok());
        Self { position, plan, schema, runtime, has_run: AtomicBool::new(false) }
    }
}

impl Source for HostInput {
    fn name(&self) -> String {
        format!("host input {} ({})", self.position + 1, self.plan.name())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        let statistics =
            StatisticsContext::new().compute(self.plan.as_ref(), &StatisticsArgs::new());
        statistics.ok()?.num_rows.get_value().map(|&rows| rows as u64)
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        let Some((context, handle)) = self.runtime.clone() else {
            return Err(Error::external("DataFusion's operators need tokio; run the query on it"));
        };
        let mut plan = self.plan.clone();
        // Operators keep state from a run, and a rewritten plan may read an input twice.
        if self.has_run.swap(true, Ordering::Relaxed) {
            plan = reset_plan_states(plan).map_err(Error::external)?;
        }

        let mut channel = RecordBatchReceiverStream::builder(plan.schema(), CHANNEL_BATCHES);
        let sender = channel.tx();
        let forward = async move {
            let mut batches = execute_stream(plan, context)?;
            while let Some(batch) = batches.next().await {
                if sender.send(Ok(batch?)).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        channel.spawn_on(forward, &handle);

        let (schema, columns) = (Arc::new(self.schema.project(columns)?), columns.to_vec());
        let batches = channel.build().map(move |batch| {
            let batch = batch.map_err(Error::external)?;
            let arrays = columns.iter().zip(schema.fields());
            let arrays =
                arrays.map(|(&column, field)| conformed(batch.column(column), field.data_type()));
            let (arrays, rows) = (arrays.collect::<Result<_>>()?, Some(batch.num_rows()));
            let options = RecordBatchOptions::new().with_row_count(rows);
            Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
        });
        Ok(batches.boxed())
    }
}

/// `array` as the type that the logical plan promised. The host's physical types can differ from
/// it, mostly in the names and nullability of nested fields.
pub(crate) fn conformed(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if array.data_type() == data_type {
        return Ok(array.clone());
    }
    Ok(cast_with_options(array, data_type, &CastOptions { safe: false, ..Default::default() })?)
}
