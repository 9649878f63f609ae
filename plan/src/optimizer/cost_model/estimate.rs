//! What is expected of each node's result: its cardinality, its columns' values and its cost.

use arrow::datatypes::DataType;
use hashbrown::HashMap;
use photic_expr::{Op, Purity, TypedExpr};
use photic_kernels::vector::Layout;

use crate::optimizer::tree::{Columns, Grouping, Id, Output};

/// Work to read a table's row at all, which includes testing it against runtime filters.
pub(super) const SCAN: f64 = 2.0;
/// Work to decode or copy a string, against one for a value of fixed width.
const STRING: f64 = 4.0;
/// Work to put a row in a table, besides copying its columns.
const INSERT: f64 = 10.0;
/// Work to look a row up in a table that fits the cache.
const LOOKUP: f64 = 3.0;
/// Work to form, or to test, one pair of a join.
const PAIR: f64 = 2.0;
/// Rows of a table at which half of all lookups miss the cache. A miss doubles their work.
const CACHED_ROWS: f64 = 200_000.0;

/// What is expected of a tree's result.
#[derive(Clone, Debug, Default)]
pub(in crate::optimizer) struct Estimate {
    pub rows: f64,
    /// The work of the whole tree.
    pub cost: f64,
    /// The part of `cost` that no runtime filter can save.
    pub floor: f64,
    /// The work to copy one row.
    pub width: f64,
    pub columns: HashMap<Id, ColumnEstimate>,
}

/// What is expected of a column's values.
#[derive(Clone, Copy, Debug)]
pub(in crate::optimizer) struct ColumnEstimate {
    /// How many different values there were before any filter.
    pub domain: f64,
    /// Whether `domain` is more than the number of rows, for want of better.
    pub is_counted: bool,
    /// The share of the domain that passes the conditions on this column itself.
    pub share: f64,
    /// How many different values are left.
    pub distinct: f64,
    /// The least and the greatest, of numbers and times.
    pub range: Option<(f64, f64)>,
    /// The share of rows that are NULL.
    pub nulls: f64,
    /// The rows of the table that the column is from, before any filter.
    pub table_rows: f64,
    pub origin: Origin,
}

/// Where a column's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::optimizer) enum Origin {
    /// A scan, which a runtime filter on the column would reach.
    Scan,
    Aggregate,
    Other,
}

impl ColumnEstimate {
    /// Values of which nothing is known but that there are `rows` of them.
    pub(in crate::optimizer) fn unknown(rows: f64) -> Self {
        let rows = rows.max(1.0);
        Self {
            domain: rows,
            is_counted: false,
            share: 1.0,
            distinct: rows,
            range: None,
            nulls: 0.0,
            table_rows: rows,
            origin: Origin::Other,
        }
    }

    pub(super) fn counted(distinct: f64, rows: f64) -> Self {
        let distinct = distinct.min(rows).max(1.0);
        Self { domain: distinct, distinct, is_counted: distinct < rows, ..Self::unknown(rows) }
    }
}

/// The work to copy one value.
pub(in crate::optimizer) fn weight(data_type: &DataType) -> f64 {
    if matches!(Layout::of(data_type), Layout::Bytes | Layout::Opaque) { STRING } else { 1.0 }
}

/// The work to keep `rows` rows in memory.
pub(in crate::optimizer) fn storing(rows: f64, width: f64) -> f64 {
    rows * (INSERT + width) * cache_penalty(rows)
}

/// The work to look `rows` rows up in a table of `table_rows`, and to form `pairs`.
pub(in crate::optimizer) fn probing(rows: f64, table_rows: f64, pairs: f64) -> f64 {
    rows * LOOKUP * cache_penalty(table_rows) + pairs * PAIR
}

fn cache_penalty(table_rows: f64) -> f64 {
    1.0 + table_rows / (table_rows + CACHED_ROWS)
}

impl Estimate {
    /// The work of the tree under runtime filters that pass this share of its rows.
    pub(in crate::optimizer) fn cost_keeping(&self, share: f64) -> f64 {
        self.floor + (self.cost - self.floor) * share
    }

