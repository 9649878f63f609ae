//! The outcome of trying to translate something.

use datafusion::common::Result;

/// Why something is left to the host. If it is wrong in itself, the host will say so.
#[derive(Debug)]
pub(crate) struct Declined(pub(super) String);

impl<E: std::error::Error> From<E> for Declined {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

pub(super) type Attempt<T> = Result<T, Declined>;

pub(super) fn decline<T>(reason: impl Into<String>) -> Attempt<T> {
    Err(Declined(reason.into()))
}
