//! What a table asks of its readers and writers: table features, and the properties that use them.

pub(crate) mod column_names;
pub(crate) mod features;
pub(crate) mod hudi_compat;
pub(crate) mod iceberg_compat;
pub(crate) mod known_features;
pub(crate) mod properties;
pub(crate) mod reader_features;

pub(crate) use self::column_names::check_change_files;
pub(crate) use self::properties::{column_mapping, has_change_feed, is_on};
