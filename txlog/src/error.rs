//! What can go wrong with a log.

use crate::Version;

/// The result of an operation on a log.
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a table could not be read or changed. Messages read "cause; remedy".
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// The text is not a path or URL that can hold a table.
    #[error(transparent)]
    InvalidLocation(#[from] photic_store::InvalidLocation),

    /// The location has no commit and no checkpoint.
    #[error("{location} is not a Delta table: it has no commits in _delta_log; check the path")]
    #[non_exhaustive]
    NotATable { location: String },

    /// A table was to be created where one exists.
    #[error("a table already exists at {location}; append to it, or choose another location")]
    TableExists { location: String },

    /// The requested version has not been written.
    #[error("{location} has no version {wanted}; read version {latest} or earlier")]
    #[non_exhaustive]
    NoSuchVersion { location: String, wanted: Version, latest: Version },

    /// Log cleanup has removed the requested history.
    #[error("version {wanted} of {location} has expired from the log; read {oldest} or later")]
    #[non_exhaustive]
    Expired { location: String, wanted: Version, oldest: Version },

    /// The requested time is before the oldest commit in the log.
    #[error("{location} has no version as old as {wanted}; read it as of {earliest} or later")]
    #[non_exhaustive]
    TooEarly { location: String, wanted: String, earliest: String },

    /// The change feed cannot tell what a version changed.
    #[error("cannot read the changes of version {version} of {location}: {reason}")]
    #[non_exhaustive]
    NoChanges { location: String, version: Version, reason: String },

    /// A stream cannot go on without losing or misreading rows.
    #[error("cannot stream {location}: {reason}")]
    #[non_exhaustive]
    StreamStopped { location: String, reason: String },

    /// The log has a gap, so no later version is known.
    #[error("commit {version} is missing from the log of {location}; restore it from a backup")]
    #[non_exhaustive]
    MissingCommit { location: String, version: Version },

    /// A commit or checkpoint breaks the protocol.
    #[error("the log is damaged: {place}: {cause}; restore it, or read an earlier version")]
    #[non_exhaustive]
    Corrupt { place: String, cause: Cause },

    /// A version is not as its writer recorded it.
    #[error(
        "version {version} of {location} has {found}, but its checksum says {stated}, so a file of \
         its log has been lost, cut short or edited; delete any .compacted.json in _delta_log, and if \
         that does not help, restore the log or read an earlier version, or else accept the table as \
         it is by deleting the .crc files there"
    )]
    #[non_exhaustive]
    ChecksumMismatch { location: String, version: Version, found: String, stated: String },

    /// Only the table's catalog knows its newest commits.
    #[error(
        "{location} is catalog-managed, so it cannot be used by path; use its name in its catalog"
    )]
    #[non_exhaustive]
    CatalogManaged { location: String },

    /// Going on could return wrong rows or break the table's rules, so we refuse.
    #[error("{location} needs {needs}, which Photic lacks; use an engine that supports it")]
    #[non_exhaustive]
    Unsupported { location: String, needs: String },

    /// The log names a data file outside the table's folder.
    #[error(
        "the log of {location} names {file}, which is outside the table; \
         allow external files if you trust the log"
    )]
    #[non_exhaustive]
    ExternalFile { location: String, file: String },

    /// The columns given for a new table cannot be a Delta schema.
    #[error("cannot create the table: {reason}")]
    #[non_exhaustive]
    InvalidSchema { reason: String },

    /// The table's rules forbid the change, or it would leave the table inconsistent.
    #[error("cannot change {location}: {reason}")]
    #[non_exhaustive]
    InvalidChange { location: String, reason: String },

    /// Racing writers could overwrite each other's commits.
    #[error(
        "the store of {location} has no put-if-absent, so a commit could be lost; \
         write to a store that has"
    )]
    #[non_exhaustive]
    UnsafeStore { location: String },

    /// Another writer won, and this transaction changed nothing.
    #[error("version {version} of {location} {change} during this write; rerun it")]
    #[non_exhaustive]
    Conflict { location: String, version: Version, change: &'static str },

    /// The write may have landed, so a blind retry could apply it twice.
    #[error(
        "storage did not confirm {file}: {cause}; \
         look for transaction {id} in that file before retrying"
    )]
    #[non_exhaustive]
    OutcomeUnknown { file: String, id: String, cause: Cause },

    /// The store failed.
    #[error("cannot {verb} {file}: {cause}")]
    #[non_exhaustive]
    Storage { verb: &'static str, file: String, cause: Box<object_store::Error> },
}

impl Error {
    pub(crate) fn corrupt(place: impl ToString, cause: impl Into<Cause>) -> Self {
        Self::Corrupt { place: place.to_string(), cause: cause.into() }
    }
}
