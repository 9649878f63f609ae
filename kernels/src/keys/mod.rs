//! Hashing and matching the keys of joins and groups, a column at a time.
//!
//! Equal values hash alike whatever their width, the two zeros are one key, and so are all NaNs.

mod equal;
mod hash;
mod order;
mod seekers;

pub use equal::{KeyColumn, rows_equal};
pub use hash::hash_keys;
pub use order::order_prefixes;
pub use seekers::{BUCKET_SLOTS, Seekers, Stop};
