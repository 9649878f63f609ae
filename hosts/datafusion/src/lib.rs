//! Runs DataFusion's queries on Photic.
//!
//! DataFusion parses and plans. Photic runs what it can, and the rest falls back to DataFusion.
//! There are three ways in:
//!
//! - [`install`] adds Photic to a session that you already have.
//! - [`PhoticTable`] is a `TableProvider`. It also works alone, under a planner of your own.
//! - [`Session`] is the SQL of the `photic` command: names match regardless of case, decimal
//!   literals are exact, and each statement reports its [`Statistics`].
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use photic_datafusion::PhoticTable;
//! use photic_datafusion::datafusion::prelude::SessionContext;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let context = SessionContext::new();
//! photic_datafusion::install(&context);
//! context.register_table("sales", Arc::new(PhoticTable::open("data/sales").await?))?;
//! context.sql("select region, sum(amount) from sales group by region").await?.show().await?;
//! # Ok(()) }
//! ```

mod embed;
mod sql;

pub use embed::planner::PhoticPlanner;
pub use embed::table::PhoticTable;
pub use sql::{
    Error, Parameters, Rows, Session, SqlDialect, SqlStream, Statistics, TableReader, split_script,
};
pub use {datafusion, photic, photic_formats as formats, photic_integrations as integrations};

/// Makes Photic run the queries of `context`, on rayon's global pool.
///
/// This replaces the session's query planner and DataFusion's optimizer rules.
/// [`PhoticPlanner`] has the options.
pub fn install(context: &datafusion::prelude::SessionContext) {
    PhoticPlanner::new().install(context);
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/datafusion.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guides/embedding.md")]
struct Embedding;
