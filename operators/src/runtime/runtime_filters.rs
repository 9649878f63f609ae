//! Runtime filters (dynamic filters, sideways information passing) on their way down to a scan.
//!
//! A join's build side finishes before its probe side is opened, so the filter that it yields is
//! just an argument to `open`. Each node passes on those that it can trace to an input column.

use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_expr::source::RuntimeFilter;
use photic_expr::{Op, TypedExpr};

/// Filters on a node's output columns. A row that fails one is of no use to the query.
#[derive(Clone, Debug, Default)]
pub(crate) struct RuntimeFilters(pub(crate) Vec<(usize, Arc<dyn RuntimeFilter>)>);

impl RuntimeFilters {
    pub(crate) fn add(&mut self, column: usize, filter: Arc<dyn RuntimeFilter>) {
        let is_known = |(at, known): &(usize, _)| *at == column && Arc::ptr_eq(known, &filter);
        if !self.0.iter().any(is_known) {
            self.0.push((column, filter));
        }
    }

    /// The same filters on an input, whose columns `sources(c)` hold the values of column `c`.
    pub(crate) fn trace<I>(&self, sources: impl Fn(usize) -> I) -> Self
    where
        I: IntoIterator<Item = usize>,
    {
        let mut traced = Self::default();
        for (column, filter) in &self.0 {
            sources(*column).into_iter().for_each(|source| traced.add(source, filter.clone()));
        }
        traced
    }
}

/// The input column whose values `expr` returns, in memory, unchanged.
pub(crate) fn source_column(expr: &TypedExpr) -> Option<usize> {
    let is_text =
        |t: &DataType| matches!(t, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
    let keeps_values = |from: &DataType, to: &DataType| match (from, to) {
        (DataType::Decimal128(_, from), DataType::Decimal128(_, to)) => from == to,
        _ => from.is_integer() && to.is_integer() || is_text(from) && is_text(to),
    };
    match (expr.op(), expr.args()) {
        (Op::Cast(to), [value]) if keeps_values(value.data_type(), to) => source_column(value),
        _ => expr.as_column(),
    }
}
