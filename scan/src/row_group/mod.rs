//! From a file's row groups to the bytes that are worth decoding.

mod bloom_filters;
mod fetch;
mod page_index;

pub(crate) use self::fetch::{Fetched, RowGroup};
