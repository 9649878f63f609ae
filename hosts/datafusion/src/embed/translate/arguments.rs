//! The arguments of calls between Photic and the host, in either direction.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_array};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Float32Type, Float64Type};
use datafusion::common::Column;
use datafusion::common::float_semantics::has_float_leaf;
use photic_kernels::Result;

/// The column that stands for a call's argument.
pub(super) fn argument(position: usize) -> Column {
    Column::new_unqualified(format!("argument{position}"))
}

/// `values` with every NaN, at any depth, made the positive one. The host orders floats by their
/// bits, so it tells NaNs apart and ranks a negative one below all numbers.
pub(super) fn with_plain_nans(values: &ArrayRef) -> Result<ArrayRef> {
    fn replace<T: ArrowPrimitiveType>(
        values: &ArrayRef,
        is_nan: impl Fn(T::Native) -> bool,
        nan: T::Native,
    ) -> ArrayRef {
        let floats = values.as_primitive::<T>();
        if !floats.values().iter().fold(false, |found, &float| found | is_nan(float)) {
            return values.clone();
        }
        Arc::new(floats.unary::<_, T>(|float| if is_nan(float) { nan } else { float }))
    }
    Ok(match values.data_type() {
        DataType::Float32 => replace::<Float32Type>(values, f32::is_nan, f32::NAN),
        DataType::Float64 => replace::<Float64Type>(values, f64::is_nan, f64::NAN),
        nested if has_float_leaf(nested) => {
            let data = values.to_data();
            let children = data.child_data().iter().map(|child| make_array(child.clone()));
            let children = children.map(|child| Ok(with_plain_nans(&child)?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => values.clone(),
    })
}
