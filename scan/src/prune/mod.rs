//! Rules out rows without reading them.
//!
//! A [`Zone`] is what is known of one column in some rows: a file, a row group or a page. A
//! [`Condition`] is what the zones must allow for any of those rows to pass the filter. Every doubt
//! means "keep", so pruning changes speed and never rows.

mod bloom;
mod condition;
mod files;
mod pages;
mod zone;

pub(crate) use bloom::passes_bloom_filters;
pub(crate) use condition::Condition;
pub use files::files_that_may_match;
pub(crate) use files::{LogZones, matching_files, matching_partitions};
pub(crate) use pages::{matching_rows, page_locations, page_rows};
pub(crate) use zone::Zone;
