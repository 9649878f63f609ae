//! What can go wrong in a command, and the exit status for each.

use std::any::Any;
use std::io;
use std::process::ExitCode;

use photic::ErrorKind;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Messages read "cause; remedy".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Statement(#[from] photic_datafusion::Error),

    #[error(transparent)]
    Table(#[from] photic::Error),

    #[error("{0}")]
    Usage(String),

    #[error("cannot read {name}: {cause}; check the path and the contents")]
    Input { name: String, cause: Box<dyn std::error::Error + Send + Sync> },

    #[error(
        "{0} was only in memory, and is gone; CREATE it in a --warehouse, or give a table a LOCATION"
    )]
    Unsaved(String),

    #[error("cannot write {name}: {cause}; check the path and the free space")]
    Output { name: String, cause: io::Error },

    #[error("cannot print the rows: {0}; choose another --format, or cast the column")]
    Format(#[from] photic::arrow::error::ArrowError),

    #[error("{0}")]
    Unprintable(String),

    #[error("cannot start threads: {0}; lower --threads")]
    Threads(Box<dyn std::error::Error + Send + Sync>),

    #[error("{0}; this is a bug in Photic, and RUST_BACKTRACE=1 shows where")]
    Bug(String),
}

impl Error {
    pub(crate) fn bug(panic: &dyn Any) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Self::Bug(text.or(panic.downcast_ref().copied()).unwrap_or("an invariant broke").to_owned())
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        match self {
            Self::Usage(_) => ExitCode::from(2),
            Self::Table(error) if error.kind() == ErrorKind::Conflict => ExitCode::from(3),
            Self::Statement(error) if error.kind() == ErrorKind::Conflict => ExitCode::from(3),
            _ => ExitCode::FAILURE,
        }
    }

    pub(crate) fn is_name_taken(&self) -> bool {
        matches!(self, Self::Table(error) if error.kind() == ErrorKind::AlreadyExists)
    }

    pub(crate) fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Output { cause, .. } if cause.kind() == io::ErrorKind::BrokenPipe)
    }
}
