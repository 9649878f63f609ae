//! The state of one plan's decorrelation.

use datafusion::common::TableReference;

#[derive(Default)]
pub(super) struct Decorrelator {
    aliases: usize,
}

impl Decorrelator {
    /// One that no other relation has.
    pub(super) fn qualifier(&mut self) -> TableReference {
        self.aliases += 1;
        TableReference::bare(format!("subquery #{}", self.aliases))
    }
}
