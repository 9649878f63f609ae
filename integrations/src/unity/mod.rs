//! A client of Unity Catalog's REST API, for external and managed Delta tables. It needs a tokio runtime.
//!
//! The server enforces access. This only asks, and says what a refusal was for.
//!
//! ```no_run
//! # use photic_integrations::photic::{Result, Table};
//! # use photic_integrations::unity::{Access, Catalog};
//! # async fn example(token: &str) -> Result<()> {
//! let catalog = Catalog::new("https://catalog.example.com", Some(token))?;
//! let sales = Table::open(catalog.locate("shop.gold.sales", Access::Read).await?).await?;
//! # Ok(()) }
//! ```

mod api;
mod catalog;
mod columns;
mod credentials;
mod definition;
mod managed_log;
mod managed_store;
mod spelling;

pub use self::catalog::{Catalog, Grant};
pub use self::credentials::Access;
