//! What Photic's scan and its log's checkpoints both need of Parquet, beneath the `parquet` crate.
//!
//! Most of it is the [`check`]s that keep a damaged file from ending the process.

pub mod check;
mod column_order;
mod fields;
mod string_bounds;
pub mod thrift;

pub use column_order::declare_type_order;
pub use fields::same_name;
pub use string_bounds::string_after_prefix;
