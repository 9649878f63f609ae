//! The value of a parameter, in the type that the same constant would have in SQL.

use std::sync::Arc;

use photic::arrow::array::{ArrayRef, StructArray};
use photic::arrow::compute::kernels::cast_utils::parse_decimal;
use photic::arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Fields};
use photic_datafusion::datafusion::common::ScalarValue;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyList, PyString};

use crate::error::Error;

const MAX_DIGITS: u8 = 38;

#[pyclass(frozen, from_py_object, module = "photic._native")]
#[derive(Clone)]
pub(crate) struct Parameter(pub(crate) ScalarValue);

#[pymethods]
impl Parameter {
    /// `value` is what `plain` in `_values.py` has given.
    #[new]
    fn new(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        scalar(value).map(Self)
    }
}

fn scalar(value: &Bound<'_, PyAny>) -> PyResult<ScalarValue> {
    Ok(if value.is_none() {
        ScalarValue::Null
    } else if value.is_instance_of::<PyBool>() {
        value.extract::<bool>()?.into()
    } else if value.is_instance_of::<PyFloat>() {
        value.extract::<f64>()?.into()
    } else if value.is_instance_of::<PyString>() {
        value.extract::<String>()?.into()
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        ScalarValue::Binary(Some(bytes.as_bytes().into()))
    } else if let Ok(int) = value.extract::<i64>() {
        i32::try_from(int).map_or(int.into(), Into::into)
    } else if let Ok(items) = value.cast::<PyList>() {
        list(items)?
    } else if let Ok(fields) = value.cast::<PyDict>() {
        structure(fields)?
    } else if let Ok(("decimal", text, digits, scale)) = value.extract::<(&str, &str, u8, i8)>() {
        let unscaled = parse_decimal::<Decimal128Type>(text, digits, scale).map_err(failed)?;
        ScalarValue::Decimal128(Some(unscaled), digits, scale)
    } else {
        match value.extract::<(&str, i64)>()? {
            ("date", days) => ScalarValue::Date32(days.try_into().ok()),
            ("instant", at) => ScalarValue::TimestampMicrosecond(Some(at), Some("UTC".into())),
            ("local time", at) => ScalarValue::TimestampMicrosecond(Some(at), None),
            ("time of day", at) => ScalarValue::Time64Microsecond(Some(at)),
            (_, span) => ScalarValue::DurationMicrosecond(Some(span)),
        }
    })
}

fn list(items: &Bound<'_, PyList>) -> PyResult<ScalarValue> {
    let items = items.iter().map(|it| scalar(&it)).collect::<PyResult<Vec<_>>>()?;
    let of = items.iter().try_fold(DataType::Null, |all, it| common_type(&all, &it.data_type()));
    let of = of.ok_or_else(|| Error::invalid("its items differ in type; give them all one"))?;
    let items = items.iter().map(|it| it.cast_to(&of)).collect::<Result<Vec<_>, _>>();
    Ok(ScalarValue::List(ScalarValue::new_list_nullable(&items.map_err(failed)?, &of)))
}

fn structure(members: &Bound<'_, PyDict>) -> PyResult<ScalarValue> {
    let (mut fields, mut arrays) = (Vec::new(), Vec::<ArrayRef>::new());
    for (name, value) in members {
        let value = scalar(&value)?;
        fields.push(Field::new(name.extract::<String>()?, value.data_type(), true));
        arrays.push(value.to_array().map_err(failed)?);
    }
    Ok(ScalarValue::Struct(
        StructArray::try_new(fields.into(), arrays, None).map_err(failed)?.into(),
    ))
}

/// The type of a list that has items of both.
fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Decimal128, Float64, Int32, Int64, List, Null, Struct};
    let field = |(a, b): (&FieldRef, &FieldRef)| {
        let common = common_type(a.data_type(), b.data_type()).filter(|_| a.name() == b.name())?;
        Some(Arc::new(Field::new(a.name(), common, true)))
    };
    // Before the point, and after it.
    let digits = |number: &DataType| match *number {
        Int32 => Some((10, 0)),
        Int64 => Some((19, 0)),
        Decimal128(all, scale) => Some((all - scale.unsigned_abs(), scale.unsigned_abs())),
        _ => None,
    };
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Int32, Int64) | (Int64, Int32) => Some(Int64),
        (Float64, other) | (other, Float64) => digits(other).map(|_| Float64),
        (List(a), List(b)) => field((a, b)).map(List),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            a.iter().zip(b).map(field).collect::<Option<Fields>>().map(Struct)
        }
        _ => {
            let (a, b) = digits(a).zip(digits(b))?;
            let (whole, scale) = (a.0.max(b.0), a.1.max(b.1));
            (whole + scale <= MAX_DIGITS).then(|| Decimal128(whole + scale, scale as i8))
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{cause}; give it as text, and cast that in SQL"))
}
