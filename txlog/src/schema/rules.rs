//! What a table demands of each new row. This crate sees no rows, so it only spells the rules out.

use std::fmt;
use std::iter::from_fn;

use photic_parquet::same_name;
use serde_json::Value;

use super::schema_json::SchemaJson;
use super::{identity, lengths};
use crate::Metadata;

pub(crate) const CONSTRAINT_PREFIX: &str = "delta.constraints.";
pub(crate) const DEFAULT: &str = "CURRENT_DEFAULT";
pub(crate) const GENERATION: &str = "delta.generationExpression";

/// A rule that every new row must obey.
///
/// A column is given by its path of names, outermost first. Expressions are in Spark's SQL.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum RowRule {
    /// The expression must be true, not false or NULL.
    #[non_exhaustive]
    Invariant { column: Vec<String>, expression: String },
    /// A CHECK constraint: the expression must be true, not false or NULL.
    #[non_exhaustive]
    Check { name: String, expression: String },
    /// The column must equal the expression.
    #[non_exhaustive]
    Generated { column: Vec<String>, expression: String },
    /// A row that comes without the column takes the expression's value.
    #[non_exhaustive]
    Default { column: Vec<String>, expression: String },
    /// The column takes fresh numbers, unless rows may bring their own and do.
    #[non_exhaustive]
    Identity { column: Vec<String>, allows_explicit_values: bool },
    /// Strings must fit a type such as `varchar(8)` or `array<char(2)>`.
    #[non_exhaustive]
    Length { column: Vec<String>, declared_type: String },
}

impl RowRule {
    /// The table feature that the rule belongs to. Lengths are older than features.
    pub fn feature(&self) -> Option<&'static str> {
        match self {
            Self::Invariant { .. } => Some("invariants"),
            Self::Check { .. } => Some("checkConstraints"),
            Self::Generated { .. } => Some("generatedColumns"),
            Self::Default { .. } => Some("allowColumnDefaults"),
            Self::Identity { .. } => Some("identityColumns"),
            Self::Length { .. } => None,
        }
    }

    /// The path of the column that has the rule. A CHECK constraint is the table's.
    pub fn column(&self) -> Option<&[String]> {
        match self {
            Self::Check { .. } => None,
            Self::Invariant { column, .. }
            | Self::Generated { column, .. }
            | Self::Default { column, .. }
            | Self::Identity { column, .. }
            | Self::Length { column, .. } => Some(column),
        }
    }

    /// The rule's expression, if that seems to read the value at `path`, a part of it, or a struct
    /// that holds it. This errs towards yes.
    pub fn expression_naming(&self, path: &[String]) -> Option<&str> {
        let (Self::Invariant { expression, .. }
        | Self::Check { expression, .. }
        | Self::Generated { expression, .. }) = self
        else {
            return None;
        };
        let words = words(expression);
        // A name may also follow a number's point, or a table's name.
        let references = words.split_inclusive(|(_, next)| *next != Some('.'));
        let mut references = references.flat_map(|all| (0..all.len()).map(move |at| &all[at..]));
        let overlaps = |names: &[(String, Option<char>)]| {
            names.last().is_some_and(|(_, next)| *next != Some('('))
                && names.iter().zip(path).all(|((name, _), own)| same_name(name, own))
        };
        references.any(overlaps).then_some(expression)
    }
}

impl fmt::Display for RowRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Check { name, expression } => write!(f, "constraint `{name}` ({expression})"),
            Self::Invariant { column, expression } => {
                write!(f, "the invariant of `{}` ({expression})", column.join("."))
            }
            Self::Generated { column, expression } => {
                write!(f, "generated column `{}` ({expression})", column.join("."))
            }
            Self::Default { column, expression } => {
                write!(f, "the default of `{}` ({expression})", column.join("."))
            }
            Self::Identity { column, .. } => write!(f, "identity column `{}`", column.join(".")),
            Self::Length { column, declared_type } => {
                write!(f, "a check that column `{}` fits {declared_type}", column.join("."))
            }
        }
    }
}

