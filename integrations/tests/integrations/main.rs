//! What no other engine is needed for. `tests/interop` has pyiceberg and the catalog's own server.

#[cfg(feature = "iceberg")]
mod iceberg;
#[cfg(feature = "unity")]
mod unity;
