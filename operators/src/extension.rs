//! Runs an operator of the embedder's own.
//!
//! Its instances outlive the workers that use them. A worker borrows one and hands it back, and a
//! last leg of the pipeline finishes them all.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryFutureExt};
use parking_lot::Mutex;
use photic_expr::source::Morsel;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};
use photic_plan::{ExtensionOperator, OperatorContext, OperatorInstance, Plan};

use crate::runtime::{
    NodeContext, Operator, Order, Pipeline, RuntimeFilters, Step, export, morsels_of,
};
use crate::{Error, Result};

/// The pipeline of `input` with `operator` added, and then the rows that it has held back.
pub(crate) async fn open(
    node: &NodeContext,
    input: &Plan,
    operator: &Arc<dyn ExtensionOperator>,
) -> Result<Pipeline> {
    let NodeContext { query, profile, .. } = node;
    let rows = node.input(0).open(RuntimeFilters::default()).await?;
    let rows = if operator.is_parallel() { rows } else { rows.on_one_worker() };

    let context = OperatorContext::new(
        input.schema().clone(),
        query.memory.reclaiming_pool(),
        query.spill_dir(),
    );
    let instances = Arc::new(Instances {
        idle: Mutex::new(vec![operator.start(&context)?]),
        operator: operator.clone(),
        output: node.plan().schema().clone(),
        context,
    });
    let lender = instances.clone();
    let streamed = rows.then(profile, move || lender.lend());
    let held = async move {
        let idle = std::mem::take(&mut *instances.idle.lock());
        let finishing =
            move |instance| Finishing { instances: instances.clone(), instance, rows: None };
        Ok(morsels_of(idle.into_iter().map(finishing)))
    };
    Ok(streamed.chain(Pipeline::new(profile, held.try_flatten_stream().boxed(), Order::ByMorsel)))
}

/// The instances of one node in one run.
struct Instances {
    operator: Arc<dyn ExtensionOperator>,
    context: OperatorContext,
    output: SchemaRef,
    idle: Mutex<Vec<Box<dyn OperatorInstance>>>,
}

impl Instances {
    fn lend(self: &Arc<Self>) -> Result<Streaming> {
        let idle = self.idle.lock().pop();
        let instance = idle.map_or_else(|| self.operator.start(&self.context), Ok)?;
        Ok(Streaming { instances: self.clone(), instance: Some(instance), rows: None })
    }

    /// Kernels trust a plan's types, so an operator that breaks its word is stopped here.
    fn checked(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (_, columns, rows) = batch.into_parts();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.output.clone(), columns, &options).map_err(|cause| {
            let cause = format!("operator `{}` gave a wrong batch ({cause})", self.operator.name());
            Error::InvalidValue(format!("{cause}; make its batches match its schema"))
        })
    }
}

/// Moves at most a batch from the front of `rows` to `output`.
fn take_front(cx: &Context, rows: &mut Option<RecordBatch>, output: &mut Batch) -> Result<()> {
    let Some(all) = rows.take().filter(|all| all.num_rows() > 0) else { return Ok(()) };
    output.len = all.num_rows().min(cx.options().batch_rows);
    for array in all.columns() {
        output.columns.push(Vector::import(cx, &array.slice(0, output.len))?);
    }
    let left = all.num_rows() - output.len;
    *rows = (left > 0).then(|| all.slice(output.len, left));
    Ok(())
}

/// A borrowed instance.
struct Streaming {
    instances: Arc<Instances>,
    /// None only while it is handed back.
    instance: Option<Box<dyn OperatorInstance>>,
    /// What is left of its answer to the present input.
    rows: Option<RecordBatch>,
}

impl Operator for Streaming {
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        if let (None, Some(instance)) = (&self.rows, &mut self.instance) {
            let rows = instance.push(export(cx, input, self.instances.context.input())?)?;
            self.rows = rows.map(|rows| self.instances.checked(rows)).transpose()?;
        }
        take_front(cx, &mut self.rows, output)?;
        Ok(if self.rows.is_some() { Step::MoreOutput } else { Step::NeedInput })
    }
}

impl Drop for Streaming {
    fn drop(&mut self) {
        self.instances.idle.lock().extend(self.instance.take());
    }
}

/// An instance that has had its last batch.
struct Finishing {
    instances: Arc<Instances>,
    instance: Box<dyn OperatorInstance>,
    rows: Option<RecordBatch>,
}

impl Morsel for Finishing {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        if self.rows.is_none() {
            let Some(rows) = self.instance.finish()? else { return Ok(false) };
            self.rows = Some(self.instances.checked(rows)?);
        }
        output.reset(0);
        take_front(cx, &mut self.rows, output).map(|()| true)
    }
}
