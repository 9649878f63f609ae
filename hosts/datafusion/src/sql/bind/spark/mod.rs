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
