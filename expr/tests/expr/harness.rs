//! Seeded properties, and short ways to run one expression.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use photic_expr::Expr;
use photic_expr::{Evaluator, Predicate};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};

pub(crate) fn array(array: impl arrow::array::Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub(crate) fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

pub(crate) fn import(cx: &Context, table: &RecordBatch) -> Batch {
    let columns = table.columns().iter().map(|array| Vector::import(cx, array).unwrap());
    Batch { columns: columns.collect(), len: table.num_rows(), selection: None }
}

/// The values of `expr` as Arrow prints them, with commas between.
pub(crate) fn evaluate(table: &RecordBatch, expr: Expr) -> Result<String> {
    let (cx, expr, mut out) = (Context::default(), expr.bind(&table.schema())?, Vec::new());
    Evaluator::new(std::slice::from_ref(&expr))?.evaluate(&cx, &import(&cx, table), &mut out)?;
    let result = out[0].flatten(&cx)?.export(&cx, expr.data_type())?;
    let options = arrow::util::display::FormatOptions::new().with_null("NULL");
    let formatter = arrow::util::display::ArrayFormatter::try_new(&result, &options)?;
    Ok((0..result.len()).map(|row| formatter.value(row).to_string()).collect::<Vec<_>>().join(", "))
}

/// The rows for which `expr` is TRUE.
pub(crate) fn select(table: &RecordBatch, expr: Expr) -> Result<Vec<usize>> {
    let cx = Context::default();
    Ok(Predicate::new(&expr.bind(&table.schema())?)?
        .select(&cx, &import(&cx, table))?
        .ones()
        .collect())
}
