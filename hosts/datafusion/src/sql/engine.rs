//! What scans a session's tables.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use photic::host::plan_over;
use photic::{Dataset, Plan};
use photic_operators::Executor;

use super::error::Error;
use crate::embed::table::PhoticTable;

/// Scans the files of a session's tables in place of Photic. See
/// [`Session::with_reader`](crate::Session::with_reader).
#[async_trait]
pub trait TableReader: Debug + Send + Sync {
    /// A scan of `dataset` at its version, or None to leave this one to Photic.
    async fn provider(
        &self,
        dataset: &Dataset,
        state: &dyn Session,
    ) -> Result<Option<Arc<dyn TableProvider>>, Error>;
}

#[derive(Clone, Debug)]
pub(super) struct Engine {
    pub(super) executor: Executor,
    pub(super) reader: Option<Arc<dyn TableReader>>,
}

impl Engine {
    pub(super) async fn provider(
        &self,
        name: &str,
        dataset: &Dataset,
        state: &dyn Session,
    ) -> Result<Arc<dyn TableProvider>, Error> {
        if let Some(reader) = &self.reader
            && let Some(provider) = reader.provider(dataset, state).await?
        {
            return Ok(provider);
        }
        let source = dataset.source().await?.clone().with_name(name);
        Ok(self.of_plan(plan_over(&source)?))
    }

    /// A table of rows that only Photic can read, such as a change feed.
    pub(super) fn of_plan(&self, plan: Plan) -> Arc<dyn TableProvider> {
        Arc::new(PhoticTable::new(plan).with_executor(self.executor.clone()))
    }
}
