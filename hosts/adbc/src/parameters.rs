//! Bound rows as the values of a statement's markers.

use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::{Schema, SchemaRef};
use photic_datafusion::Parameters;
use photic_datafusion::datafusion::common::ScalarValue;

use crate::bound::{self, Bound};
use crate::error::{Result, invalid};

/// A statement runs once for each row.
pub(crate) struct ParameterRows {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Vec<RecordBatch>,
    /// Each marker that has a column, and which that is. The others are the binder's to refuse.
    columns: Vec<(String, usize)>,
}

impl ParameterRows {
    pub(crate) fn read(mut bound: Bound, markers: Vec<String>, is_by_name: bool) -> Result<Self> {
        let schema = bound.schema();
        let columns = match_columns(&schema, markers, is_by_name)?;
        let batches = std::iter::from_fn(|| bound::read(&mut bound).transpose());
        Ok(Self { batches: batches.collect::<photic::Result<_>>()?, schema, columns })
    }

    pub(crate) fn count(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    pub(crate) fn column_of(&self, marker: &str) -> Option<usize> {
        self.columns.iter().find(|(name, _)| name == marker).map(|(_, column)| *column)
    }

    pub(crate) fn first(&self) -> Option<Result<Parameters>> {
        self.batches.iter().find(|it| it.num_rows() > 0).map(|it| self.row(it, 0))
    }

    pub(crate) fn row(&self, batch: &RecordBatch, row: usize) -> Result<Parameters> {
        self.columns.iter().try_fold(Parameters::new(), |all, (marker, column)| {
            Ok(all.named(marker, ScalarValue::try_from_array(batch.column(*column), row)?))
        })
    }
}

/// `?` and `$1` take the column in their place, and `:name` the one of its name. Most clients can bind
/// only by place, so names that no column has are matched in their order.
fn match_columns(
    schema: &Schema,
    markers: Vec<String>,
    is_by_name: bool,
) -> Result<Vec<(String, usize)>> {
    let number = |marker: &str| marker.parse::<usize>().ok();
    let named =
        |marker: &str| schema.fields().iter().position(|it| it.name().to_lowercase() == marker);
    let is_by_name =
        is_by_name || markers.iter().any(|it| number(it).is_none() && named(it).is_some());
    let last_number = markers.iter().filter_map(|it| number(it)).max();
    let (given, wanted) = (schema.fields().len(), last_number.unwrap_or(markers.len()));
    if given > wanted && !is_by_name {
        return Err(invalid(format!(
            "the statement has markers for {wanted} of its {given} parameters; \
             write a `?` for each, outside quotes"
        )));
    }
    let column = |(place, marker): (usize, String)| {
        let column = match number(&marker) {
            Some(nth) => nth.checked_sub(1),
            None if is_by_name || last_number.is_some() => named(&marker),
            None => Some(place),
        };
        Some((marker, column.filter(|it| *it < given)?))
    };
    Ok(markers.into_iter().enumerate().filter_map(column).collect())
}
