//! The rows of a subplan that several nodes read.

use std::sync::Arc;

use photic_expr::source::Morsels;
use photic_kernels::memory::Reservation;

use super::morsels::holding;
use super::rows::MaterializedRows;
use super::spill::{Block, morsels_of_blocks};

#[derive(Debug)]
pub(crate) enum SharedRows {
    InMemory { rows: Arc<MaterializedRows>, _memory: Reservation },
    OnDisk(Vec<Block>),
}

impl SharedRows {
    pub(crate) fn morsels(self: Arc<Self>) -> Morsels {
        match &*self {
            Self::InMemory { rows, .. } => holding(rows.clone().morsels(), self),
            Self::OnDisk(blocks) => morsels_of_blocks(blocks),
        }
    }
}
