//! A caller's predicate on a table's rows.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Schema;
use photic_kernels::Expr;
use photic_kernels::context::Context;
use photic_kernels::expr::{Predicate, Scalar, TypedExpr};
use photic_kernels::vector::{Batch, Vector};

use crate::{Error, Result};

/// A boolean expression that gives the same answer each time that it meets a row.
#[derive(Clone)]
pub(super) struct Condition {
    pub(super) expr: TypedExpr,
    pub(super) text: String,
    /// The table's columns that it reads, in ascending order.
    pub(super) columns: Vec<usize>,
}

impl Condition {
    pub(super) fn new(predicate: &Expr, schema: &Schema) -> Result<Self> {
        let expr = predicate.bind(schema)?;
        Predicate::new(&expr)?;
        let text = expr.display(schema).to_string();
        if expr.is_volatile() {
            let cause = format!("`{text}` can change from one moment to the next");
            return Err(Error::invalid(format!("{cause}; put a constant in its place")));
        }
        Ok(Self { columns: expr.columns(), expr, text })
    }

    /// The same, for rows that have only the first `count` columns. The others are NULL.
    pub(super) fn on_first(&self, count: usize) -> Self {
        let expr = self.expr.replace(&mut |node| {
            let null = || TypedExpr::literal(Scalar::null(node.data_type().clone()));
            node.as_column().is_some_and(|column| column >= count).then(null)
        });
        Self { columns: expr.columns(), expr, text: self.text.clone() }
    }

    /// Marks the rows for which it is TRUE, given an array for each of its `columns`.
    pub(super) fn holds(&self, arrays: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let cx = Context::default();
        let columns = arrays.iter().map(|array| Vector::import(&cx, array));
        let batch =
            Batch { columns: columns.collect::<Result<_, _>>()?, len: rows, selection: None };
        let expr = self.expr.remap(|column| self.columns.partition_point(|&other| other < column));
        Ok(Predicate::new(&expr)?.select(&cx, &batch)?.export())
    }
}
