//! Why a plan could not be built or run.

use arrow::error::ArrowError;

const MIB: f64 = (1 << 20) as f64;

/// The result of building or running a plan.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a plan could not be built or run. Messages read "cause; remedy".
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An expression names a column that its input lacks.
    #[error("no column `{name}`; choose one of {}", available.join(", "))]
    NoSuchColumn {
        /// The name as it was given.
        name: String,
        /// The input's columns.
        available: Vec<String>,
    },

    /// The plan is wrong in itself, as when it adds a string to a date.
    #[error("{0}")]
    InvalidPlan(String),

    /// The plan is sound, but Photic cannot run it. A host falls back to its own operators.
    #[error("{0}")]
    Unsupported(String),

    /// An exact result does not fit its type.
    #[error("{operation} overflows {data_type}; cast the operands to a wider type")]
    Overflow {
        /// What was being computed, such as "addition" or "sum".
        operation: &'static str,
        /// The type of the result.
        data_type: arrow::datatypes::DataType,
    },

    /// A divisor was zero.
    #[error("division by zero; guard the divisor with NULLIF or CASE")]
    DivisionByZero,

    /// A row holds a value that the query cannot work with, as in a failed cast.
    #[error("{0}")]
    InvalidValue(String),

    /// Something that cannot be spilled does not fit the memory limit.
    #[error(
        "{what} needs {:.1} MiB of memory and the limit is {:.1} MiB; raise the limit",
        *needed as f64 / MIB, *limit as f64 / MIB
    )]
    #[non_exhaustive]
    OutOfMemory {
        /// What does not fit.
        what: &'static str,
        /// The least bytes that it takes.
        needed: usize,
        /// The limit, in bytes.
        limit: usize,
    },

    /// Rows that did not fit in memory could not be written to disk, or read back.
    #[error(
        "cannot spill to {}: {cause}; free some space there, choose another spill folder, or \
         raise the memory limit",
        folder.display()
    )]
    #[non_exhaustive]
    Spill {
        /// Where spill files go.
        folder: std::path::PathBuf,
        /// What the system said.
        #[source]
        cause: std::io::Error,
    },

    /// An Arrow kernel or constructor failed.
    #[error(transparent)]
    Arrow(#[from] ArrowError),

    /// A source or a caller's function failed.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),

    /// A worker panicked or broke an invariant.
    #[error("{0}; this is a bug in Photic or in a function or source given to it")]
    Internal(String),
}

impl Error {
    /// The error for `what`, which takes at least `needed` bytes.
    pub fn out_of_memory(what: &'static str, needed: usize, limit: usize) -> Self {
        Self::OutOfMemory { what, needed, limit }
    }

    /// The error for a spill file in `folder`.
    pub fn spill(folder: &std::path::Path, cause: std::io::Error) -> Self {
        Self::Spill { folder: folder.to_owned(), cause }
    }

    /// Wraps the failure of a source or a scalar function.
    pub fn external(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::External(cause.into())
    }
}
