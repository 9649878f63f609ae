//! Changes a table, under optimistic concurrency control.
//!
//! A `transaction` gathers what it read (`conflicts`), what it will write (`changes`) and what the
//! table is to become (`draft`). Then the `committer` races for the next version.

mod alter;
mod annotate;
mod changes;
mod clone;
mod committer;
mod conflicts;
mod deletes;
mod draft;
mod drop_feature;
mod hudi;
mod identity;
mod operation;
mod put;
mod restore;
mod row_ids;
mod row_level;
mod transaction;
mod vectors;

pub use self::changes::NewFile;
pub use self::committer::Commit;
pub use self::drop_feature::NeedingFeature;
pub use self::operation::Operation;
pub use self::row_level::{RowReader, RowVisitor};
pub use self::transaction::Transaction;
