//! Where what Spark computes depends on the types of the operands.
//!
//! Each node is given the type that Spark gives it, so those above it can go by that.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Float64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    BinaryExpr, Cast, ColumnarValue, Expr, ExprSchemable, Operator, TryCast, Volatility, cast,
    create_udf, lit, when,
};

use super::arithmetic::{compute, instant};
use super::coercion::{before_cast, common_type, convert, decimal, digits_of_type, unify};
use super::respell::{CAST, TRY_CAST, unknown};

pub(super) fn as_spark(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    // To Spark `1` is an INT, which bears on overflow and on the digits of decimals. Other values
    // are computed in 64 bits, so that `seconds * 1000` can fill a BIGINT column.
    let result = expr.get_type(schema)?;
    if result == DataType::Boolean || result.is_decimal() {
        expr = expr.transform_up(|node| Ok(narrow(node)))?.data;
    }
    Ok(expr.transform_up(|node| rewrite(node, schema))?.data)
}

fn narrow(expr: Expr) -> Transformed<Expr> {
    match expr {
        Expr::Literal(ScalarValue::Int64(Some(value)), _)
            if let Ok(value) = i32::try_from(value) =>
        {
            Transformed::yes(lit(value))
        }
        other => Transformed::no(other),
    }
}

/// Rewrites one node, whose operands have been, or refuses it.
fn rewrite(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    use Operator::*;
    match expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Plus | Minus | Multiply | Divide | Modulo),
            right,
        }) => match compute(*left, op, *right, schema)? {
            Some(result) => expr = result,
            None => return refuse("this quotient of decimals"),
        },
        Expr::BinaryExpr(BinaryExpr {
            ref mut left,
            op: Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom,
            ref mut right,
        }) => unify(vec![left, right], schema)?,
        Expr::Between(ref mut it) => unify(vec![&mut it.expr, &mut it.low, &mut it.high], schema)?,
        Expr::InList(ref mut it) => {
            unify(it.list.iter_mut().chain([&mut *it.expr]).collect(), schema)?
        }
        Expr::Case(ref mut it) => {
            let branches =
                it.when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then));
            let (mut tests, mut results): (Vec<_>, Vec<_>) = branches.unzip();
            tests.extend(it.expr.as_deref_mut());
            results.extend(it.else_expr.as_deref_mut());
            unify(tests, schema)?;
            unify(results, schema)?;
        }
        Expr::ScalarFunction(call) if !call.args.is_empty() => expr = function(call, schema)?,
        _ => {}
    }
    Ok(Transformed::yes(expr))
}

fn function(mut call: ScalarFunction, schema: &DFSchema) -> Result<Expr> {
    let types = call.args.iter().map(|it| it.get_type(schema)).collect::<Result<Vec<_>>>()?;
    let doubles = |mut values: Vec<Expr>| {
        values
            .iter_mut()
            .try_for_each(|it| convert(it, &DataType::Float64, schema))
            .map(|()| values)
    };
    let function = call.func.clone();
    let result = match (function.name(), &types[..]) {
        (name @ (CAST | TRY_CAST), [from, _]) => {
            let to = Expr::ScalarFunction(call.clone()).get_type(schema)?;
            let is_parsed = from.is_string() && call.args[0].as_literal().is_none();
            if from.is_temporal() != to.is_temporal()
                && ![from, &to].iter().any(|it| it.is_string() || it.is_null())
                || from.is_floating() && to.is_decimal()
                || is_parsed && name == TRY_CAST
            {
                return refuse(&format!("a cast from {from} to {to}"));
            }
            call.args[0] = before_cast(std::mem::take(&mut call.args[0]), from, &to);
            None
        }
        ("coalesce" | "greatest" | "least", _) => {
            unify(call.args.iter_mut().collect(), schema)?;
            None
        }
        // The result has the first operand's type, so that must survive the comparison's.
        ("nullif", [own, _]) => match common_type(&types) {
            Some(common) if common != *own && !own.is_floating() && !common.is_decimal() => {
                let mut pair = call.args.clone();
                unify(pair.iter_mut().collect(), schema)?;
                let same = pair.swap_remove(0).eq(pair.swap_remove(0));
                let null = lit(ScalarValue::try_from(own)?);
                return when(same, null).otherwise(call.args.swap_remove(0));
            }
            _ => {
                unify(call.args.iter_mut().collect(), schema)?;
                Some(own.clone()).filter(|own| !own.is_null())
            }
        },
        ("exp", [_]) => return Ok(fdlibm("exp", |x, _| libm::exp(x), doubles(call.args)?)),
        ("power", [_, _]) => return Ok(fdlibm("pow", libm::pow, doubles(call.args)?)),
        ("isnan", [_]) => return Ok(function.call(doubles(call.args)?).is_true()),
        ("round", [from]) if from.is_integer() => return Ok(call.args.swap_remove(0)),
        ("ceil" | "floor", [from]) if from.is_integer() => {
            return Ok(cast(call.args.swap_remove(0), DataType::Int64));
        }
        ("ceil" | "floor", [from]) if from.is_floating() => Some(DataType::Int64),
        ("ceil" | "floor", [from]) => {
            digits_of_type(from).map(|(whole, places)| decimal(whole + i8::from(places > 0), 0))
        }
        ("round", [from, ..]) if from.is_decimal() => {
            let wanted = match call.args.get(1).map(Expr::as_literal) {
                None => 0_i64,
                Some(Some(&ScalarValue::Int32(Some(places)))) => places.into(),
                Some(Some(&ScalarValue::Int64(Some(places)))) => places,
                Some(_) => return refuse("`round` to places that are not a constant"),
            };
            let kept = |places: i8| wanted.clamp(0, places.into()) as i8;
            digits_of_type(from).map(|(whole, places)| decimal(whole + 1, kept(places)))
        }
        // Spark rounds the digits that a float prints as.
        ("round", [_, _]) => return refuse("`round` to some places, except of a decimal"),
        ("date_trunc", [_, DataType::Date32]) => {
            convert(&mut call.args[1], &instant(), schema)?;
            None
        }
        _ => None,
    };
    Ok(result.into_iter().fold(Expr::ScalarFunction(call), cast))
}

/// A function of one or two doubles. Java's `StrictMath` and `libm` are both fdlibm, so they agree
/// to the last bit, which the system's library does not.
fn fdlibm(name: &str, function: fn(f64, f64) -> f64, arguments: Vec<Expr>) -> Expr {
    let apply = move |values: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(values)?;
        let [x, y] = [0, arrays.len() - 1].map(|at| arrays[at].as_primitive::<Float64Type>());
        let results: Float64Array = x.iter().zip(y).map(|(x, y)| Some(function(x?, y?))).collect();
        Ok(ColumnarValue::Array(Arc::new(results)))
    };
    let types = vec![DataType::Float64; arguments.len()];
    create_udf(name, types, DataType::Float64, Volatility::Immutable, Arc::new(apply))
        .call(arguments)
}

fn refuse<T>(what: &str) -> Result<T> {
    Err(unknown(what).into_inner())
}

/// Whether this is a cast, which the host may have added, to text that Spark spells another way.
pub(super) fn spells_unlike_spark(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    let (Expr::Cast(Cast { expr: value, .. }) | Expr::TryCast(TryCast { expr: value, .. })) = expr
    else {
        return Ok(false);
    };
    let from = value.get_type(schema)?;
    Ok(expr.get_type(schema)?.is_string()
        && (from.is_floating() || matches!(from, DataType::Timestamp(..))))
}
