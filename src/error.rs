//! One error for the whole library, sorted into the few kinds that a caller acts on.

use std::fmt;

use arrow::error::ArrowError;
use parquet::errors::ParquetError;
use photic_store::InvalidLocation;
use photic_store::runtime::NoRuntime;

/// The result of an operation on a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What a caller can do about an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such table, version or file.
    NotFound,
    /// A table was to be created where one exists.
    AlreadyExists,
    /// The location, options, plan or rows that the caller gave are wrong.
    InvalidInput,
    /// The table or the plan needs something that Photic lacks or was told not to do.
    Unsupported,
    /// The log or a data file is damaged.
    Corrupt,
    /// Another writer won. Nothing was changed, and the write can be run again.
    Conflict,
    /// The write may have landed. Retry it only with a batch id.
    OutcomeUnknown,
    /// A catalog refused the user. Nothing was changed.
    PermissionDenied,
    /// The store or the catalog failed. Nothing was changed.
    Storage,
    /// The memory limit is too low, or rows could not be spilled to disk. Nothing was changed.
    OutOfResources,
    /// A bug, or the failure of a stream, source or function that the caller gave.
    Other,
}

/// Why a table could not be read or changed. Messages read "cause; remedy".
pub struct Error {
    kind: ErrorKind,
    cause: Cause,
}

impl Error {
    /// What a caller can do about this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The original error, if it is an `E`, such as the one that an input stream gave.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.cause.downcast_ref()
    }

    /// An error of this kind, for a host or a catalog that fails as Photic does.
    pub fn new(kind: ErrorKind, cause: impl Into<Cause>) -> Self {
        Self { kind, cause: cause.into() }
    }

    pub(crate) fn invalid(message: String) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// Wraps any error, keeping the kind of one that is ours.
    pub(crate) fn wrap(cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        Self { kind: kind_of(cause.as_ref()), cause }
    }
}

fn kind_of(error: &(dyn std::error::Error + 'static)) -> ErrorKind {
    use photic_operators::Error as Query;
    if let Some(error) = error.downcast_ref::<Error>() {
        error.kind
    } else if let Some(error) = error.downcast_ref() {
        kind_of_log(error)
    } else if let Some(error) = error.downcast_ref() {
        kind_of_scan(error)
    } else if error.is::<InvalidLocation>() {
        ErrorKind::InvalidInput
    } else if let Some(error) = error.downcast_ref::<Query>() {
        match error {
            Query::External(cause) => kind_of(cause.as_ref()),
            Query::Unsupported(_) => ErrorKind::Unsupported,
            Query::OutOfMemory { .. } | Query::Spill { .. } => ErrorKind::OutOfResources,
            Query::Arrow(_) | Query::Internal(_) => ErrorKind::Other,
            _ => ErrorKind::InvalidInput,
        }
    } else {
        error.source().map_or(ErrorKind::Other, kind_of)
    }
}

fn kind_of_log(error: &photic_txlog::Error) -> ErrorKind {
    use photic_txlog::Error::*;
    match error {
        NotATable { .. } | NoSuchVersion { .. } | Expired { .. } | TooEarly { .. } => {
            ErrorKind::NotFound
        }
        TableExists { .. } => ErrorKind::AlreadyExists,
        photic_txlog::Error::InvalidLocation(_)
        | InvalidSchema { .. }
        | InvalidChange { .. }
        | NoChanges { .. }
        | StreamStopped { .. } => ErrorKind::InvalidInput,
        Unsupported { .. } | ExternalFile { .. } | UnsafeStore { .. } | CatalogManaged { .. } => {
            ErrorKind::Unsupported
        }
        MissingCommit { .. } | Corrupt { .. } | ChecksumMismatch { .. } => ErrorKind::Corrupt,
        Conflict { .. } => ErrorKind::Conflict,
        OutcomeUnknown { .. } => ErrorKind::OutcomeUnknown,
        Storage { .. } => ErrorKind::Storage,
        _ => ErrorKind::Other,
    }
}

fn kind_of_scan(error: &photic_scan::Error) -> ErrorKind {
    use photic_scan::Error::*;
    match error {
        Manifest(cause) => kind_of(cause.as_ref()),
        NoFiles { .. } => ErrorKind::NotFound,
        HoldsTable { .. } | UnfitFile { .. } | Inexact { .. } => ErrorKind::InvalidInput,
        PastLimit { .. } => ErrorKind::Unsupported,
        Storage { .. } | Changed { .. } => ErrorKind::Storage,
        Corrupt { .. } | WrongType { .. } | UnexpectedNull { .. } => ErrorKind::Corrupt,
        _ => ErrorKind::Other,
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

/// The message, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.cause)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

macro_rules! wraps {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::wrap(cause)
            }
        }
    )*};
}

wraps! {
    photic_txlog::Error,
    photic_operators::Error,
    ArrowError,
    photic_scan::Error,
    InvalidLocation,
    NoRuntime,
    ParquetError
}
