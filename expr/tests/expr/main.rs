//! Expressions against the row executor, and against answers worked out from the SQL standard.

mod allocation;
mod expressions;
mod faults;
mod functions;
mod harness;
mod manual;
mod trees;
mod typing;
