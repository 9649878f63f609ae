//! Opens tables and bare Parquet, and gives their rows as plans.

mod address;
pub(crate) mod creation_marker;
mod dataset;
mod detail;
pub(crate) mod feed;
mod manifest;
mod open;
pub(crate) mod padding;
mod private_columns;
mod query;
mod splits;

pub(crate) use self::address::{AddressedRows, FILE, POSITION, Positions, columns_of, numbers};
pub use self::dataset::Dataset;
pub use self::detail::TableDetail;
pub(crate) use self::feed::CHANGE_TYPE;
pub use self::feed::FEED_COLUMNS;
pub(crate) use self::manifest::source_of;
pub use self::open::OpenOptions;
pub(crate) use self::padding::{map_strings, pad};
pub use self::private_columns::PRIVATE_PREFIX;
pub(crate) use self::private_columns::local_time_name;
pub use self::query::plan_over;
pub use self::splits::{read_split, splits};
