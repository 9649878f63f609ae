//! A source that takes up every offer a scan is made, so that a wrong offer loses rows.
//!
//! Real scans apply runtime filters and their bounds only where that pays. This one applies both
//! to every row.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use photic_expr::Value;
use photic_expr::source::{
    Bounds, Morsel, MorselSource, Morsels, RuntimeFilter, ScanRequest, Statistics,
};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap};
use photic_operators::Result;
use photic_plan::{Node, Plan};

#[derive(Debug)]
pub(crate) struct Zealous {
    table: Arc<dyn MorselSource>,
    statistics: Statistics,
    is_ordered: bool,
}

impl Zealous {
    /// The rows of `table`, a bare scan, with the given statistics of its columns.
    pub(crate) fn scan(table: &Plan, statistics: Statistics, is_ordered: bool) -> Plan {
        let Node::Scan(scan) = table.node() else { panic!("not a scan:\n{table}") };
        Plan::scan_morsels(Arc::new(Self { table: scan.source.clone(), statistics, is_ordered }))
            .unwrap()
    }
}

impl MorselSource for Zealous {
    fn name(&self) -> String {
        let order = if self.is_ordered { "ordered " } else { "" };
        format!(
            "{order}{:?}",
            self.table.schema().fields().iter().map(|f| f.data_type()).collect::<Vec<_>>()
        )
    }

    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        let of =
            |&column| self.statistics.columns.get::<usize>(column).cloned().unwrap_or_default();
        Statistics { columns: columns.iter().map(of).collect(), ..self.statistics }
    }

    fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    fn scan(&self, mut request: ScanRequest) -> Result<Morsels> {
        let width = request.columns.len();
        let (columns, filters): (Vec<_>, Vec<_>) = request.runtime_filters.drain(..).unzip();
        request.columns.extend(columns);
        let filtered =
            move |rows| Box::new(Filtered { rows, width, filters: filters.clone() }) as _;
        Ok(self.table.scan(request)?.map_ok(filtered).boxed())
    }
}

struct Filtered {
    /// The `width` columns that were asked for, then one for each filter.
    rows: Box<dyn Morsel>,
    width: usize,
    filters: Vec<Arc<dyn RuntimeFilter>>,
}

impl Morsel for Filtered {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        if !self.rows.next(cx, output)? {
            return Ok(false);
        }
        for (filter, column) in self.filters.iter().zip(output.columns.drain(self.width..)) {
            let (values, bounds) = (column.flatten(cx)?, filter.bounds());
            let in_bounds =
                Bitmap::from_fn(cx, output.len, |row| holds(&bounds, &values.value(row)));
            let passed = in_bounds.and(cx, &filter.matches(cx, &values));
            output.selection = Bitmap::intersect(cx, output.selection.as_ref(), Some(&passed));
        }
        Ok(true)
    }
}

fn holds(bounds: &Bounds, value: &Value) -> bool {
    if matches!(value, Value::Null) {
        return bounds.nulls;
    }
    let order = |bound: &Value| value.compare(bound).expect("a bound has its column's type");
    bounds.min.iter().all(|min| order(min).is_ge())
        && bounds.max.iter().all(|max| order(max).is_le())
}
