//! Photic's errors, as ADBC's. A client chooses its class of exception by the status.

use std::error::Error as StdError;
use std::ffi::c_char;

use adbc_core::error::{Error, Status};
use photic::ErrorKind;
use photic::arrow::error::ArrowError;
use photic::kernels::Error::{DivisionByZero, InvalidValue, Overflow};
use photic_datafusion::datafusion::common::DataFusionError;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

/// ADBC's error, which the other kinds can be turned into.
#[derive(Debug)]
pub(crate) struct Failure(pub(crate) Error);

pub(crate) fn failure(status: Status, message: impl ToString) -> Failure {
    // The interface's messages end at a NUL.
    Failure(Error::with_message_and_status(message.to_string().replace('\0', r"\0"), status))
}

pub(crate) fn invalid(message: impl ToString) -> Failure {
    failure(Status::InvalidArguments, message)
}

pub(crate) fn lacking(what: &str) -> Failure {
    failure(Status::NotImplemented, format!("Photic has no {what}"))
}

impl Failure {
    pub(crate) fn at(self, place: &str) -> Self {
        Self(Error { message: format!("{place}: {}", self.0.message), ..self.0 })
    }

    fn of(kind: ErrorKind, error: &(dyn StdError + 'static)) -> Self {
        let message = error.to_string();
        let (status, sqlstate) = match kind {
            ErrorKind::InvalidInput | ErrorKind::Other if is_bad_value(error) => {
                (Status::InvalidData, b"22000")
            }
            // These two have no kind or type of their own.
            ErrorKind::InvalidInput if breaks_constraint(&message) => (Status::Integrity, b"23000"),
            ErrorKind::InvalidInput if is_missing_table(&message) => (Status::NotFound, b"42S02"),
            ErrorKind::InvalidInput => (Status::InvalidArguments, b"42000"),
            ErrorKind::NotFound => (Status::NotFound, b"42S02"),
            ErrorKind::AlreadyExists => (Status::AlreadyExists, b"42S01"),
            ErrorKind::Unsupported => (Status::NotImplemented, b"0A000"),
            ErrorKind::PermissionDenied => (Status::Unauthorized, b"42501"),
            ErrorKind::Corrupt => (Status::InvalidData, b"XX001"),
            // Only the SQLSTATE tells a client that the first may be run again, and the second may not.
            ErrorKind::Conflict => (Status::IO, b"40001"),
            ErrorKind::OutcomeUnknown => (Status::IO, b"40003"),
            ErrorKind::Storage => (Status::IO, b"58030"),
            ErrorKind::OutOfResources => (Status::Unknown, b"53000"),
            _ => (Status::Unknown, b"HY000"),
        };
        Self(Error { sqlstate: sqlstate.map(|it| it as c_char), ..failure(status, message).0 })
    }
}

fn is_bad_value(error: &(dyn StdError + 'static)) -> bool {
    use ArrowError::{ArithmeticOverflow, CastError, DivideByZero};
    std::iter::successors(Some(error), |&cause| cause.source()).any(|cause| {
        let wrapped = || cause.downcast_ref::<photic::Error>()?.downcast_ref();
        matches!(
            cause.downcast_ref().or_else(wrapped),
            Some(DivisionByZero | InvalidValue(_) | Overflow { .. })
        ) || matches!(
            cause.downcast_ref(),
            Some(ArithmeticOverflow(_) | CastError(_) | DivideByZero)
        )
    })
}

fn breaks_constraint(message: &str) -> bool {
    message.contains("is NOT NULL, but")
        || message.ends_with("correct the row, or do without the rule")
}

fn is_missing_table(message: &str) -> bool {
    message.starts_with("table '") && message.contains("' not found")
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<photic::Error> for Failure {
    fn from(error: photic::Error) -> Self {
        Self::of(error.kind(), &error)
    }
}

impl From<photic_datafusion::Error> for Failure {
    fn from(error: photic_datafusion::Error) -> Self {
        Self::of(error.kind(), &error)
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
