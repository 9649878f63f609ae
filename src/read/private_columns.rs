//! The columns that a change adds to a table's rows for its own use.

/// How the names of the columns that a change adds for itself begin.
pub const PRIVATE_PREFIX: &str = "__photic_";

/// The private column that has the local times of a partition column.
pub(crate) fn local_time_name(column: &str) -> String {
    format!("{PRIVATE_PREFIX}local_time_{column}")
}
