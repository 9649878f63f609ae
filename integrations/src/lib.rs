//! Ties Photic's tables to the rest of a lakehouse. Each module has a cargo feature of its name.
//!
//! - `warehouse` keeps the names of schemas, tables and views in a folder.
//! - `unity` is a client of Unity Catalog.
//! - `lineage` writes OpenLineage events.
//! - `iceberg` keeps Iceberg's and Hudi's metadata over a Delta table's files, which Delta calls UniForm.

#[cfg(feature = "iceberg")]
mod fault;
#[cfg(feature = "iceberg")]
mod hudi;
#[cfg(feature = "iceberg")]
pub mod iceberg;
#[cfg(feature = "lineage")]
pub mod lineage;
#[cfg(any(feature = "iceberg", feature = "lineage"))]
mod schemes;
#[cfg(feature = "unity")]
pub mod unity;
#[cfg(feature = "warehouse")]
pub mod warehouse;

pub use photic;
