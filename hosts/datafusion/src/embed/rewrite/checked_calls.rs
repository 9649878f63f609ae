//! Calls that DataFusion would compute wrongly, with no error.
//!
//! - Its shifts take their count modulo the width, so `1 << 64` is 1, and lose bits to the left.
//! - Its functions that match a list's elements compare floats by their bits, so `-0.0` is not `0.0`.
//! - Its `TRY_CAST` to nanoseconds gives NULL for a sound time in a distant year.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::float_semantics::{has_float_leaf, normalize_floats};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, TryCast, Volatility,
};

use crate::embed::error::invalid;
use crate::embed::registry_function::RegistryFunction;

/// The functions that look for equal values inside their arguments.
const MATCHING: &[&str] = &[
    "array_has",
    "array_has_all",
    "array_has_any",
    "array_position",
    "array_positions",
    "array_remove",
    "array_remove_all",
    "array_remove_n",
    "array_replace",
    "array_replace_all",
    "array_replace_n",
    "nullif",
];

/// Rewrites one node, if it is a shift or matches floats. True if it changed.
pub(crate) fn check_call(expr: &mut Expr, schema: &DFSchema) -> bool {
    use Operator::{BitwiseShiftLeft, BitwiseShiftRight};
    let type_of = |expr: &Expr| expr.get_type(schema).unwrap_or(DataType::Null);
    if let Expr::BinaryExpr(BinaryExpr {
        left,
        op: op @ (BitwiseShiftLeft | BitwiseShiftRight),
        right,
    }) = &*expr
        && type_of(expr).is_integer()
    {
        let shift = RegistryFunction::udf(if *op == BitwiseShiftLeft { "<<" } else { ">>" });
        *expr = shift.call(vec![Expr::clone(left), Expr::clone(right)]);
        return true;
    }
    let Expr::ScalarFunction(call) = expr else { return false };
    let first = || call.args.first().map_or(DataType::Null, type_of);
    let matches_floats = match call.name() {
        "get_field" | "map_extract" => matches!(first(), DataType::Map(entries, _)
            if matches!(entries.data_type(), DataType::Struct(pair) if has_float_leaf(pair[0].data_type()))),
        name => MATCHING.contains(&name) && first().is_nested(),
    };
    let mut changed = false;
    for argument in call.args.iter_mut().filter(|_| matches_floats) {
        if has_float_leaf(&type_of(argument)) && !Checked::NormalizeFloats.is_root_of(argument) {
            *argument = Checked::NormalizeFloats.call(vec![std::mem::take(argument)]);
            changed = true;
        }
    }
    changed
}

/// Rewrites one node, if it is a `TRY_CAST` to nanoseconds, which is what DataFusion makes of a plain
/// `TIMESTAMP`. True if it changed.
pub(crate) fn check_time_range(expr: &mut Expr, schema: &DFSchema) -> bool {
    if let Expr::TryCast(TryCast { expr: time, field }) = expr
        && let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type()
        && time.get_type(schema).is_ok_and(|it| it.is_string() || it.is_temporal())
    {
        *expr = Checked::TryCastToNanoseconds(zone.clone()).call(vec![std::mem::take(time)]);
        return true;
    }
    false
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Checked {
    /// Its argument, with one zero and one NaN.
    NormalizeFloats,
    /// In this time zone.
    TryCastToNanoseconds(Option<Arc<str>>),
}

impl Checked {
    fn call(self, args: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(args)
    }

    fn is_root_of(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::ScalarFunction(call) if call.func.inner().downcast_ref() == Some(self))
    }
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self {
            Self::NormalizeFloats => "normalize_floats",
            Self::TryCastToNanoseconds(_) => "try_cast_to_nanoseconds",
        }
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(match self {
            Self::NormalizeFloats => arguments[0].clone(),
            Self::TryCastToNanoseconds(zone) => {
                DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())
            }
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let args = call.args.iter().map(|arg| arg.to_array(call.number_rows));
        let args = args.collect::<Result<Vec<_>>>()?;
        Ok(ColumnarValue::Array(match self {
            Self::NormalizeFloats => normalize_floats(&args[0]),
            Self::TryCastToNanoseconds(zone) => try_cast_to_nanoseconds(&args[0], zone)?,
        }))
    }
}

fn try_cast_to_nanoseconds(times: &ArrayRef, zone: &Option<Arc<str>>) -> Result<ArrayRef> {
    let in_unit = |unit| cast(times, &DataType::Timestamp(unit, zone.clone()));
    let nanoseconds = in_unit(TimeUnit::Nanosecond)?;
    if nanoseconds.null_count() > times.logical_null_count()
        && nanoseconds.null_count() > in_unit(TimeUnit::Microsecond)?.null_count()
    {
        let cause =
            "a time is outside the years 1677 to 2262, which are all that nanoseconds reach";
        return Err(invalid(format!("{cause}; cast it to TIMESTAMP(6)")));
    }
    Ok(nanoseconds)
}
