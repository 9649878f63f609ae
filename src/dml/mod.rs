//! The statements that change rows: appends and overwrites (`insert`), and DELETE, UPDATE and MERGE
//! (`edit`).

mod change;
mod clause;
mod edit;
mod insert;
mod merge;
mod new_rows;
mod planner;
mod reader;
mod staged;
mod statement;
mod table;

pub use self::change::columns_of_write;
pub use self::clause::{Action, Clause, When};
pub use self::edit::{Edit, with_types_first};
pub use self::merge::Merge;
pub use self::planner::{DmlInput, DmlPlan, PlannedDml, Term};
pub use self::staged::StagedWrite;
pub use self::statement::Statement;
