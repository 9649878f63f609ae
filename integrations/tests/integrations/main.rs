//! What no other engine is needed for. `tests/interop` has Iceberg's readers and the catalog's own server.

#[cfg(feature = "iceberg")]
mod iceberg;
#[cfg(feature = "lineage")]
mod lineage;
#[cfg(feature = "unity")]
mod unity;
