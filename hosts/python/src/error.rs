//! Errors, on their way to becoming the exceptions of `photic.errors`.

use photic::ErrorKind;
use photic::arrow::error::ArrowError;
use pyo3::prelude::*;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// It can be made, sent and dropped without the interpreter.
#[derive(Clone, Debug)]
pub(crate) struct Error {
    kind: ErrorKind,
    pub(crate) message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }
}

impl From<photic::Error> for Error {
    fn from(error: photic::Error) -> Self {
        Self::new(error.kind(), error)
    }
}

impl From<photic_datafusion::Error> for Error {
    fn from(error: photic_datafusion::Error) -> Self {
        Self::new(error.kind(), error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::invalid(format!("cannot take the rows: {error}; check what produces them"))
    }
}

impl From<Error> for PyErr {
    fn from(Error { kind, message }: Error) -> Self {
        let class = match kind {
            ErrorKind::NotFound => "NotFoundError",
            ErrorKind::AlreadyExists => "AlreadyExistsError",
            ErrorKind::InvalidInput => "InvalidInputError",
            ErrorKind::Unsupported => "UnsupportedError",
            ErrorKind::PermissionDenied => "PermissionDeniedError",
            ErrorKind::Conflict => "ConflictError",
            ErrorKind::OutcomeUnknown => "OutcomeUnknownError",
            ErrorKind::Storage | ErrorKind::Corrupt => "StorageError",
            ErrorKind::OutOfResources => "OutOfResourcesError",
            _ => "PhoticError",
        };
        Python::attach(|py| {
            let made = py.import("photic.errors").and_then(|it| it.call_method1(class, (message,)));
            made.map_or_else(|cause| cause, Self::from_value)
        })
    }
}
