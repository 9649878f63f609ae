//! Casts that go in ahead of DataFusion's own, where its choice of a common type loses values.
//!
//! It brings a float and a decimal to a decimal, so `x > 0.5` would fail on NaN or 1e20, miss 1e-20,
//! and prune nothing. It brings a timestamp and a date or text to nanoseconds, which end in 2262.
//! Here the float wins, and so do Delta's microseconds.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Cast, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Projection, Union,
    Values, cast, lit,
};

use super::functions::{MICROSECONDS, in_microseconds};

/// Functions whose arguments all take one type.
const UNIFYING: &[&str] = &["coalesce", "nvl", "nullif", "greatest", "least", "make_array"];

/// Adds the casts to one node, whose inputs have theirs.
pub(super) fn coerce(mut plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let schema = match plan.inputs()[..] {
        [] if matches!(plan, LogicalPlan::Values(_)) => return coerce_values(plan),
        [] => return Ok(Transformed::no(plan)),
        [input] => input.schema().clone(),
        ref inputs => Arc::new(merge_schema(inputs)),
    };
    let mut changed = false;
    match &mut plan {
        LogicalPlan::Union(union) => return coerce_union(union),
        LogicalPlan::Join(join) => {
            join.on.iter_mut().for_each(|(a, b)| changed |= unify(vec![a, b], &schema));
        }
        _ => {}
    }
    let mut plan = map_under_names(plan, |expr| coerce_expr(expr, &schema))?;
    plan.transformed |= changed;
    Ok(plan)
}

/// Adds the casts to every node of an expression. A second call changes nothing.
pub(super) fn coerce_expr(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut node| {
        let changed = in_microseconds(&mut node, schema) | coerce_operands(&mut node, schema)?;
        Ok(Transformed::new_transformed(node, changed))
    })
}

/// Rewrites each expression of a node that is more than a column, and keeps its name.
pub(super) fn map_under_names(
    plan: LogicalPlan,
    mut rewrite: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&plan);
    let mut one = |expr: Expr| {
        if matches!(expr, Expr::Column(_)) {
            return Ok(Transformed::no(expr));
        }
        let new = rewrite(expr.clone())?;
        Ok(if new.transformed {
            new.update_data(|new| names.save(&expr).restore(new))
        } else {
            new
        })
    };
    plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut one),
        _ => one(expr),
    })
}

/// Casts the operands of `expr` that meet each other. True if it cast any.
fn coerce_operands(expr: &mut Expr, schema: &DFSchema) -> Result<bool> {
    use Operator::*;
    let operands: Vec<&mut Expr> = match expr {
        Expr::BinaryExpr(node) => match node.op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                vec![&mut node.left, &mut node.right]
            }
            _ => return Ok(false),
        },
        Expr::Between(node) => vec![&mut node.expr, &mut node.low, &mut node.high],
        Expr::InList(node) => node.list.iter_mut().chain([&mut *node.expr]).collect(),
        Expr::ScalarFunction(call) if UNIFYING.contains(&call.name()) => {
            call.args.iter_mut().collect()
        }
        Expr::ScalarFunction(call) if call.name() == "nvl2" => {
            call.args.iter_mut().skip(1).collect()
        }
        Expr::Case(node) => {
            let (mut tests, mut results): (Vec<_>, Vec<_>) = node
                .when_then_expr
                .iter_mut()
                .map(|(when, then)| (&mut **when, &mut **then))
                .unzip();
            tests.extend(node.expr.as_deref_mut());
            results.extend(node.else_expr.as_deref_mut());
            let typed =
                results.iter_mut().fold(false, |any, result| any | state_type(result, schema));
            return Ok(typed | unify(tests, schema) | unify(results, schema));
        }
        Expr::WindowFunction(call) => {
            let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            let keys = call.params.partition_by.iter_mut().chain(order);
            return Ok(keys.map(|key| merge_zeros(key, schema)).fold(false, |a, b| a | b));
        }
        _ => return Ok(false),
    };
    Ok(unify(operands, schema))
}

