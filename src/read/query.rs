//! A table's rows, as a plan.

use photic_operators::Plan;
use photic_scan::ParquetSource;
use photic_store::runtime::within;

use super::manifest::source_of;
use super::padding;
use crate::{Result, Table, block_on};

impl Table {
    /// A plan that reads every row, to build a query on. Filters and choices of columns that are
    /// added to it reach the scan.
    pub async fn query(&self) -> Result<Plan> {
        self.note_query();
        plan_over(self.source().await?)
    }

    /// [`query`](Self::query), for callers that have no async runtime.
    pub fn query_blocking(&self) -> Result<Plan> {
        block_on(self.query())
    }

    /// The scan behind [`query`](Self::query). The first call loads the list of files.
    pub async fn source(&self) -> Result<&ParquetSource> {
        let load = || async {
            let source = source_of(self.snapshot(), self.snapshot().files().await?, self.runtime());
            self.earlier_source.iter().for_each(|earlier| source.inherit_footers(earlier));
            Ok(source)
        };
        within(self.runtime(), self.source.get_or_try_init(load)).await
    }
}

/// The rows of `source`, as a query sees them.
pub fn plan_over(source: &ParquetSource) -> Result<Plan> {
    padding::scan(source, false)
}
