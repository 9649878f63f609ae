//! What Spark computes in a way of its own: arithmetic, decimals, casts, and Java's patterns.

pub(super) mod arithmetic;
pub(super) mod casts;
pub(super) mod decimals;
pub(super) mod java;
mod parsing;
