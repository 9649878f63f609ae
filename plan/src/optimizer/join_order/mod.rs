//! Join ordering: chooses the order of joins, and the side that each one builds.
//!
//! Adjacent joins are taken apart into a [`Region`]: the *leaves* that they join, and the
//! conditions between those. A join graph over the region estimates the [`cardinality`] of any set
//! of leaves, and [`enumeration`] finds the cheapest tree.
//!
//! Inner joins combine in any order. The right input of a left, semi, anti or mark join is an
//! *attached* leaf: it joins alone, as the right input, to any set that has the columns it tests.

mod cardinality;
mod enumeration;
mod region;

pub(super) use enumeration::order_joins;
pub(super) use region::{Leaf, Region};
