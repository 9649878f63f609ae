//! The running of one statement.

mod advice;
mod audit;
mod change_feed;
mod files;
mod opening;
mod query;
mod sources;
mod state;
mod table_functions;
pub(crate) mod time_travel;

pub(crate) use self::state::Execution;
