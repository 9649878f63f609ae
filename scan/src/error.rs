//! Why files could not be scanned.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use parquet::errors::ParquetError;
use photic_kernels::decode::Malformed;
use photic_parquet::check::Refusal;

/// The result of opening or scanning files.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why files could not be scanned. Messages read "cause; remedy".
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// The table's [`Manifest`](crate::Manifest) has failed.
    #[error(transparent)]
    Manifest(Cause),

    /// A location holds nothing to scan.
    #[error("no Parquet files at {location}; check the path")]
    NoFiles { location: String },

    /// A folder's files belong to a Delta table, whose log alone says which of them count.
    #[error("{location} holds a Delta table, {table}; open that as a table")]
    HoldsTable { location: String, table: String },

    /// A file keeps its folder from being read, or converted, as one table.
    #[error("{file} {cause}; {remedy}")]
    UnfitFile { file: String, cause: String, remedy: &'static str },

    /// Storage failed, or no longer has the file.
    #[error(
        "cannot read {file}: {cause}; check that it is readable, and that VACUUM has not taken it"
    )]
    Storage { file: String, cause: Cause },

    /// The file is not what it was when its footer was read.
    #[error("{file} has changed since it was opened; open the table again")]
    Changed { file: String },

    /// The file breaks the Parquet format.
    #[error("{file} is damaged or is not Parquet: {cause}; restore it from a backup")]
    Corrupt { file: String, cause: Cause },

    /// The file may be sound, but is beyond what Photic will allocate or recurse for.
    #[error(
        "{file} has {what}, which is past Photic's limit; check that it is sound, and rewrite it"
    )]
    PastLimit { file: String, what: &'static str },

    /// A file's column cannot be read as the table's type without changing its values.
    #[error("column `{column}` of {file} is {found}, not {wanted}; rewrite the file")]
    WrongType { file: String, column: String, found: Box<DataType>, wanted: Box<DataType> },

    /// A value of a file has no equal in the table's type.
    #[error("cannot read {file} exactly: {cause}; rewrite the file")]
    Inexact { file: String, cause: String },

    /// A file has NULL in a column that the table declares NOT NULL, or lacks that column.
    #[error(
        "column `{column}` is NOT NULL, but is NULL in {file}; drop the constraint or rewrite the \
         file"
    )]
    UnexpectedNull { file: String, column: String },
}

impl From<Error> for photic_kernels::Error {
    fn from(error: Error) -> Self {
        Self::external(error)
    }
}

/// An [`Error`] that is yet to be told which file it is about.
#[derive(Debug)]
pub(crate) enum Fault {
    Storage(Cause),
    Changed,
    Corrupt(Cause),
    PastLimit(&'static str),
    Inexact(String),
    /// A page that our decoders do not know. The Arrow reader may.
    UnknownEncoding,
}

impl Fault {
    pub(crate) fn corrupt(cause: impl Into<Cause>) -> Self {
        Self::Corrupt(cause.into())
    }

    /// A conversion of sound values has failed.
    pub(crate) fn inexact(error: ArrowError) -> Self {
        match error {
            ArrowError::CastError(cause) => Self::Inexact(cause),
            other => other.into(),
        }
    }

    pub(crate) fn in_column(self, column: &str) -> Self {
        match self {
            Self::Corrupt(cause) => Self::corrupt(format!("in column `{column}`, {cause}")),
            Self::Inexact(cause) => Self::Inexact(format!("in column `{column}`, {cause}")),
            other => other,
        }
    }

    pub(crate) fn in_file(self, file: &str) -> Error {
        let file = file.to_owned();
        match self {
            Self::Storage(cause) => Error::Storage { file, cause },
            Self::Changed => Error::Changed { file },
            Self::Corrupt(cause) => Error::Corrupt { file, cause },
            Self::PastLimit(what) => Error::PastLimit { file, what },
            Self::Inexact(cause) => Error::Inexact { file, cause },
            Self::UnknownEncoding => Error::Corrupt { file, cause: "unknown encoding".into() },
        }
    }
}

macro_rules! faults {
    ($variant:ident: $($cause:ty),*) => {$(
        impl From<$cause> for Fault {
            fn from(cause: $cause) -> Self {
                Self::$variant(cause.into())
            }
        }
    )*};
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Damaged(cause) => Self::corrupt(cause),
            Refusal::PastLimit(what) => Self::PastLimit(what),
        }
    }
}

faults!(Storage: std::io::Error, object_store::Error, tokio::task::JoinError);
faults!(Corrupt: Malformed, ParquetError, ArrowError, photic_kernels::Error);

/// Runs a call into the `parquet` crate, which asserts things that a damaged file can break.
pub(crate) fn guarded<T>(call: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    // An assertion's text speaks of the decoder's variables, not of the file.
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(Fault::corrupt("its sizes and counts contradict each other")))
}
