//! Keeps the host's sums from wrapping: each is taken in a wider type and then cast back, which is
//! an error if it does not fit.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Projection, Volatility, Window,
    WindowFunctionDefinition, cast, create_udf,
};

use crate::embed::error::to_host;

/// A sum of decimals has ten more digits than they do, which leaves room unless that passes 38.
const MAX_SAFE_DIGITS: u8 = 28;

/// `node`, which the host runs, with its sums checked.
pub(super) fn widened(node: LogicalPlan) -> Result<LogicalPlan> {
    let (mut calls, input) = match &node {
        LogicalPlan::Aggregate(it) => (it.aggr_expr.clone(), it.input.clone()),
        LogicalPlan::Window(it) => (it.window_expr.clone(), it.input.clone()),
        _ => return Ok(node),
    };
    let schema = node.schema().clone();
    let mut exprs: Vec<_> = schema.columns().into_iter().map(Expr::Column).collect();
    let first = exprs.len() - calls.len();
    let mut has_sums = false;
    for (at, call) in (first..).zip(&mut calls) {
        let (table, field) = schema.qualified_field(at);
        if let Some(wide) = widen(call.clone().unalias(), input.schema())? {
            *call = wide.alias_qualified(table.cloned(), field.name());
            let types = [call.get_type(input.schema())?, field.data_type().clone()];
            let narrow = narrowed(exprs[at].clone(), types);
            (exprs[at], has_sums) = (narrow.alias_qualified(table.cloned(), field.name()), true);
        }
    }
    let wide = match node {
        _ if !has_sums => return Ok(node),
        LogicalPlan::Aggregate(it) => {
            LogicalPlan::Aggregate(Aggregate::try_new(input, it.group_expr, calls)?)
        }
        _ => LogicalPlan::Window(Window::try_new(calls, input)?),
    };
    Projection::try_new_with_schema(exprs, wide.into(), schema).map(LogicalPlan::Projection)
}

/// `call` on a wider type, if it adds up values that could wrap.
fn widen(mut call: Expr, schema: &DFSchema) -> Result<Option<Expr>> {
    let (function, arguments) = match &mut call {
        Expr::AggregateFunction(it) => (&it.func, &mut it.params.args),
        Expr::WindowFunction(it) => match &it.fun {
            WindowFunctionDefinition::AggregateUDF(function) => (function, &mut it.params.args),
            WindowFunctionDefinition::WindowUDF(_) => return Ok(None),
        },
        _ => return Ok(None),
    };
    let ([value], true) = (&mut arguments[..], [sum_udaf(), avg_udaf()].contains(function)) else {
        return Ok(None);
    };
    let wide = match value.get_type(schema)? {
        DataType::Int64 | DataType::UInt64 => DataType::Decimal128(20, 0),
        DataType::Decimal128(digits, scale) if digits > MAX_SAFE_DIGITS => {
            DataType::Decimal256(digits, scale)
        }
        _ => return Ok(None),
    };
    *value = cast(value.clone(), wide);
    Ok(Some(call))
}

/// A cast that fails as Photic's own sums do.
fn narrowed(sum: Expr, [wide, narrow]: [DataType; 2]) -> Expr {
    let result = narrow.clone();
    let checked = move |sums: &[ColumnarValue]| {
        let overflow =
            photic_operators::Error::Overflow { operation: "sum", data_type: narrow.clone() };
        sums[0].cast_to(&narrow, None).map_err(|_| to_host(overflow))
    };
    create_udf("checked_sum", vec![wide], result, Volatility::Immutable, Arc::new(checked))
        .call(vec![sum])
}
