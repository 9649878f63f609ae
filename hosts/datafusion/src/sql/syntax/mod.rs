//! Parsing, and walks over syntax trees. Nothing here knows a table.

pub(crate) mod as_of;
pub(crate) mod build;
pub(crate) mod chains;
pub(crate) mod cte_size;
pub(crate) mod free_names;
pub(crate) mod given_names;
pub(crate) mod identifier_clause;
pub(crate) mod inlining;
pub(crate) mod literals;
pub(crate) mod markers;
pub(crate) mod mentions;
pub(crate) mod parser;
pub(crate) mod paths;
pub(crate) mod quoted_columns;
pub(crate) mod script;
pub(crate) mod shorthand;
pub(crate) mod spark_text;
pub(crate) mod types;
pub(crate) mod walk;
pub(crate) mod words;
