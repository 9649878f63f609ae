//! Fills in identity columns. Rows are numbered in the order in which they come, with no gaps.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use photic_txlog::{DeclaredColumn, Identity, Metadata, same_name};

use crate::constraints::{conform, is_kept};
use crate::{Error, ErrorKind, Result};

/// One identity column, during one write.
pub(crate) struct Sequence {
    name: String,
    identity: Identity,
    last: Option<i64>,
    has_moved: bool,
    /// Whether other processes write for the same commit, and would give out the same numbers.
    is_shared: bool,
}

impl Sequence {
    pub(crate) fn all_of(table: &Metadata, is_shared: bool) -> Vec<Self> {
        let sequence = |DeclaredColumn { name, identity, high_water_mark: last, .. }| {
            Some(Self { name, identity: identity?, last, has_moved: false, is_shared })
        };
        table.declared_columns().into_iter().filter_map(sequence).collect()
    }

    /// The column and its new high-water mark, if any row has been numbered.
    pub(super) fn mark(&self) -> Option<(String, i64)> {
        Some((self.name.clone(), self.last.filter(|_| self.has_moved)?))
    }

    /// New `rows`, with a number for each that lacks the column or has NULL in it.
    pub(crate) fn number(&mut self, rows: RecordBatch) -> Result<RecordBatch> {
        let (field, at) = (Field::new(&self.name, DataType::Int64, true), self.place_in(&rows));
        let given = match at {
            Some(at) => {
                let alone = Arc::new(Schema::new(vec![field.clone()]));
                conform(&rows.project(&[at])?, &alone)?.column(0).clone()
            }
            None => new_null_array(&DataType::Int64, rows.num_rows()),
        };
        if given.null_count() < given.len() && !self.identity.allows_explicit_values {
            return Err(self.refusal("leave it out, and it is filled in"));
        }
        let values = given.as_primitive::<Int64Type>().iter();
        let values = values.map(|own| own.map_or_else(|| self.next(), Ok));
        let values: ArrayRef = Arc::new(Int64Array::from(values.collect::<Result<Vec<_>>>()?));

        let (schema, mut columns, _) = rows.into_parts();
        let mut fields = schema.fields().to_vec();
        if let Some(at) = at {
            (fields[at], columns[at]) = (field.into(), values);
        } else {
            fields.insert(0, field.into());
            columns.insert(0, values);
        }
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
    }

    /// Refuses updated `rows` whose identity has been set to what it may not be.
    pub(super) fn check_update(&self, rows: &RecordBatch) -> Result<()> {
        match self.place_in(rows).filter(|_| !is_kept(rows.schema_ref(), &self.name)) {
            Some(_) if !self.identity.allows_explicit_values => Err(self.refusal("do not set it")),
            Some(at) if rows.column(at).logical_null_count() > 0 => Err(Error::invalid(format!(
                "identity column `{}` cannot be set to NULL; give it a number",
                self.name
            ))),
            _ => Ok(()),
        }
    }

    fn next(&mut self) -> Result<i64> {
        let Self { name, identity: Identity { start, step, .. }, .. } = self;
        if self.is_shared {
            let cause = format!("a write in several parts cannot fill in identity column `{name}`");
            return Err(Error::new(ErrorKind::Unsupported, format!("{cause}; write it in one")));
        }
        let next = self.last.map_or(Some(*start), |last| last.checked_add(*step));
        let exhausted = || format!("identity column `{name}` has run out; replace the table");
        let next = next.ok_or_else(|| Error::invalid(exhausted()))?;
        (self.last, self.has_moved) = (Some(next), true);
        Ok(next)
    }

    fn place_in(&self, rows: &RecordBatch) -> Option<usize> {
        rows.schema_ref().fields().iter().position(|it| same_name(it.name(), &self.name))
    }

    fn refusal(&self, remedy: &str) -> Error {
        Error::invalid(format!("column `{}` is GENERATED ALWAYS AS IDENTITY; {remedy}", self.name))
    }
}