/// Casts a branch that has a CASE inside it to its own type. DataFusion walks a branch once for its
/// type and again for its NULLs, which would double the work at each level. True if it changed.
fn state_type(branch: &mut Expr, schema: &DFSchema) -> bool {
    let is_case = |node: &Expr| Ok(matches!(node, Expr::Case(_)));
    if !matches!(branch, Expr::Cast(_) | Expr::Case(_))
        && matches!(branch.exists(is_case), Ok(true))
        && let Ok(data_type) = branch.get_type(schema)
    {
        *branch = cast(std::mem::take(branch), data_type);
        return true;
    }
    false
}

/// Makes a float `key` one on which `-0.0` and `0.0` are the same to DataFusion's windows too.
pub(super) fn merge_zeros(key: &mut Expr, schema: &DFSchema) -> bool {
    let is_float = key.get_type(schema).is_ok_and(|data_type| data_type.is_floating());
    if is_float {
        *key = std::mem::take(key) + lit(0f32);
    }
    is_float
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
                // DataFusion gives a float this many digits on each side, unless a decimal needs more.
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

/// `plan` with each column brought to its type in `types`, where that has one.
fn with_types(plan: &Arc<LogicalPlan>, types: &[Option<DataType>]) -> Result<Arc<LogicalPlan>> {
    let columns = plan.schema().columns().into_iter().zip(types).map(|(column, to)| {
        let mut expr = Expr::Column(column.clone());
        match to {
            Some(to) if convert(&mut expr, to, plan.schema()) => {
                expr.alias_qualified(column.relation, column.name)
            }
            _ => expr,
        }
    });
    Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(columns.collect(), plan.clone())?)))
}

fn unify(operands: Vec<&mut Expr>, schema: &DFSchema) -> bool {
    let types = operands.iter().filter_map(|operand| operand.get_type(schema).ok());
    common_type(&types.collect::<Vec<_>>()).is_some_and(|common| {
        operands
            .into_iter()
            .map(|operand| convert(operand, &common, schema))
            .fold(false, |a, b| a | b)
    })
}

/// The type that wins among `types`, if they differ and DataFusion should not choose.
fn common_type(types: &[DataType]) -> Option<DataType> {
    let find = |test: fn(&DataType) -> bool| types.iter().find(|data_type| test(data_type));
    let float = find(|it| *it == DataType::Float64).or_else(|| find(|it| *it == DataType::Float32));
    let common = match (float, find(|it| matches!(it, DataType::Timestamp(..)))) {
        (Some(float), _) => float.clone(),
        _ if find(|it| matches!(it, DataType::Timestamp(TimeUnit::Nanosecond, _))).is_some() => {
            return None;
        }
        (_, Some(DataType::Timestamp(_, Some(zone)))) => {
            DataType::Timestamp(TimeUnit::Microsecond, Some(zone.clone()))
        }
        (_, naive) => naive.map(|_| MICROSECONDS)?,
    };
    types.iter().any(|other| *other != types[0]).then_some(common)
}

/// Brings `expr` to the type `to`, or else leaves it for DataFusion to judge. True if it changed.
fn convert(expr: &mut Expr, to: &DataType, schema: &DFSchema) -> bool {
    let Ok(from) = expr.get_type(schema) else { return false };
    *expr = match (&*expr, &from, to) {
        _ if from == *to => return false,
        // More digits than a float holds are parsed, since a cast would round them twice.
        (Expr::Literal(ScalarValue::Decimal128(Some(digits), _, scale), _), ..)
            if to.is_floating() && digits.unsigned_abs() >> f64::MANTISSA_DIGITS > 0 =>
        {
            cast(lit(format!("{digits}e{}", -i32::from(*scale))), to.clone())
        }
        _ if from.is_numeric() && to.is_floating() => cast(expr.clone(), to.clone()),
        (_, _, DataType::Timestamp(..))
            if from == DataType::Date32 || from.is_string() && !has_nanoseconds(expr) =>
        {
            cast(expr.clone(), to.clone())
        }
        _ => return false,
    };
    true
}

/// Whether `expr` is constant text with over six digits after a point.
fn has_nanoseconds(expr: &Expr) -> bool {
    let text = expr.as_literal().and_then(|value| value.try_as_str().flatten());
    text.is_some_and(|text| {
        let (_, fraction) = text.split_once('.').unwrap_or_default();
        fraction.bytes().take_while(u8::is_ascii_digit).count() > 6
    })
}
