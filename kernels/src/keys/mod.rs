//! Hashing and matching the keys of joins and groups, a column at a time.
//!
//! Equal values hash alike whatever their width, the two zeros are one key, and so are all NaNs.

mod equal;
mod hash;

pub use equal::{KeyColumn, find_differences};
pub use hash::hash_keys;
