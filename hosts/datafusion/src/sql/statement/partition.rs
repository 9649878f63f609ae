//! The columns to which an insert's `PARTITION` clause gives a value.

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{FieldRef, Fields};
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Expr;
use photic::txlog::same_name;
use photic::{Scalar, Table, col, lit};

use crate::sql::assignment;
use crate::sql::error::Error;
use crate::sql::execution::Execution;

/// Each with its one value.
pub(super) struct FixedColumns(Vec<(FieldRef, ArrayRef)>);

impl FixedColumns {
    pub(super) async fn of(
        clause: Vec<(String, Option<Expr>)>,
        table: &Table,
        execution: &mut Execution<'_>,
    ) -> Result<Self, Error> {
        let (mut free, mut fixed) = (table.snapshot().partition_columns().to_vec(), Vec::new());
        for (name, value) in clause {
            let at = free.iter().position(|it| same_name(it, &name)).ok_or_else(|| {
                let all = table.snapshot().partition_columns().join(", ");
                Error::invalid(format!(
                    "`{name}` is no partition column, or is given twice; choose from ({all})"
                ))
            })?;
            let column =
                table.schema().fields()[table.schema().index_of(&free.remove(at))?].clone();
            if let Some(value) = value {
                let value = assignment::value(
                    &execution.value(value, &name).await?,
                    &column,
                    &execution.policy(),
                )?;
                fixed.push((column, value));
            }
        }
        Ok(Self(fixed))
    }

    /// What the rows of these partitions have in common. None if there are no such columns.
    pub(super) fn condition(&self) -> Result<Option<photic::Expr>, Error> {
        let test = |(column, value): &(FieldRef, ArrayRef)| {
            let (column, value) = (col(column.name()), Scalar::from_array(value, 0)?);
            Ok(if value.is_null() { column.is_null() } else { column.eq(lit(value)) })
        };
        Ok(self
            .0
            .iter()
            .map(test)
            .collect::<Result<Vec<_>, Error>>()?
            .into_iter()
            .reduce(photic::Expr::and))
    }

    pub(super) fn others(&self, all: &Fields) -> Fields {
        all.iter().filter(|column| self.0.iter().all(|(own, _)| own != *column)).cloned().collect()
    }

    pub(super) fn added_to(&self, rows: RecordBatch) -> Result<RecordBatch, Error> {
        if self.0.is_empty() {
            return Ok(rows);
        }
        let (schema, columns, len) = rows.into_parts();
        let mut all: Vec<_> = schema.fields().iter().zip(columns).collect();
        for (column, value) in &self.0 {
            all.push((column, ScalarValue::try_from_array(value, 0)?.to_array_of_size(len)?));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(
            all.into_iter().map(|(column, values)| (column.name(), values, true)),
        )?)
    }
}
