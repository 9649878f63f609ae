//! Makes a table of a folder that has no manifest: which files, and which columns.
//!
//! Nothing says what such a folder is meant to hold. Where a guess could drop or repeat rows, the
//! folder is refused, and the error names the file.

mod files;
mod partitions;
mod schema;
mod sink_log;

pub use self::files::parquet_files;
pub(crate) use self::partitions::is_stored;
pub use self::partitions::{FolderColumn, NULL_FOLDER, folder_columns};
pub(crate) use self::schema::merged_schema;
pub use self::sink_log::{SINK_LOG, is_hidden};
