//! Photic inside any DataFusion session: the planner, the translation of plans, and the table
//! provider.
//!
//! A logical plan goes through [`rewrite`], is cut into Photic's fragments and the host's operators
//! by [`translate`], and runs as a tree with an [`exec::PhoticExec`] for each fragment.

mod distinct_rows;
pub(crate) mod error;
pub(crate) mod exec;
mod explain;
mod fragment;
mod grouping_sets;
pub(crate) mod hidden;
mod host_input;
pub(crate) mod host_sql;
pub(crate) mod memory;
pub(crate) mod overrides;
pub(crate) mod planner;
mod provider;
pub(crate) mod registry_aggregate;
pub(crate) mod registry_function;
pub(crate) mod rewrite;
mod shared;
pub(crate) mod table;
pub(crate) mod translate;
