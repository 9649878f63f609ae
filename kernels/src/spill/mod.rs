//! The spill file that operators, scans and writes share, and the form of vectors in it.

pub mod codec;
mod file;

pub use file::{SpillFile, SpilledBatches};
