//! Shares one limit among the operators of all running queries.
//!
//! | Memory | Is counted | When it runs short |
//! | --- | --- | --- |
//! | A sink that is still growing | Before each batch, with room for its next growth | A large sink spills |
//! | What a full sink keeps, such as a join's table | Until its last row is read | It is not kept, but spilled |
//! | A workspace for spilled rows | While they are read back | It is smaller, and they come in more pieces |
//! | Buffers, fetched pages and queued output | As they come | They press on all the others |
//!
//! Nothing that cannot be spilled takes all the room that it finds, so some is left for whatever
//! comes next. And a little memory is never refused, so no query waits for another to end.

mod budget;
mod machine;

pub use budget::MemoryBudget;
pub(crate) use budget::{MemoryConsumer, SMALL_BYTES, WORKER_BYTES};
