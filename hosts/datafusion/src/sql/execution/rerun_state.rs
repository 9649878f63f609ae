//! Whether a statement that has lost a race would read all its input afresh if it ran again.

use photic::Table;

use crate::sql::tables::{DeltaTable, same_table};

/// What one attempt has shown of whether another would be right.
#[derive(Default)]
pub(super) struct Rerun {
    /// The table that it changes, if it is a statement that may be run again, and its name for that.
    pub(super) target: Option<(Table, Option<DeltaTable>)>,
    /// Whether it reads rows that may come only once, or that the session has copied from somewhere.
    pub(super) reads_unknown: bool,
    /// The tables that it reads under names which stay at their versions.
    pub(super) held: Vec<DeltaTable>,
    /// The tables from which the caller computed some of its input.
    pub(super) computed_from: Vec<Table>,
}

impl Rerun {
    pub(super) fn is_right(&self) -> bool {
        let Some((table, named)) = &self.target else { return false };
        let is_old_alias = |held: &DeltaTable| {
            held.location().url() == table.snapshot().location().url()
                && !named.as_ref().is_some_and(|it| it.is(held))
        };
        !self.reads_unknown
            && !self.held.iter().any(is_old_alias)
            && !self.computed_from.iter().any(|it| same_table(it, table))
    }
}
