//! Corrections for plans that DataFusion has bound itself, from SQL or from a `DataFrame`.
//!
//! Its binder has no hook for a whole query, only for each table ([`table_clauses`]). The rest is
//! done to the plan, by an analyzer rule on each side of DataFusion's type coercion ([`rules`]).

mod outer_types;
pub(crate) mod rules;
pub(crate) mod table_clauses;
mod using;
