//! Numbers commits.

/// The number of a commit. The first is 0.
pub type Version = u64;
