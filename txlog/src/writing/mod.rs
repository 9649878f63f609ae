//! Changes a table: transactions, and the checkpoints and cleanup that follow their commits.
//!
//! A `transaction` gathers what it read (`conflicts`), what it will write (`changes`) and what the
//! table is to become (`definition`). Then `commit` races for the next version.

mod anchor;
mod changes;
mod checkpoint;
mod checkpoint_rows;
mod cleanup;
mod columns;
mod commit;
mod conflicts;
mod definition;
mod features;
mod json_arrays;
mod operation;
mod properties;
mod put;
mod rules;
mod transaction;
mod upload;

pub use self::changes::NewFile;
pub use self::commit::Commit;
pub use self::operation::Operation;
pub use self::rules::RowRule;
pub use self::transaction::Transaction;