    /// What is expected of an expression over this result.
    pub(in crate::optimizer) fn values(&self, expr: &TypedExpr) -> ColumnEstimate {
        let expr = expr.without_free_casts();
        if let Some(id) = expr.as_column() {
            return self.columns.get(&id).copied().unwrap_or(ColumnEstimate::unknown(self.rows));
        }
        let args: Vec<_> = expr.args().iter().map(|arg| self.values(arg)).collect();
        let args = || args.iter();
        let most = match expr.op() {
            _ if *expr.data_type() == DataType::Boolean => 2.0,
            Op::Call(function) if let Some(count) = function.distinct_values() => count.into(),
            Op::Case | Op::SimpleCase => args().map(|values| values.distinct).sum(),
            op if op.purity() == Purity::Volatile => self.rows,
            _ => args().map(|values| values.distinct).product(),
        };
        let of_aggregate = args().any(|values| values.origin == Origin::Aggregate);
        let origin = if of_aggregate { Origin::Aggregate } else { Origin::Other };
        let is_counted = args().all(|values| values.is_counted);
        ColumnEstimate { origin, is_counted, ..ColumnEstimate::unknown(most.min(self.rows)) }
    }

    /// The same result with another number of rows.
    pub(in crate::optimizer) fn with_rows(mut self, rows: f64) -> Self {
        self.rows = rows.max(1.0);
        self.columns
            .values_mut()
            .for_each(|values| values.distinct = values.distinct.min(self.rows));
        self
    }

    /// The same result behind a node that runtime filters do not pass.
    pub(in crate::optimizer) fn sealed(mut self) -> Self {
        self.floor = self.cost;
        let scanned = self.columns.values_mut().filter(|values| values.origin == Origin::Scan);
        scanned.for_each(|values| values.origin = Origin::Other);
        self
    }

    pub(in crate::optimizer) fn compute(mut self, exprs: &[(Id, TypedExpr)]) -> Self {
        for (id, expr) in exprs {
            self.columns.insert(*id, self.values(expr));
            self.cost += self.rows * weight(expr.data_type());
            self.width += weight(expr.data_type());
        }
        self
    }

    /// The same result with more columns, of which nothing is known.
    pub(in crate::optimizer) fn with_columns(mut self, ids: impl Iterator<Item = Id>) -> Self {
        for id in ids {
            self.columns.insert(id, ColumnEstimate::unknown(self.rows));
            (self.cost, self.width) = (self.cost + self.rows, self.width + 1.0);
        }
        self
    }

    pub(in crate::optimizer) fn aggregate(&self, grouping: &Grouping) -> Self {
        let keys: Vec<_> = grouping.keys.iter().map(|(id, key)| (*id, self.values(key))).collect();
        let rows = keys.iter().map(|(_, key)| key.distinct).product::<f64>().min(self.rows);
        let mut columns = HashMap::new();
        for (id, key) in keys {
            columns.insert(id, ColumnEstimate { table_rows: rows, ..key });
        }
        let result = ColumnEstimate { origin: Origin::Aggregate, ..ColumnEstimate::unknown(rows) };
        columns.extend(grouping.calls.iter().map(|(id, _)| (*id, result)));

        let key_width: f64 = grouping.keys.iter().map(|(_, key)| weight(key.data_type())).sum();
        let width = key_width + grouping.calls.len() as f64;
        let lookups = if grouping.keys.is_empty() { 0.0 } else { probing(self.rows, rows, 0.0) };
        let cost = self.cost + lookups + self.rows * width + storing(rows, width);
        Self { rows, cost, floor: self.floor, width, columns }.with_rows(rows)
    }

    pub(in crate::optimizer) fn sort(mut self, limit: Option<usize>) -> Self {
        let rows = self.rows.min(limit.map_or(f64::MAX, |limit| limit as f64));
        self.cost += self.rows + storing(rows, self.width);
        self.with_rows(rows).sealed()
    }

    pub(in crate::optimizer) fn union(
        inputs: &[(&Output, Self)],
        ids: &[Id],
        columns: &Columns,
    ) -> Self {
        let sum = |part: fn(&Self) -> f64| inputs.iter().map(|(_, input)| part(input)).sum();
        let rows = sum(|input| input.rows);
        // The inputs are taken to be parts of one table, which draw on the same values.
        let values = |(at, id): (usize, &Id)| {
            let parts = inputs.iter().map(|(part, of)| of.values(&columns.read(part.columns[at])));
            let widest = parts.max_by(|a, b| a.distinct.total_cmp(&b.distinct));
            (
                *id,
                ColumnEstimate {
                    table_rows: rows,
                    range: None,
                    ..widest.unwrap_or(ColumnEstimate::unknown(rows))
                },
            )
        };
        Self {
            rows,
            cost: sum(|input| input.cost),
            floor: sum(|input| input.floor),
            width: ids.iter().map(|id| weight(columns.field(*id).data_type())).sum(),
            columns: ids.iter().enumerate().map(values).collect(),
        }
    }
}
