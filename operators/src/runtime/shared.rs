//! The rows of a subplan that several nodes read.

use std::sync::Arc;

use photic_expr::source::Morsels;
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::Batch;

use super::{Query, RowBuffer, Rows, RuntimeFilters, Sink, open};
use crate::runtime::memory::{self, Gathered, Spill};
use crate::runtime::spill::{Block, Spiller, morsels_of_blocks};
use crate::{Profile, Result};

#[derive(Debug)]
pub(super) enum SharedRows {
    InMemory { rows: Arc<Rows>, _memory: Reservation },
    OnDisk(Vec<Block>),
}

impl SharedRows {
    /// Runs the input of `node`.
    pub(super) async fn collect(query: &Arc<Query>, node: &Profile) -> Result<Self> {
        let input = open(query, &node.inputs()[0], RuntimeFilters::default()).await?;
        let sink = || {
            let (rows, spiller) =
                (RowBuffer::new(node.plan().data_types()), Spiller::new(query, node));
            Ok(SharedSink { rows, spiller, blocks: Vec::new() })
        };
        let Gathered { sinks, memory } = memory::gather(query, node, input, sink).await?;
        let Some(mut memory) = memory else {
            return Ok(Self::OnDisk(sinks.into_iter().flat_map(|sink| sink.blocks).collect()));
        };
        let rows = RowBuffer::concat(query, sinks.into_iter().map(|sink| sink.rows))?;
        memory.resize(rows.allocated_bytes());
        Ok(Self::InMemory { rows: Arc::new(rows), _memory: memory })
    }

    pub(super) fn morsels(&self) -> Morsels {
        match self {
            Self::InMemory { rows, .. } => rows.clone().morsels(),
            Self::OnDisk(blocks) => morsels_of_blocks(blocks),
        }
    }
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

impl Spill for SharedSink {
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
