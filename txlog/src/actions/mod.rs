//! The records of a log, as JSON lines in a commit and as Arrow columns in memory.

mod columns;
mod commit_file;
mod deletion_vector;
mod json;
mod records;

pub(crate) use self::columns::{
    ADD_SCHEMA, BATCH_ROWS, Columns, REMOVE_SCHEMA, SMALL_ADD_MEMBERS, conform, join,
};
pub(crate) use self::commit_file::{CONCURRENT_READS, CommitFile, commit_info};
pub(crate) use self::deletion_vector::{DeletionVector, VectorFile};
pub(crate) use self::json::{Json, span};
pub(crate) use self::records::{
    Action, Add, DomainMetadata, FileAction, Format, Remove, Sidecar, TableAction, TextMap, Txn,
};
pub use self::records::{Metadata, Protocol};
