//! Subplans that run once, before whatever reads them: scalar subqueries and shared subplans.

use std::sync::Arc;

use photic_expr::{Scalar, Value};
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;

use crate::runtime::spill::{Block, Materialized, SpillableSink, Spiller, materialize};
use crate::runtime::{NodeContext, Order, Pipeline, RowBuffer, RuntimeFilters, SharedRows, Sink};
use crate::streaming::{Limit, Pass};
use crate::{Error, Result};

/// Runs the first input for the value of parameter `id`, and returns the rows of the second.
pub(crate) async fn open_with_parameter(
    node: &NodeContext,
    id: usize,
    filters: RuntimeFilters,
) -> Result<Pipeline> {
    let value = scalar_subquery(node).await?;
    node.query.parameters.lock().insert(id, value);
    Ok(node.input(1).open(filters).await?.then(&node.profile, || Ok(Pass)))
}

async fn scalar_subquery(node: &NodeContext) -> Result<Scalar> {
    let NodeContext { query, profile, .. } = node;
    let data_type = profile.inputs()[0].plan().data_type(0).clone();
    // A second row settles the matter.
    let limit = Limit::new(0, Some(2));
    let pipeline = node.input(0).open(RuntimeFilters::default()).await?;
    let pipeline = pipeline.then(&profile.uncounted(), move || Ok(limit.clone()));
    let buffers = pipeline.drain(query, profile, || Ok(RowBuffer::new([&data_type]))).await?;
    let rows = RowBuffer::concat(query, buffers)?;
    match rows.len {
        0 => Ok(Scalar::new(data_type, Value::Null)),
        1 => Ok(Scalar::new(data_type, rows.columns[0].value(0))),
        _ => Err(Error::InvalidValue(
            "a scalar subquery returned more than one row; aggregate it or add LIMIT 1".into(),
        )),
    }
}

/// The rows of the shared subplan `id`, which runs if this is the first node to read it.
pub(crate) async fn open_shared(node: &NodeContext, id: usize) -> Result<Pipeline> {
    // Nodes open one at a time, so no other can be filling this entry.
    let known = node.shared.lock().get(&id).cloned();
    let rows = match known {
        Some(rows) => rows,
        None => Arc::new(collect(node).await?),
    };
    node.shared.lock().insert(id, rows.clone());
    Ok(Pipeline::new(&node.profile, rows.morsels(), Order::Any))
}

async fn collect(node: &NodeContext) -> Result<SharedRows> {
    let input = node.input(0).open(RuntimeFilters::default()).await?;
    let sink = || {
        let rows = RowBuffer::new(node.plan().data_types());
        Ok(SharedSink { rows, spiller: node.spiller(), blocks: Vec::new() })
    };
    let Materialized { sinks, memory } =
        materialize(&node.query, &node.profile, input, sink).await?;
    let Some(mut memory) = memory else {
        return Ok(SharedRows::OnDisk(sinks.into_iter().flat_map(|sink| sink.blocks).collect()));
    };
    let rows = RowBuffer::concat(&node.query, sinks.into_iter().map(|sink| sink.rows))?;
    memory.resize(rows.allocated_bytes());
    Ok(SharedRows::InMemory { rows: Arc::new(rows), _memory: memory })
}

struct SharedSink {
    rows: RowBuffer,
    spiller: Spiller,
    blocks: Vec<Block>,
}

impl Sink for SharedSink {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        self.rows.absorb(cx, input)
    }
}

impl SpillableSink for SharedSink {
    fn footprint(&self) -> usize {
        self.rows.footprint() + self.rows.len() * size_of::<u32>()
    }

    fn spill(&mut self, cx: &Context) -> Result<()> {
        let rows = self.rows.take(cx)?;
        self.spiller.write(cx, &rows.columns, &(0..rows.len as u32).collect(), &mut self.blocks)
    }

    fn has_spilled(&self) -> bool {
        !self.blocks.is_empty()
    }
}
