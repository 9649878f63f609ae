//! What new rows must obey beyond their types and NOT NULL.
//!
//! Photic's core parses no SQL, so a table with a rule that needs an expression evaluated is
//! refused by name before anything is written.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Schema};
use photic_kernels::Scalar;
use photic_txlog::{RowRule, Transaction, same_name};

use super::condition::Condition;
use crate::{Error, ErrorKind, Result};

/// The default has none, for rows that are in the table already.
#[derive(Default)]
pub(super) struct Rules {
    /// Columns that another engine would fill in, with the rule by which it would.
    must_be_given: Vec<(String, RowRule)>,
    /// Paths of `varchar` columns, with the most characters in each.
    lengths: Vec<(Vec<String>, usize)>,
    within: Option<Condition>,
}

impl Rules {
    /// The table's rules, and that every row meets `within`.
    pub(super) fn new(transaction: &mut Transaction, within: Option<Condition>) -> Result<Self> {
        let mut rules = Self { within, ..Self::default() };
        transaction.admit_rows(|rule| rules.adopt(rule).is_some())?;
        Ok(rules)
    }

    fn adopt(&mut self, rule: &RowRule) -> Option<()> {
        match rule {
            RowRule::Default { column, .. }
            | RowRule::Identity { column, allows_explicit_values: true, .. }
                if let [name] = column.as_slice() =>
            {
                self.must_be_given.push((name.clone(), rule.clone()));
            }
            // `char(n)` would have us pad values, and so change them.
            RowRule::Length { column, declared_type, .. } => {
                let most = declared_type.strip_prefix("varchar(")?.strip_suffix(')')?;
                self.lengths.push((column.clone(), most.parse().ok()?));
            }
            _ => return None,
        }
        Some(())
    }

    /// Checks `rows`, which have the table's schema and came with the columns of `given`.
    pub(super) fn check(&self, given: &Schema, rows: &RecordBatch) -> Result<()> {
        for (column, rule) in &self.must_be_given {
            let is_absent = !given.fields().iter().any(|field| same_name(field.name(), column));
            let lacks_identity =
                matches!(rule, RowRule::Identity { .. }) && rows[column.as_str()].null_count() > 0;
            if is_absent || lacks_identity {
                let cause = format!("Photic computes no values by {rule}");
                return Err(Error::new(ErrorKind::Unsupported, format!("{cause}; give them")));
            }
        }
        self.lengths.iter().try_for_each(|(path, most)| check_length(rows, path, *most))?;
        self.within.as_ref().map_or(Ok(()), |condition| check_within(rows, condition))
    }
}

fn check_length(rows: &RecordBatch, path: &[String], most: usize) -> Result<()> {
    let name = path.join(".");
    let Some(longest) = longest_string(rows, path) else {
        let cause = format!("Photic cannot check that column `{name}` fits varchar({most})");
        return Err(Error::new(ErrorKind::Unsupported, format!("{cause}; use an engine that can")));
    };
    if longest > most {
        let cause =
            format!("column `{name}` is varchar({most}), but a value has {longest} characters");
        return Err(Error::invalid(format!("{cause}; shorten it")));
    }
    Ok(())
}

/// In characters. `None` unless `path` leads through structs to strings.
fn longest_string(rows: &RecordBatch, path: &[String]) -> Option<usize> {
    let (first, rest) = path.split_first()?;
    let mut column = rows.column_by_name(first)?;
    let mut nulls = column.nulls().cloned();
    for member in rest {
        column = column.as_struct_opt()?.column_by_name(member)?;
        nulls = NullBuffer::union(nulls.as_ref(), column.nulls());
    }
    let length = |row| match column.data_type() {
        DataType::Utf8View => Some(column.as_string_view().value(row).chars().count()),
        _ => Some(column.as_string_opt::<i32>()?.value(row).chars().count()),
    };
    let present = (0..column.len()).filter(|&row| nulls.as_ref().is_none_or(|n| n.is_valid(row)));
    present.map(length).try_fold(0, |longest, length| Some(length?.max(longest)))
}

fn check_within(rows: &RecordBatch, condition: &Condition) -> Result<()> {
    let read = rows.project(&condition.columns)?;
    let outside = !&condition.holds(read.columns(), rows.num_rows())?;
    let Some(row) = outside.set_indices().next() else { return Ok(()) };
    let value = |(field, column): (&arrow::datatypes::FieldRef, &ArrayRef)| {
        Ok(format!(" with {} = {}", field.name(), Scalar::from_array(column, row)?))
    };
    let values = read.schema_ref().fields().iter().zip(read.columns()).map(value);
    let values = values.collect::<Result<Vec<_>>>()?.join(" and");
    let cause = format!("a row{values} is outside `{}`, which it is to replace", condition.text);
    Err(Error::invalid(format!("{cause}; leave the row out, or widen the predicate")))
}
