//! Casts that go in ahead of DataFusion's own, where its choice of a common type loses values.
//!
//! It brings a float and a decimal to a decimal, so `x > 0.5` would fail on NaN or 1e20, miss 1e-20,
//! and prune nothing. It brings a timestamp and a date or text to nanoseconds, which end in 2262.
//! For those two kinds we ask [`photic_expr::common_type`], by which the float wins, and so do
//! Delta's microseconds.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Case, Expr, ExprSchemable, LogicalPlan, Operator, Projection, cast, lit,
};

/// Adds the casts to a join's keys, and by `coerce_expr` to each expression of a node whose inputs
/// have theirs.
pub(crate) fn coerce_node(
    mut plan: LogicalPlan,
    coerce_expr: fn(Expr, &DFSchema) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let schema = match plan.inputs()[..] {
        [] => return Ok(Transformed::no(plan)),
        [input] => input.schema().clone(),
        ref inputs => Arc::new(merge_schema(inputs)),
    };
    let mut changed = false;
    if let LogicalPlan::Join(join) = &mut plan {
        join.on.iter_mut().for_each(|(a, b)| changed |= unify(vec![a, b], &schema));
    }
    let mut plan = map_under_names(plan, |expr| coerce_expr(expr, &schema))?;
    plan.transformed |= changed;
    Ok(plan)
}

/// Rewrites each expression of a node that is more than a column, and keeps its name.
pub(crate) fn map_under_names(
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

/// Casts the operands that `expr` compares, which leaves its own type as it is. True if it cast any.
pub(crate) fn coerce_operands(expr: &mut Expr, schema: &DFSchema) -> bool {
    use Operator::*;
    let operands: Vec<&mut Expr> = match expr {
        Expr::BinaryExpr(node) => match node.op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                vec![&mut node.left, &mut node.right]
            }
            _ => return false,
        },
        Expr::Between(node) => vec![&mut node.expr, &mut node.low, &mut node.high],
        Expr::InList(node) => node.list.iter_mut().chain([&mut *node.expr]).collect(),
        Expr::Case(node) => {
            let typed = branches(node).fold(false, |any, it| any | state_type(it, schema));
            let tests = node.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
            return typed | unify(tests.chain(node.expr.as_deref_mut()).collect(), schema);
        }
        Expr::WindowFunction(call) => {
            let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            let keys = call.params.partition_by.iter_mut().chain(order);
            return keys.map(|key| merge_zeros(key, schema)).fold(false, |a, b| a | b);
        }
        _ => return false,
    };
    unify(operands, schema)
}

/// The values that `case` may give.
pub(crate) fn branches(case: &mut Case) -> impl Iterator<Item = &mut Expr> {
    let results = case.when_then_expr.iter_mut().map(|(_, then)| &mut **then);
    results.chain(case.else_expr.as_deref_mut())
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
fn merge_zeros(key: &mut Expr, schema: &DFSchema) -> bool {
    let is_float = key.get_type(schema).is_ok_and(|data_type| data_type.is_floating());
    if is_float {
        *key = std::mem::take(key) + lit(0f32);
    }
    is_float
}

pub(crate) fn unify(operands: Vec<&mut Expr>, schema: &DFSchema) -> bool {
    let types = operands.iter().filter_map(|operand| operand.get_type(schema).ok());
    common_type(&types.collect::<Vec<_>>()).is_some_and(|common| {
        operands
            .into_iter()
            .map(|operand| convert(operand, &common, schema))
            .fold(false, |a, b| a | b)
    })
}

/// The type that Photic brings `types` to, if they differ and are of a kind that DataFusion gets
/// wrong.
pub(crate) fn common_type(types: &[DataType]) -> Option<DataType> {
    use DataType::{Float32, Int64, Timestamp};
    let (least, is_of_kind): (_, fn(&DataType) -> bool) = match types {
        _ if types.iter().all(|it| *it == types[0]) => return None,
        _ if types.iter().any(DataType::is_floating) => (Float32, DataType::is_numeric),
        _ if types.iter().any(|it| matches!(it, Timestamp(..))) => {
            (MICROSECONDS, DataType::is_temporal)
        }
        _ => return None,
    };
    // SQL spells a float's constants as decimals, so those widen it no more than integers do.
    let operands = types.iter().filter(|it| is_of_kind(it));
    let mut operands = operands.map(|it| if it.is_decimal() { &Int64 } else { it });
    let common =
        operands.try_fold(least, |common, next| photic_expr::common_type(&common, next))?;
    (!matches!(common, Timestamp(TimeUnit::Nanosecond, _))).then_some(common)
}

/// Brings `expr` to the type `to`, or else leaves it for DataFusion to judge. True if it changed.
pub(crate) fn convert(expr: &mut Expr, to: &DataType, schema: &DFSchema) -> bool {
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

/// SQL's `TIMESTAMP`.
pub(crate) const MICROSECONDS: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// `plan` with each column brought to its type in `types`, where that has one.
pub(crate) fn with_types(
    plan: &Arc<LogicalPlan>,
    types: &[Option<DataType>],
) -> Result<Arc<LogicalPlan>> {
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
