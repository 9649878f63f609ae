//! Checks the arguments of the special forms, and gives the types of their results.

mod coerce;
mod comparisons;
mod special_forms;

pub use coerce::common_type;
