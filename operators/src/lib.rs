//! Query plans and parallel vectorized operators for Photic.

#[doc(hidden)]
pub mod plan;

pub use photic_kernels::{Error, Result, arrow};
