//! A Delta table, or bare Parquet, that Photic scans.

use photic::{Dataset, IntoLocation};
use photic_operators::Executor;
use photic_plan::Plan;

/// A table that Photic scans. It stays at the version it was made from.
///
/// Under a [`PhoticPlanner`](crate::PhoticPlanner) the scan becomes a part of a larger Photic
/// plan. Under any other planner it runs alone, with filters, projection and limit pushed into it.
#[derive(Clone, Debug)]
pub struct PhoticTable {
    pub(super) plan: Plan,
    pub(super) executor: Executor,
}

impl PhoticTable {
    /// Opens the newest version of a Delta table, or a Parquet file or a folder of them.
    pub async fn open(location: impl IntoLocation) -> photic::Result<Self> {
        Ok(Self::new(Dataset::open(location).await?.query().await?))
    }

    /// A table of the rows of `plan`, such as [`photic::Table::query`] gives.
    pub fn new(plan: Plan) -> Self {
        Self { plan, executor: Executor::new() }
    }

    /// Scans on `executor` when it runs alone. The default is rayon's global pool.
    #[must_use]
    pub fn with_executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }
}
