//! Columns and tables, in the shapes that operators take fast paths on or stumble over.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, DictionaryArray, Int32Array, RecordBatch, UInt32Array};
use arrow::compute::{cast, concat, nullif, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use photic_expr as expr;
use photic_expr::source::{ColumnStatistics, Statistics};
use photic_plan::Plan;
use photic_reference::{Row, Value, rows_of};
use rand::prelude::*;

use super::{Generator, Relation};
use crate::zealous::Zealous;

/// Nested values are slow to compare, so only tables up to this many rows have them.
const MOST_NESTED_ROWS: usize = 200;

impl Generator {
    /// A scan of a new table. Its rows are read from Arrow, and not through Photic.
    pub(crate) fn table(&mut self) -> Relation {
        let rows = match self.below(20) {
            0 => 0,
            1 => 1,
            2..6 => self.below(self.scale / 8 + 2),
            _ => self.scale / 2 + self.below(self.scale / 2 + 1),
        };
        let mut types: Vec<_> = (0..2 + self.below(3)).map(|_| self.column_type()).collect();
        if self.scale <= MOST_NESTED_ROWS && self.chance(0.15) {
            types.push(self.nested_type());
        }
        let field = |(position, data_type)| Field::new(format!("c{position}"), data_type, true);
        let schema = Schema::new(types.into_iter().enumerate().map(field).collect::<Vec<_>>());
        let schema = Arc::new(schema);

        // Each part has its own dictionaries and its own null density.
        let parts = self.pick(&[1, 1, 2, 3]);
        let batches: Vec<_> =
            (0..parts).flat_map(|part| self.batches(&schema, (rows + part) / parts)).collect();
        let rows = rows_of(&batches);
        let plan = Plan::from_batches(schema, batches).unwrap();
        if self.chance(0.25) {
            return Relation { plan, rows, is_ordered: false };
        }
        let (is_ordered, statistics) = (self.chance(0.5), self.statistics(&plan, &rows));
        Relation { plan: Zealous::scan(&plan, statistics, is_ordered), rows, is_ordered }
    }

    /// Estimates that are right, or that describe only some of the rows.
    fn statistics(&mut self, table: &Plan, rows: &[Row]) -> Statistics {
        let exact_rows = self.chance(0.6);
        let sample = if exact_rows { rows } else { &rows[..self.below(rows.len() + 1)] };
        let column = |column: usize| {
            let values = || sample.iter().map(|row| &row[column]);
            let integer = |value: &Value| match value {
                Value::Int(int) => Some(expr::Value::Int(*int)),
                _ => None,
            };
            if table.data_type(column).is_nested() {
                return ColumnStatistics::default();
            }
            let distinct: BTreeSet<_> = values().filter(|value| !value.is_null()).collect();
            ColumnStatistics {
                min: distinct.first().and_then(|value| integer(value)),
                max: distinct.last().and_then(|value| integer(value)),
                nulls: Some(values().filter(|value| value.is_null()).count() as u64),
                distinct: Some(distinct.len() as u64),
            }
        };
        let columns = (0..table.width()).map(column).collect();
        let claimed = if exact_rows { 1 } else { self.pick(&[1, 1000, 1 << 40]) };
        Statistics { rows: Some(sample.len() as u64 * claimed), exact_rows, columns }
    }

    fn column_type(&mut self) -> DataType {
        let values = self.pick(&self.types.clone());
        if !self.chance(0.2) {
            return values;
        }
        let keys =
            self.pick(&[DataType::Int32, DataType::Int32, DataType::UInt32, DataType::Int64]);
        DataType::Dictionary(keys.into(), values.into())
    }

    /// Slices, some empty, from the middle of one set of arrays.
    fn batches(&mut self, schema: &SchemaRef, rows: usize) -> Vec<RecordBatch> {
        let offset = if self.chance(0.5) { self.below(66) } else { 0 };
        let columns = schema.fields().iter().map(|f| self.column(f.data_type(), offset + rows));
        let whole = RecordBatch::try_new(schema.clone(), columns.collect()).unwrap();
        let mut cuts = vec![offset, offset + rows];
        cuts.extend((0..self.pick(&[0, 1, 3, 8])).map(|_| offset + self.below(rows + 1)));
        cuts.sort_unstable();
        cuts.windows(2).map(|ends| whole.slice(ends[0], ends[1] - ends[0])).collect()
    }

    /// Values from the type's domain. The slot of a NULL holds one too, as a trap.
    pub(super) fn column(&mut self, data_type: &DataType, rows: usize) -> ArrayRef {
        let DataType::Dictionary(_, values) = data_type else {
            let domain = self.domain(data_type);
            let picks = UInt32Array::from(self.picks(domain.len(), rows));
            return self.with_nulls(&take(&domain, &picks, None).unwrap());
        };
        let mut entries = self.domain(values);
        if self.chance(0.3) {
            let repeats = self.column(values, entries.len());
            entries = concat(&[&repeats, &entries]).unwrap();
        }
        let codes = self.picks(entries.len(), rows).into_iter().map(|code| code as i32);
        let codes = self.with_nulls(&(Arc::new(Int32Array::from_iter_values(codes)) as ArrayRef));
        let dictionary = DictionaryArray::new(Int32Array::from(codes.to_data()), entries);
        cast(&dictionary, data_type).unwrap()
    }

    /// `rows` positions in a domain of `size` values.
    fn picks(&mut self, size: usize, rows: usize) -> Vec<u32> {
        let shape = self.below(10);
        let (favourite, run) = (self.below(size), self.pick(&[2, 4, 30, 100]));
        let mut current = favourite;
        let mut pick = |row: usize| match shape {
            0 | 1 => row % size,
            2 => (self.rng.random::<f64>().powi(6) * size as f64) as usize,
            3 if self.chance(0.95) => favourite,
            4 => {
                current = if self.below(run) == 0 { self.below(size) } else { current };
                current
            }
            _ => self.below(size),
        };
        let mut picks: Vec<_> = (0..rows).map(|row| pick(row) as u32).collect();
        match shape {
            1 => picks.shuffle(&mut self.rng),
            5 | 6 => picks.sort_unstable(),
            7 => picks.sort_unstable_by(|a, b| b.cmp(a)),
            _ => {}
        }
        picks
    }

    fn with_nulls(&mut self, array: &ArrayRef) -> ArrayRef {
        if self.chance(0.5) {
            return array.clone();
        }
        let density = self.pick(&[0.0, 0.002, 0.02, 0.02, 0.1, 0.1, 0.3, 0.5, 0.95, 1.0]);
        let is_null: Vec<_> = (0..array.len()).map(|_| self.chance(density)).collect();
        nullif(array, &BooleanArray::from(is_null)).unwrap()
    }
}
