//! Rules out rows without reading them.
//!
//! A [`Zone`] is a zone map: what is known of one column in some rows: a file, a row group or a page. A
//! [`Condition`] is what the zones must allow for any of those rows to pass the filter. Every doubt
//! means "keep", so pruning changes speed and never rows.

mod bloom;
mod condition;
mod files;
mod zone;

pub(crate) use self::bloom::Bloom;
pub(crate) use self::condition::Condition;
pub use self::files::files_that_may_match;
pub(crate) use self::files::{FileZones, matching_files, matching_partitions};
pub(crate) use self::zone::Zone;
