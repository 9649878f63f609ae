//! Kernels against their scalar twins, and vectors against Arrow.

mod decoders;
mod harness;
mod slices;
mod vectors;
