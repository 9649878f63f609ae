//! A caller's predicate on a table's rows.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{FieldRef, Schema};
use photic_expr::{Evaluator, Expr, Predicate, Scalar, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};
use photic_txlog::Files;

use crate::read::padding;
use crate::{Error, Result};

/// A boolean expression over a table's columns.
#[derive(Clone)]
pub(crate) struct Condition {
    pub(crate) expr: TypedExpr,
    pub(crate) text: String,
    /// The table's columns that it reads, in ascending order.
    pub(crate) columns: Vec<usize>,
    /// The same condition on values as the log has them, before any padding.
    on_stored: TypedExpr,
}

impl Condition {
    /// A condition that gives the same answer each time that it meets a row.
    pub(crate) fn new(predicate: &Expr, schema: &Schema) -> Result<Self> {
        let condition = Self::of_one_pass(predicate, schema)?;
        if condition.expr.is_volatile() {
            let cause = format!("`{}` can change from one moment to the next", condition.text);
            return Err(Error::invalid(format!("{cause}; put a constant in its place")));
        }
        Ok(condition)
    }

    /// A condition that meets each row only once, and so may be random.
    pub(crate) fn of_one_pass(predicate: &Expr, schema: &Schema) -> Result<Self> {
        let expr = predicate.bind(schema)?;
        Predicate::new(&expr)?;
        let text = expr.display(schema).to_string();
        Ok(Self {
            columns: expr.columns(),
            on_stored: padding::on_stored(&expr, schema),
            text,
            expr,
        })
    }

    /// The files whose rows all match, if the condition reads only partition columns.
    pub(crate) fn matching_partitions(&self, files: &Files) -> Result<Option<Vec<usize>>> {
        let values = self.columns.iter().map(|&at| Ok(files.partition_values(at)?.cloned()));
        match values.collect::<Result<Option<Vec<_>>>>()? {
            Some(values) if !self.expr.is_volatile() => {
                Ok(Some(holds(&self.on_stored, &values, files.len())?.set_indices().collect()))
            }
            _ => Ok(None),
        }
    }

    /// The same, for rows that have only the first `count` columns. The others are NULL.
    pub(crate) fn on_first(&self, count: usize) -> Self {
        let [expr, on_stored] = [&self.expr, &self.on_stored].map(|expr| {
            expr.replace(&mut |node| {
                let null = || TypedExpr::literal(Scalar::null(node.data_type().clone()));
                node.as_column().is_some_and(|column| column >= count).then(null)
            })
        });
        Self { columns: expr.columns(), expr, on_stored, text: self.text.clone() }
    }

    /// Marks the rows for which it is TRUE, given an array for each of its `columns`.
    pub(crate) fn holds(&self, arrays: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        holds(&self.expr, arrays, rows)
    }

    /// The same condition for rows that are to be stored, as a query will see them.
    pub(crate) fn as_read(&self) -> Self {
        Self { expr: self.on_stored.clone(), ..self.clone() }
    }
}

fn holds(expr: &TypedExpr, arrays: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
    let cx = Context::default();
    let (expr, batch) = over_own_columns(&cx, expr, arrays, rows)?;
    Ok(Predicate::new(&expr)?.select(&cx, &batch)?.export())
}

/// The value of `expr` in each row of a table's `columns`.
pub(crate) fn evaluate(expr: &TypedExpr, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    let (cx, mut values) = (Context::default(), Vec::new());
    let read: Vec<_> = expr.columns().into_iter().map(|at| columns[at].clone()).collect();
    let (expr, batch) = over_own_columns(&cx, expr, &read, rows)?;
    Evaluator::new(std::slice::from_ref(&expr))?.evaluate(&cx, &batch, &mut values)?;
    Ok(values[0].flatten(&cx)?.export(&cx, expr.data_type())?)
}

/// `expr` over a batch of just the `arrays` that it reads.
fn over_own_columns(
    cx: &Context,
    expr: &TypedExpr,
    arrays: &[ArrayRef],
    rows: usize,
) -> Result<(TypedExpr, Batch)> {
    let (read, columns) = (expr.columns(), arrays.iter().map(|array| Vector::import(cx, array)));
    let batch = Batch { columns: columns.collect::<Result<_, _>>()?, len: rows, selection: None };
    Ok((expr.remap(|column| read.partition_point(|&other| other < column)), batch))
}

/// A row for a message: `a = 1 and b = 'x'`.
pub(crate) fn describe_row(rows: &RecordBatch, row: usize) -> Result<String> {
    let value = |(field, column): (&FieldRef, &ArrayRef)| {
        Ok(format!("{} = {}", field.name(), Scalar::from_array(column, row)?))
    };
    let values = rows.schema_ref().fields().iter().zip(rows.columns()).map(value);
    Ok(values.collect::<Result<Vec<_>>>()?.join(" and "))
}
