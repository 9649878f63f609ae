//! The native half of Photic's plug-in for Spark.
//!
//! For each task, the JVM half sends a plan as JSON ([`wire::steps`]) and then pulls the result.
//! Everything runs on the task's own thread, which calls back into the JVM ([`task`]) for input, for
//! memory, and to have Spark compute an expression that has failed here.
//!
//! Data crosses in one of two forms. [Rows](wire::rows) are Spark's `UnsafeRow`s, for its own operators.
//! [Blocks](wire::blocks) are columns, for shuffles and broadcasts between Photic's.

mod entry;
mod execution;
mod expression;
mod functions;
mod input;
mod memory;
mod partitioner;
mod plan;
mod scan;
mod task;
mod wire;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
