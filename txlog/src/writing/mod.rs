//! Changes a table: transactions, and the checkpoints and cleanup that follow their commits.
//!
//! A `transaction` gathers what it read (`conflicts`), what it will write (`changes`) and what the
//! table is to become (`draft`). Then `commit` races for the next version.

mod alter;
pub(crate) mod anchor;
mod changes;
mod checkpoint;
mod checkpoint_rows;
mod cleanup;
mod column_names;
mod commit;
mod conflicts;
mod draft;
mod features;
mod iceberg;
mod json_arrays;
mod operation;
mod properties;
mod put;
mod restore;
mod rules;
mod schema_json;
mod transaction;
mod upload;
pub(crate) mod vacuum;
mod vectors;

pub use self::changes::NewFile;
pub(crate) use self::column_names::check_change_files;
pub use self::commit::Commit;
pub use self::operation::Operation;
pub(crate) use self::properties::has_change_feed;
pub use self::rules::RowRule;
pub use self::transaction::Transaction;
pub use self::vacuum::{VacuumOptions, VacuumedFile};
