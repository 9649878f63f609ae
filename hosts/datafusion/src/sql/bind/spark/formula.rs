//! Spark's meaning for expressions that the binder makes up, over values that it has already bound.

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Expr, ExprSchemable};
use photic_expr::{Binder, Dialect, Scalar, TypedExpr};
use photic_sql::Compiler;

use super::lower::lower;
use crate::embed::error::to_host;

/// The value of `sql`, in which `x` and `y` stand for `values`. Any more have a [`variable`].
pub(in crate::sql::bind) fn formula(
    dialect: &Dialect,
    sql: &str,
    values: &[Expr],
    schema: &DFSchema,
) -> Result<Expr> {
    let fields = values
        .iter()
        .enumerate()
        .map(|(at, it)| Ok(Field::new(variable(at), it.get_type(schema)?, true)));
    let columns = Schema::new(fields.collect::<Result<Vec<_>>>()?);
    with_leaves(&Compiler::new(dialect, &columns).compile(sql).map_err(to_host)?, values)
}

/// What a formula calls its value number `at`.
pub(super) fn variable(at: usize) -> String {
    ["x", "y"].get(at).map_or_else(|| format!("x{at}"), |&name| name.into())
}

/// The type in which values of these types meet, as in a `UNION`.
pub(in crate::sql::bind) fn common_type(
    dialect: &Dialect,
    types: impl IntoIterator<Item = DataType>,
) -> Result<DataType> {
    let mut types: Vec<_> = types.into_iter().collect();
    types.dedup();
    let values = types.into_iter().map(|it| TypedExpr::column(0, it)).collect();
    Ok(dialect
        .unify(values)
        .map_err(to_host)?
        .first()
        .map_or(DataType::Null, |it| it.data_type().clone()))
}

pub(in crate::sql::bind) fn cast(
    dialect: &Dialect,
    value: Expr,
    to: &DataType,
    schema: &DFSchema,
) -> Result<Expr> {
    match value.get_type(schema)? {
        from if from == *to => Ok(value),
        from => with_leaves(
            &dialect
                .cast(TypedExpr::column(0, from), to)
                .and_then(|it| it.cast(to))
                .map_err(to_host)?,
            &[value],
        ),
    }
}

/// `expr` over `leaves`, with what is constant computed.
pub(in crate::sql::bind) fn with_leaves(expr: &TypedExpr, leaves: &[Expr]) -> Result<Expr> {
    let known = expr.replace(&mut |part| {
        let value = leaves[part.as_column()?].as_literal()?.to_array().ok()?;
        Scalar::from_array(&value, 0).ok().map(TypedExpr::literal)
    });
    lower(&known.folded(), leaves)
}
