//! Kernels against their scalar references, and expressions against the row executor.

mod allocation;
mod columns;
mod decoders;
mod expressions;
mod faults;
mod harness;
mod slices;
mod trees;
mod typing;
mod vectors;
