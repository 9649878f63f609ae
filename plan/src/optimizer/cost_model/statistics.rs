//! What the sources say about their columns, and what the query's joins add to that.
//!
//! Sources seldom count distinct values. An integer column has at most as many as its range or its
//! rows allow, which is right for a dense key and too many for a sparse one. But columns that are
//! joined draw on the same keys: if 15 million orders are numbered up to 60 million, then one
//! number in four is in use, and so it is among the 60 million line items that refer to them.

use hashbrown::HashMap;
use photic_expr::source::ColumnStatistics;
use photic_expr::{TypedExpr, Value};

use super::estimate::{ColumnEstimate, Estimate, Origin, SCAN, weight};
use crate::optimizer::tree::{Columns, Id, IdSet, Query, Rel, Scan};

/// Rows assumed of a source that does not say. Many, so that it is streamed and not held.
const UNKNOWN_ROWS: f64 = 1e7;
/// Distinct values assumed of text whose least and greatest values are one letter: a status code.
const CODES: f64 = 4.0;

#[derive(Debug, Default)]
pub(in crate::optimizer) struct Statistics {
    /// Whether any source has said how many rows it has.
    pub knows_a_size: bool,
    /// The rows of each scan's table, by the table's first id.
    rows: HashMap<Id, f64>,
    columns: HashMap<Id, ColumnEstimate>,
    /// The columns whose range bounds their number of values.
    integers: IdSet,
}

impl Statistics {
    pub(in crate::optimizer) fn gather(query: &Query) -> Self {
        let mut statistics = Self::default();
        let (mut joined, mut originals) = (Vec::new(), HashMap::new());
        for rel in query.nodes() {
            match rel {
                Rel::Scan(scan) => statistics.read(scan),
                Rel::Shared { columns, .. } => originals.extend(columns.iter().copied()),
                Rel::Join { on, .. } => {
                    let id = |key: &TypedExpr| key.without_free_casts().as_column();
                    joined.extend(on.keys.iter().filter_map(|(a, b)| id(a).zip(id(b))));
                }
                _ => {}
            }
        }
        // There and back, so that a key's bound travels either way along a chain of joins.
        let original = |id: &Id| *originals.get(id).unwrap_or(id);
        for (a, b) in joined.iter().chain(joined.iter().rev()) {
            statistics.bound(original(a), original(b));
            statistics.bound(original(b), original(a));
        }
        statistics
    }

    fn read(&mut self, scan: &Scan) {
        let filtered = scan.terms.iter().flat_map(TypedExpr::columns);
        let ids: IdSet = scan.columns.iter().copied().chain(filtered).collect();
        let positions: Vec<_> = ids.iter().map(|id| id - scan.table.start).collect();
        let statistics = scan.source.statistics(&positions);
        let rows = statistics.rows.map_or(UNKNOWN_ROWS, |rows| rows as f64).max(1.0);
        self.knows_a_size |= statistics.rows.is_some();
        self.rows.insert(scan.table.start, rows);
        for (id, column) in ids.into_iter().zip(&statistics.columns) {
            if matches!(column.min, Some(Value::Int(_))) {
                self.integers.insert(id);
            }
            self.columns.insert(id, values(column, rows));
        }
    }

    /// Lowers the guess at a column's distinct values by those of the `key` that it is joined to.
    fn bound(&mut self, id: Id, key: Id) {
        let span = |id| {
            let (min, max) = self.columns.get(&id).filter(|_| self.integers.contains(&id))?.range?;
            Some(max - min + 1.0)
        };
        let spans = span(id).zip(span(key));
        let Some(key) = self.columns.get(&key).copied() else { return };
        let Some(values) = self.columns.get_mut(&id) else { return };
        let most = match spans {
            Some((own, other)) => key.domain / other * own,
            None if values.is_counted => return,
            None => key.domain,
        };
        if most < values.domain {
            let domain = most.max(1.0);
            *values = ColumnEstimate { domain, distinct: domain, is_counted: true, ..*values };
        }
    }

    pub(in crate::optimizer) fn scan(&self, scan: &Scan, columns: &Columns) -> Estimate {
        let rows = self.rows.get(&scan.table.start).copied().unwrap_or(UNKNOWN_ROWS);
        let weights =
            |ids: &[Id]| ids.iter().map(|id| weight(columns.field(*id).data_type())).sum();
        let known = scan.table.clone().filter_map(|id| Some((id, *self.columns.get(&id)?)));
        let (floor, width) = (rows * SCAN, weights(&scan.columns));
        let table = Estimate { rows, cost: floor, floor, width, columns: known.collect() };
        let mut estimate = table.filter(&scan.terms);
        estimate.cost += estimate.rows * width;
        estimate
    }
}

fn values(column: &ColumnStatistics, rows: f64) -> ColumnEstimate {
    let bounds = column.min.as_ref().zip(column.max.as_ref());
    let range = bounds.and_then(|(min, max)| number(min).zip(number(max)));
    let range = range.filter(|(min, max)| min <= max);
    let nulls = (column.nulls.unwrap_or(0) as f64 / rows).min(1.0);
    let distinct = match (column.distinct, bounds) {
        (Some(distinct), _) => distinct as f64,
        (_, Some((min, max))) if min == max => 1.0,
        (_, Some((Value::Int(min), Value::Int(max)))) => max.abs_diff(*min) as f64 + 1.0,
        (_, Some((Value::Bool(_), _))) => 2.0,
        (_, Some((Value::Bytes(min), Value::Bytes(max)))) if min.len().max(max.len()) == 1 => CODES,
        _ => rows,
    };
    let values = ColumnEstimate::counted(distinct, rows);
    let is_counted = values.is_counted || column.distinct.is_some();
    ColumnEstimate { range, nulls, is_counted, origin: Origin::Scan, ..values }
}

/// A value as a point on a line, if it is one.
pub(super) fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(int) => Some(*int as f64),
        Value::Float(float) => float.is_finite().then_some(*float),
        _ => None,
    }
}
