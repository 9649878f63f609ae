//! The check that a scalar subquery has at most one row for an outer row.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{AsArray, BooleanArray};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarUDF, Volatility, create_udf};

use crate::embed::error::invalid;

/// Whether `count` is one. More is an error.
pub(super) fn single_row(count: Expr) -> Expr {
    static FUNCTION: LazyLock<ScalarUDF> = LazyLock::new(|| {
        let (count, volatility) = (vec![DataType::Int64], Volatility::Immutable);
        create_udf("single_row", count, DataType::Boolean, volatility, Arc::new(check))
    });
    FUNCTION.call(vec![count])
}

fn check(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let counts = ColumnarValue::values_to_arrays(arguments)?;
    let counts = counts[0].as_primitive::<Int64Type>();
    if counts.iter().flatten().any(|count| count > 1) {
        let cause = "a subquery that is used as a value gave more than one row";
        return Err(invalid(format!("{cause}; aggregate it, or add LIMIT 1")));
    }
    Ok(ColumnarValue::Array(Arc::new(BooleanArray::from_unary(counts, |count| count == 1))))
}
