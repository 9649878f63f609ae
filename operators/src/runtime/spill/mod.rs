//! Spilling: rows on local disk, for operators whose state does not fit in memory.
//!
//! An operator materializes its input into sinks that can be made to spill between batches.
//! Their rows go to a [`Spiller`]'s file in [`Block`]s of at most a batch. An aggregate or a join
//! splits them into [`Partition`]s by hash, and a sort writes them in order. They are read back
//! within a [`Workspace`].

mod materialize;
mod metered;
mod partitions;
mod spiller;
mod workspace;

pub(crate) use materialize::{Materialized, materialize};
pub(crate) use metered::SpillableSink;
pub(crate) use partitions::{HashPartitioner, Partition};
pub(crate) use spiller::{BLOCK_BYTES, Block, Spiller, load, morsels_of_blocks};
pub(crate) use workspace::Workspace;
