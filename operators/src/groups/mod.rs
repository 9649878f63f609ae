//! Numbers distinct keys, by the cheapest means that the data allows.
//!
//! While one integer key only ascends, no table is needed ([`ascending`]). After that the hash
//! table ([`table`]) decides what the groups are, and two fast paths spare most rows the trip there:
//! a row in a run of equal keys takes the group of the row before it ([`runs`]), and a row whose
//! keys make a small code finds its group cached under that code ([`perfect_hash`],
//! [`sparse_cache`]).

mod ascending;
mod grouper;
mod perfect_hash;
mod runs;
mod sparse_cache;
mod table;

pub(crate) use grouper::{Grouper, group_hashes};
