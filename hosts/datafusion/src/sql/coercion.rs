//! The types of results, where DataFusion's choice would lose values.
//!
//! The branches of a `CASE`, the inputs of a `UNION` and the like meet in the type that a comparison
//! of them would.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{
    Cast, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Union, Values,
};

use super::functions::timestamps::in_microseconds;
use crate::embed::rewrite::checked_calls::check_call;
use crate::embed::rewrite::coercion::{
    branches, coerce_node, coerce_operands, common_type, unify, with_types,
};

/// Functions whose arguments all take one type.
const UNIFYING: &[&str] = &["coalesce", "nvl", "nullif", "greatest", "least", "make_array"];

/// Adds the casts to one node, whose inputs have theirs.
pub(super) fn coerce(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match &plan {
        LogicalPlan::Values(_) => coerce_values(plan),
        LogicalPlan::Union(union) => coerce_union(union),
        _ => coerce_node(plan, coerce_expr),
    }
}

/// Adds the casts to every node of an expression. A second call changes nothing.
pub(super) fn coerce_expr(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut node| {
        let changed = in_microseconds(&mut node, schema)
            | coerce_operands(&mut node, schema)
            | coerce_results(&mut node, schema)
            | check_call(&mut node, schema);
        Ok(Transformed::new_transformed(node, changed))
    })
}

/// Casts the operands of `expr` that may become its value. True if it cast any.
fn coerce_results(expr: &mut Expr, schema: &DFSchema) -> bool {
    let results = match expr {
        Expr::ScalarFunction(call) if UNIFYING.contains(&call.name()) => {
            call.args.iter_mut().collect()
        }
        Expr::ScalarFunction(call) if call.name() == "nvl2" => {
            call.args.iter_mut().skip(1).collect()
        }
        Expr::Case(node) => branches(node).collect(),
        _ => return false,
    };
    unify(results, schema)
}

/// `VALUES` comes with its casts in place, so those to a type that loses values are taken back.
fn coerce_values(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let empty = DFSchema::empty();
    let plan = plan.map_expressions(|cell| coerce_expr(cell, &empty))?;
    let LogicalPlan::Values(Values { values, schema }) = &plan.data else { return Ok(plan) };
    let is_lossy = |&column: &usize| {
        let mut cast_from = values.iter().filter_map(|row| match &row[column] {
            Expr::Cast(cell) => cell.expr.get_type(&empty).ok(),
            _ => None,
        });
        match *schema.field(column).data_type() {
            DataType::Decimal128(precision, scale) => {
                // DataFusion gives a float this many digits on each side, unless a decimal needs
                // more.
                let digits = [i32::from(precision) - i32::from(scale), scale.into()];
                cast_from.any(|from| match from {
                    DataType::Float64 => digits.contains(&15),
                    DataType::Float32 => digits.contains(&7),
                    _ => false,
                })
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                let types: Vec<_> = cast_from.collect();
                types.contains(&DataType::Date32)
                    && types.iter().all(DataType::is_temporal)
                    && common_type(&types).is_some()
            }
            _ => false,
        }
    };
    // A date plus some hours has become a timestamp.
    let is_retyped = |column: usize| {
        let differs = |row: &Vec<Expr>| {
            row[column].get_type(&empty).is_ok_and(|it| it != *schema.field(column).data_type())
        };
        plan.transformed && values.iter().any(differs)
    };
    let lossy: Vec<_> = (0..schema.fields().len()).filter(is_lossy).collect();
    if lossy.is_empty() && !(0..schema.fields().len()).any(is_retyped) {
        return Ok(plan);
    }
    let mut values = values.clone();
    for column in (0..schema.fields().len()).filter(|&it| lossy.contains(&it) || is_retyped(it)) {
        let cells = values.iter_mut().map(|row| &mut row[column]);
        let uncast = cells.map(|cell| {
            match cell {
                Expr::Cast(Cast { expr, .. }) if lossy.contains(&column) => {
                    *cell = std::mem::take(expr);
                }
                Expr::Literal(value, _) if value.is_null() => *value = ScalarValue::Null,
                _ => {}
            }
            cell
        });
        unify(uncast.collect(), &empty);
    }
    LogicalPlanBuilder::values(values)?.build().map(Transformed::yes)
}

fn coerce_union(union: &Union) -> Result<Transformed<LogicalPlan>> {
    let common = |column: usize| {
        let fields = union.inputs.iter().filter_map(|input| input.schema().fields().get(column));
        common_type(&fields.map(|field| field.data_type().clone()).collect::<Vec<_>>())
    };
    let types: Vec<_> = (0..union.schema.fields().len()).map(common).collect();
    if types.iter().all(Option::is_none) {
        return Ok(Transformed::no(LogicalPlan::Union(union.clone())));
    }
    let inputs = union.inputs.iter().map(|input| with_types(input, &types));
    let union = Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?)?;
    Ok(Transformed::yes(LogicalPlan::Union(union)))
}