pub(crate) fn of(metadata: &Metadata, columns: &SchemaJson) -> Vec<RowRule> {
    let checks = metadata.configuration.iter().filter_map(|(key, expression)| {
        let (prefix, name) = key.split_at_checked(CONSTRAINT_PREFIX.len())?;
        let check = || RowRule::Check { name: name.to_owned(), expression: expression.clone() };
        prefix.eq_ignore_ascii_case(CONSTRAINT_PREFIX).then(check)
    });
    let columns = columns.all().into_iter();
    checks.chain(columns.flat_map(|(path, field)| of_column(&path, field))).collect()
}

/// Whether `expression` has `name` as a word, outside its strings and other than as a function.
/// That is all that can be told without parsing it, and errs towards yes.
pub(crate) fn names(expression: &str, name: &str) -> bool {
    has_word(expression, |word, is_call| !is_call && same_name(word, name))
}

pub(crate) fn reads_clock(expression: &str) -> bool {
    // With an argument, `unix_timestamp` reads that.
    let is_bare =
        expression.to_lowercase().replace(char::is_whitespace, "").contains("unix_timestamp()");
    has_word(expression, |word, is_call| {
        is_call && ["now", "curdate", "localtimestamp"].iter().any(|it| same_name(word, it))
            || is_bare && same_name(word, "unix_timestamp")
            || ["current_date", "current_timestamp"].iter().any(|it| same_name(word, it))
    })
}

/// `is_it` is told whether a bracket follows the word.
fn has_word(expression: &str, is_it: impl Fn(&str, bool) -> bool) -> bool {
    words(expression).iter().any(|(word, next)| is_it(word, *next == Some('(')))
}

/// The words outside strings, each with the character that follows it. Those of `v:a.b` after the
/// colon are a variant's keys, and are left out.
fn words(expression: &str) -> Vec<(String, Option<char>)> {
    let mut words = Vec::new();
    let is_part = |c: &char| c.is_alphanumeric() || *c == '_';
    let mut rest = expression.chars().peekable();
    let mut is_key = false;
    while let Some(first) = rest.next() {
        let mut word = String::new();
        match first {
            '\'' | '"' => {
                while let Some(next) = rest.next().filter(|&next| next != first) {
                    rest.next_if(|_| next == '\\');
                }
            }
            '`' => {
                while let Some(next) = rest.next().filter(|&c| c != '`' || rest.peek() == Some(&c))
                {
                    word.push(next);
                    rest.next_if(|_| next == '`');
                }
            }
            _ if is_part(&first) => {
                word.extend([first].into_iter().chain(from_fn(|| rest.next_if(is_part))));
            }
            _ => {}
        }
        while rest.next_if(|c| c.is_whitespace()).is_some() {}
        let next = rest.peek().copied();
        if !word.is_empty() && !is_key {
            words.push((word, next));
        }
        is_key = first == ':' || is_key && (first == '.' || next == Some('.'));
    }
    words
}

fn of_column(path: &[&str], field: &Value) -> Vec<RowRule> {
    let (metadata, data_type) = (&field["metadata"], &field["type"]);
    let column = || path.iter().map(|&name| name.to_owned()).collect();
    let text = |key| {
        let value: &Value = metadata.get(key)?;
        Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let allows_explicit_values = metadata[identity::ALLOWS_EXPLICIT] == true;
    let rules = [
        text("delta.invariants")
            .map(|json| RowRule::Invariant { column: column(), expression: invariant(json) }),
        text(GENERATION).map(|expression| RowRule::Generated { column: column(), expression }),
        text(DEFAULT).map(|expression| RowRule::Default { column: column(), expression }),
        text(identity::START)
            .map(|_| RowRule::Identity { column: column(), allows_explicit_values }),
        text(lengths::DECLARED_TYPE)
            .or_else(|| lengths::has_own(data_type).then(|| lengths::declared_type(data_type))?)
            .map(|declared_type| RowRule::Length { column: column(), declared_type }),
    ];
    rules.into_iter().flatten().collect()
}

/// Unwraps `{"expression": {"expression": "a > 0"}}`. Other text stays, for an evaluator to reject.
fn invariant(json: String) -> String {
    let wrapped: Value = serde_json::from_str(&json).unwrap_or_default();
    wrapped["expression"]["expression"].as_str().map_or(json, str::to_owned)
}
