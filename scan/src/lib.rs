//! Pruned Parquet scans for Photic.

mod error;
mod source;

pub use error::{Error, Result};
pub use source::ParquetSource;
