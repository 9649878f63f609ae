//! Casts that go in ahead of DataFusion's own, where its choice of a common type loses values.
//!
//! It brings a float and a decimal to a decimal, so `x > 0.5` would fail on NaN or 1e20, miss 1e-20,
//! and prune nothing. It brings a timestamp and a date or literal to nanoseconds, which end in 2262.
//! Here the float wins, and so do Delta's microseconds.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Cast, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Projection, Union,
    Values, cast, lit,
};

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
    let names = NamePreserver::new(&plan);
    let mut plan = plan.map_expressions(|expr| {
        if matches!(expr, Expr::Column(_)) {
            return Ok(Transformed::no(expr));
        }
        let coerced = expr.clone().transform_up(|mut node| {
            let changed = coerce_operands(&mut node, &schema)?;
            Ok(Transformed::new_transformed(node, changed))
        })?;
        if !coerced.transformed {
            return Ok(coerced);
        }
        Ok(coerced.update_data(|coerced| names.save(&expr).restore(coerced)))
    })?;
    plan.transformed |= changed;
    Ok(plan)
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
            return Ok(unify(tests, schema) | unify(results, schema));
        }
        Expr::InSubquery(InSubquery { expr, subquery, .. })
        | Expr::SetComparison(SetComparison { expr, subquery, .. }) => {
            return coerce_with_subquery(expr, &mut subquery.subquery, schema);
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

/// Casts `expr` and the one column of `subquery` that it is compared with.
fn coerce_with_subquery(
    expr: &mut Expr,
    subquery: &mut Arc<LogicalPlan>,
    schema: &DFSchema,
) -> Result<bool> {
    let Ok([column]) = <[_; 1]>::try_from(subquery.schema().columns()) else { return Ok(false) };
    let mut value = Expr::Column(column);
    let types = [expr.get_type(schema)?, value.get_type(subquery.schema())?];
    if types[0] == types[1] {
        return Ok(false);
    }
    if let Some(common) = common_type(&types) {
        convert(expr, &common, schema);
        convert(&mut value, &common, subquery.schema());
    }
    // A cast column would keep its name, and be taken for itself by a correlation that reads it.
    let renamed = Projection::try_new(vec![value.alias("__value")], subquery.clone())?;
    *subquery = Arc::new(LogicalPlan::Projection(renamed));
    Ok(true)
}

/// Makes a float `key` one on which `-0.0` and `0.0` are the same to DataFusion's windows too.
pub(super) fn merge_zeros(key: &mut Expr, schema: &DFSchema) -> bool {
    let is_float = key.get_type(schema).is_ok_and(|data_type| data_type.is_floating());
    if is_float {
        *key = std::mem::take(key) + lit(0f32);
    }
    is_float
}

/// `VALUES` comes with its casts in place, so those that made a float a decimal are taken back.
fn coerce_values(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Values(Values { values, schema }) = &plan else {
        return Ok(Transformed::no(plan));
    };
    let empty = DFSchema::empty();
    let has_float = |&column: &usize| {
        let DataType::Decimal128(precision, scale) = *schema.field(column).data_type() else {
            return false;
        };
        let digits = [i32::from(precision) - i32::from(scale), scale.into()];
        values.iter().any(|row| match &row[column] {
            // DataFusion gives a float this many digits on each side, unless a decimal needs more.
            Expr::Cast(cell) => match cell.expr.get_type(&empty) {
                Ok(DataType::Float64) => digits.contains(&15),
                Ok(DataType::Float32) => digits.contains(&7),
                _ => false,
            },
            _ => false,
        })
    };
    let columns: Vec<_> = (0..schema.fields().len()).filter(has_float).collect();
    if columns.is_empty() {
        return Ok(Transformed::no(plan));
    }
    let mut values = values.clone();
    for column in columns {
        let cells = values.iter_mut().map(|row| &mut row[column]);
        let uncast = cells.map(|cell| {
            if let Expr::Cast(Cast { expr, .. }) = cell {
                *cell = std::mem::take(expr);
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
    let common = find(|data_type| *data_type == DataType::Float64)
        .or_else(|| find(|data_type| *data_type == DataType::Float32))
        .or_else(|| {
            find(|data_type| matches!(data_type, DataType::Timestamp(TimeUnit::Microsecond, _)))
        })?;
    types.iter().any(|other| other != common).then(|| common.clone())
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
        (_, _, DataType::Timestamp(..)) if from == DataType::Date32 || is_in_microseconds(expr) => {
            cast(expr.clone(), to.clone())
        }
        (
            Expr::Cast(Cast { expr: text, .. }),
            DataType::Timestamp(TimeUnit::Nanosecond, zone),
            DataType::Timestamp(unit, _),
        ) if is_in_microseconds(text) => {
            cast((**text).clone(), DataType::Timestamp(*unit, zone.clone()))
        }
        _ => return false,
    };
    true
}

/// Whether `expr` is constant text with at most six digits after a point.
fn is_in_microseconds(expr: &Expr) -> bool {
    let text = expr.as_literal().and_then(|value| value.try_as_str().flatten());
    text.is_some_and(|text| {
        let (_, fraction) = text.split_once('.').unwrap_or_default();
        fraction.bytes().take_while(u8::is_ascii_digit).count() <= 6
    })
}
