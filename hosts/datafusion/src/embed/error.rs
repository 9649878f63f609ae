//! Photic's errors as DataFusion's.

use datafusion::common::{DataFusionError, Result};
use photic::ErrorKind;

/// Our error as the host's. One that came from the host goes back as it was.
pub(crate) fn to_host(error: photic_operators::Error) -> DataFusionError {
    match error {
        photic_operators::Error::External(cause) => cause.into(),
        other => DataFusionError::External(Box::new(other)),
    }
}

/// A statement that we will not run, and why, as "cause; remedy".
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub(crate) struct Refusal(pub(crate) ErrorKind, String);

/// A mistake in the statement, as "cause; remedy".
pub(crate) fn invalid(message: impl Into<String>) -> DataFusionError {
    DataFusionError::External(Box::new(Refusal(ErrorKind::InvalidInput, message.into())))
}

/// A sound statement that we cannot run, as "cause; remedy".
pub(crate) fn cannot_run(message: impl Into<String>) -> DataFusionError {
    DataFusionError::External(Box::new(Refusal(ErrorKind::Unsupported, message.into())))
}

/// The refusal of something that parses, but that we do not run.
pub(crate) fn unsupported(what: impl std::fmt::Display) -> DataFusionError {
    cannot_run(format!("{what} is not supported; write the query without it"))
}

/// Refuses the first of `clauses` that the query has.
pub(crate) fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    match clauses.into_iter().find(|(is_there, _)| *is_there) {
        Some((_, clause)) => Err(unsupported(clause)),
        None => Ok(()),
    }
}
