//! Why a plan could not be built or run.

use arrow::error::ArrowError;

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
    /// Wraps the failure of a source or a scalar function.
    pub fn external(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::External(cause.into())
    }
}
