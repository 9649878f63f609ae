//! The running of one statement.

mod advice;
mod audit;
mod change_feed;
mod files;
mod opening;
mod query;
mod rerun_state;
mod reruns;
mod sources;
mod state;
mod table_functions;
pub(crate) mod time_travel;

pub(super) use self::reruns::Losses;
pub(crate) use self::state::Execution;
