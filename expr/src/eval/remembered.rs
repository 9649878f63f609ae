//! What a node knows of the latest dictionary that it met.

use std::sync::Arc;

use photic_kernels::vector::Flat;

#[derive(Debug)]
pub(super) struct Remembered {
    /// Held, so that no other dictionary can take its address.
    pub entries: Arc<Flat>,
    pub outcome: Outcome,
}

#[derive(Debug)]
pub(super) enum Outcome {
    Waiting {
        rows_seen: usize,
    },
    Ready(Arc<Flat>),
    /// Some entry raises an error. Only the rows can tell whether it is in use.
    Failed,
}
