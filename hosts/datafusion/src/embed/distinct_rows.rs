//! `DISTINCT` for one of Photic's aggregates, where DataFusion's operator runs it.

use std::collections::HashSet;
use std::fmt;

use datafusion::arrow::array::{ArrayRef, AsArray, new_empty_array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Accumulator;

type Start = dyn Fn() -> Box<dyn Accumulator> + Send + Sync;

/// Keeps each row of arguments once, and aggregates them at the end. Its state is a list for each
/// argument.
pub(super) struct DistinctRows {
    types: Vec<DataType>,
    start: Box<Start>,
    rows: HashSet<Vec<ScalarValue>>,
    bytes: usize,
}

impl DistinctRows {
    /// `start` gives the accumulator that takes the distinct rows.
    pub(super) fn new(types: Vec<DataType>, start: Box<Start>) -> Self {
        Self { types, start, rows: HashSet::new(), bytes: 0 }
    }

    fn columns(&self) -> Result<Vec<ArrayRef>> {
        let column = |(at, data_type): (usize, &DataType)| match self.rows.is_empty() {
            true => Ok(new_empty_array(data_type)),
            false => ScalarValue::iter_to_array(self.rows.iter().map(|row| row[at].clone())),
        };
        self.types.iter().enumerate().map(column).collect()
    }
}

impl Accumulator for DistinctRows {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for row in 0..values[0].len() {
            let row = values.iter().map(|it| Ok(ScalarValue::try_from_array(it, row)?.compacted()));
            let row = row.collect::<Result<Vec<_>>>()?;
            let bytes = ScalarValue::size_of_vec(&row);
            self.bytes += if self.rows.insert(row) { bytes } else { 0 };
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        (0..states[0].len()).try_for_each(|row| {
            self.update_batch(&Vec::from_iter(
                states.iter().map(|it| it.as_list::<i32>().value(row)),
            ))
        })
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let list = |column| SingleRowListArrayBuilder::new(column).build_list_scalar();
        Ok(self.columns()?.into_iter().map(list).collect())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut accumulator = (self.start)();
        accumulator.update_batch(&self.columns()?)?;
        accumulator.evaluate()
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.bytes
    }
}

impl fmt::Debug for DistinctRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} distinct rows of {:?}", self.rows.len(), self.types)
    }
}
