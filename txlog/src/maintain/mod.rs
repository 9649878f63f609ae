//! Maintenance of a table's folder: writing checkpoints, log cleanup and VACUUM.

mod checkpoint;
mod checkpoint_file;
mod checkpoint_rows;
mod cleanup;
mod compaction;
mod json_arrays;
mod reuse;
mod upload;
mod vacuum;

pub(crate) use self::checkpoint::maintain;
pub(crate) use self::vacuum::any_expired;
pub use self::vacuum::{VacuumOptions, VacuumedFile, is_hidden};
