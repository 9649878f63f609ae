//! Changes a table, under optimistic concurrency control.
//!
//! A `transaction` gathers what it read (`conflicts`), what it will write (`changes`) and what the
//! table is to become (`draft`). Then the `committer` races for the next version.

mod alter;
mod annotate;
mod changes;
mod committer;
mod conflicts;
mod draft;
mod identity;
mod operation;
mod put;
mod restore;
mod transaction;
mod vectors;

pub use self::changes::NewFile;
pub use self::committer::Commit;
pub use self::operation::Operation;
pub use self::transaction::Transaction;
