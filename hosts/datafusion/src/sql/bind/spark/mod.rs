//! What a query in Spark's SQL has that one in DataFusion's lacks.
//!
//! Names, subqueries and query blocks are bound alike in both. An expression is compiled by
//! `photic-sql`, and [`lower`] then makes the result into one of DataFusion's, with every cast in place.

pub(super) mod aggregates;
pub(super) mod borrowed;
pub(super) mod formula;
pub(super) mod generators;
pub(super) mod lower;
pub(super) mod naming;
pub(super) mod native;

/// The functions that the binder makes of others, which are therefore in no registry.
pub(in crate::sql) const COMPOSED: [&str; 27] = [
    "any_value",
    "collect_set",
    "count_if",
    "current_catalog",
    "current_database",
    "current_schema",
    "current_user",
    "explode",
    "explode_outer",
    "first",
    "grouping_id",
    "inline",
    "inline_outer",
    "json_tuple",
    "last",
    "listagg",
    "median",
    "monotonically_increasing_id",
    "percentile",
    "percentile_disc",
    "posexplode",
    "posexplode_outer",
    "session_user",
    "spark_partition_id",
    "stack",
    "std",
    "user",
];
