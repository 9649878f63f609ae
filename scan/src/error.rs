//! Why files could not be scanned.

/// The result of opening or scanning files.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why files could not be scanned. Messages read "cause; remedy".
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The table's log could not be read.
    #[error(transparent)]
    Log(#[from] photic_txlog::Error),

    /// A location holds nothing to scan.
    #[error("no Parquet files at {location}; check the path")]
    NoFiles {
        /// Where we looked.
        location: String,
    },
}

impl From<Error> for photic_kernels::Error {
    fn from(error: Error) -> Self {
        Self::external(error)
    }
}
