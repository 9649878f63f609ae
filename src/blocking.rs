//! For callers that have no async runtime.

use crate::{Error, Result};

/// Waits for one of Photic's async calls, on a thread that has no async runtime.
///
/// Calls may nest, so a write can take its rows from a blocking query. Do not wait on a thread of
/// the rayon pool that the call itself needs.
pub fn block_on<T, E: Into<Error>>(future: impl Future<Output = Result<T, E>>) -> Result<T> {
    photic_store::runtime::block_on(future)?.map_err(Into::into)
}
