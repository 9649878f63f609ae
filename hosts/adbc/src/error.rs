//! Photic's errors, as ADBC's.

use adbc_core::error::{Error, Status};
use photic::ErrorKind;
use photic::arrow::error::ArrowError;
use photic_datafusion::datafusion::common::DataFusionError;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

/// ADBC's error, which the other kinds can be turned into.
#[derive(Debug)]
pub(crate) struct Failure(pub(crate) Error);

pub(crate) fn failure(status: Status, message: impl ToString) -> Failure {
    // The interface's messages end at a NUL.
    Failure(Error::with_message_and_status(message.to_string().replace('\0', r"\0"), status))
}

pub(crate) fn lacking<T>(what: &str) -> adbc_core::error::Result<T> {
    Err(failure(Status::NotImplemented, format!("Photic has no {what}")).0)
}

fn status(kind: ErrorKind) -> Status {
    match kind {
        ErrorKind::NotFound => Status::NotFound,
        ErrorKind::AlreadyExists => Status::AlreadyExists,
        ErrorKind::InvalidInput => Status::InvalidArguments,
        ErrorKind::Unsupported => Status::NotImplemented,
        ErrorKind::PermissionDenied => Status::Unauthorized,
        ErrorKind::Conflict => Status::Integrity,
        ErrorKind::Corrupt => Status::InvalidData,
        ErrorKind::Storage | ErrorKind::OutcomeUnknown => Status::IO,
        _ => Status::Unknown,
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<photic::Error> for Failure {
    fn from(error: photic::Error) -> Self {
        failure(status(error.kind()), error)
    }
}

impl From<photic_datafusion::Error> for Failure {
    fn from(error: photic_datafusion::Error) -> Self {
        failure(status(error.kind()), error)
    }
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        photic_datafusion::Error::from(error).into()
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        failure(Status::InvalidData, error)
    }
}
