//! Chains of build rows.
//!
//! The rows of one key form a chain. A *link* is a build row, and a bit that says whether
//! `next[row]` holds another link, so a key without duplicates costs no second cache miss.

/// The bit of a link that says that the chain goes on.
pub(super) const MORE: u32 = 1 << 31;

/// Stands where there is no link.
pub(super) const NO_LINK: u32 = u32::MAX;
