//! Writes the external sort's result back to disk, as blocks that can be found by row number.

use std::sync::Arc;

use futures::{StreamExt, stream};
use photic_expr::Value;
use photic_expr::source::Morsels;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, BitmapBuilder, Flat};
use photic_plan::Window;

use super::marks::Marks;
use super::pieces::Computer;
use super::sorted::{SortedRows, Store, changes};
use crate::Result;
use crate::runtime::spill::{Block, Spiller};
use crate::runtime::{Column, NodeContext, Order, Pipeline, Sink, holding, morsels_of};

/// The rows with their results, from the rows in order of partition and then of the window's order.
pub(super) async fn morsels(
    node: &NodeContext,
    window: &Arc<Window>,
    sorted: Morsels,
) -> Result<Morsels> {
    let NodeContext { query, profile, .. } = node;
    let sink = || {
        Ok(Sequence {
            spiller: node.spiller(),
            blocks: Vec::new(),
            partitions: Starts::of(window.partition.clone()),
            peers: Starts::of(window.order.iter().map(|key| key.column).collect()),
        })
    };
    let sinks = Pipeline::new(&profile.uncounted(), sorted, Order::Serial)
        .drain(query, profile, sink)
        .await?;
    let Some(all) = sinks.into_iter().find(|sink| !sink.blocks.is_empty()) else {
        return Ok(stream::empty().boxed());
    };

    let cx = query.context().unpooled();
    let starts =
        all.blocks.iter().scan(0, |next, block| Some(std::mem::replace(next, *next + block.rows)));
    let (starts, partitions) = (starts.collect(), all.partitions.bits.finish());
    let peers = Marks::new(partitions.or(&cx, &all.peers.bits.finish()));
    let memory = query.memory.reserve(2 * peers.bytes());
    let store = Store::Disk { blocks: all.blocks, starts };
    let rows = SortedRows { store, partitions: Marks::new(partitions), peers };
    Ok(holding(morsels_of(Computer::new(query, &cx, window, rows)?.morsels()), memory))
}

struct Sequence {
    spiller: Spiller,
    blocks: Vec<Block>,
    partitions: Starts,
    peers: Starts,
}

impl Sink for Sequence {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        input.compact(cx)?;
        let columns =
            input.columns.iter().map(|column| column.flatten(cx)).collect::<Result<Vec<_>>>()?;
        self.partitions.extend(cx, &columns, input.len);
        self.peers.extend(cx, &columns, input.len);
        let columns: Vec<_> = columns.into_iter().map(Column::from).collect();
        self.spiller.write(cx, &columns, &(0..input.len as u32).collect(), &mut self.blocks)
    }
}

/// Marks the first row, and each at which one of `keys` changes.
struct Starts {
    keys: Vec<usize>,
    bits: BitmapBuilder,
    last: Option<Vec<Value>>,
}

impl Starts {
    fn of(keys: Vec<usize>) -> Self {
        Self { keys, bits: BitmapBuilder::default(), last: None }
    }

    fn extend(&mut self, cx: &Context, columns: &[Flat], len: usize) {
        let keys: Vec<_> = self.keys.iter().map(|&key| columns[key].clone()).collect();
        let is_same = |(last, key): (&Value, &Flat)| {
            let first = key.value(0);
            last.compare(&first).map_or(*last == first, |order| order.is_eq())
        };
        self.bits.push(self.last.as_ref().is_none_or(|last| !last.iter().zip(&keys).all(is_same)));
        self.bits.extend(&changes(cx, &keys, len));
        self.last = Some(keys.iter().map(|key| key.value(len - 1)).collect());
    }
}
