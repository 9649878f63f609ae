//! Rows on local disk, for operators whose state does not fit in memory.
//!
//! Rows go to a [`Spiller`]'s file in [`Block`]s of at most a batch. An aggregate or a join deals
//! them into [`Partitions`] by hash, and a sort writes them in order.

mod codec;
mod file;
mod partitions;

pub(crate) use file::{BLOCK_BYTES, Block, Spiller, load, morsels_of_blocks};
pub(crate) use partitions::{Part, Partitions};
