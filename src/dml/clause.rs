//! The clauses of a MERGE. A DELETE or an UPDATE is one such clause, with no source.

use arrow::datatypes::Fields;
use photic_txlog::same_name;

use crate::{Error, Result};

/// The rows that a clause is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// A row of the table, and a row of the source that matches it.
    Matched,
    /// A row of the source that matches none of the table.
    NotMatched,
    /// A row of the table that matches none of the source.
    NotMatchedBySource,
}

/// What a clause does with its rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Adds a row with the assigned values.
    Insert,
    /// Gives the table's row the assigned values.
    Update,
    /// Deletes the table's row.
    Delete,
    /// Leaves it alone.
    Keep,
}

/// A clause, in some front end's expressions. A row takes the first clause that holds for it.
#[derive(Debug, Clone)]
pub struct Clause<E> {
    /// Its rows.
    pub when: When,
    /// What must be true of them too.
    pub condition: Option<E>,
    /// What it does.
    pub action: Action,
    /// The path of each column or struct field that it sets, and the value.
    pub assignments: Vec<(Vec<String>, E)>,
    /// Whether it sets each column to its namesake in the source, as `SET *` does.
    pub is_star: bool,
}

impl<E> Clause<E> {
    /// A clause that assigns nothing yet.
    pub fn new(when: When, condition: Option<E>, action: Action) -> Self {
        Self { when, condition, action, assignments: Vec::new(), is_star: false }
    }
}

pub(super) fn check<E>(clauses: &[Clause<E>]) -> Result<()> {
    if clauses.is_empty() {
        return Err(Error::invalid("the MERGE has no WHEN clause; add one".into()));
    }
    for (at, clause) in clauses.iter().enumerate() {
        if clause.condition.is_none() && clauses[at + 1..].iter().any(|it| it.when == clause.when) {
            let cause = "a WHEN clause with no condition hides a later one of its kind";
            return Err(Error::invalid(format!("{cause}; give it a condition, or put it last")));
        }
        let paths: Vec<_> = clause.assignments.iter().map(|(path, _)| path).collect();
        for (at, path) in paths.iter().enumerate() {
            let overlaps =
                |other: &&Vec<String>| path.iter().zip(*other).all(|(a, b)| same_name(a, b));
            if paths[..at].iter().any(overlaps) {
                let column = path.join(".");
                return Err(Error::invalid(format!("column `{column}` is set twice; drop one")));
            }
        }
    }
    Ok(())
}

/// The columns of `source` that `*` assigns. Unless the schemas are `merged`, it must have each of
/// the table's that is not `optional`, and its others are passed over.
pub(super) fn star(
    table: &Fields,
    source: &Fields,
    optional: &[String],
    merged: bool,
) -> Result<Vec<usize>> {
    let has = |fields: &Fields, name: &str| fields.iter().any(|it| same_name(it.name(), name));
    let mut needed = table.iter().map(|field| field.name()).filter(|it| !optional.contains(it));
    if let Some(name) = needed.find(|name| !merged && !has(source, name)) {
        let remedy = "add it, list the columns to set, or ask for schema evolution";
        return Err(Error::invalid(format!("`*` needs a column `{name}` in the source; {remedy}")));
    }
    Ok((0..source.len()).filter(|&at| merged || has(table, source[at].name())).collect())
}
