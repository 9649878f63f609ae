//! Single values, between Python's objects and Arrow's.

use std::sync::Arc;

use photic::arrow::array::{Array, ArrayRef, AsArray, StructArray};
use photic::arrow::compute::cast;
use photic::arrow::compute::kernels::cast_utils::parse_decimal;
use photic::arrow::datatypes::{
    DataType, Decimal128Type, Field, Float64Type, Int32Type, Int64Type, TimeUnit, UInt64Type,
};
use photic::arrow::error::ArrowError;
use photic::arrow::util::display::array_value_to_string;
use photic_datafusion::datafusion::common::ScalarValue;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyList, PyString, PyTuple};

use crate::error::Error;

/// The half of this that is easier in Python.
const HELPERS: &str = "photic._values";

/// A parameter's value, in the type that the same constant would have in SQL.
pub(crate) struct Scalar(pub(crate) ScalarValue);

impl FromPyObject<'_, '_> for Scalar {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let value = value.py().import(HELPERS)?.call_method1("plain", (value,))?;
        let failed = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("{value} is no parameter: {cause}; cast it in SQL"))
        };
        let own = |value: &Bound<'_, PyAny>| value.extract::<Self>().map(|it| it.0);
        Ok(Self(if value.is_none() {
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
            let items = items.iter().map(|it| own(&it)).collect::<PyResult<Vec<_>>>()?;
            let of = common_type(&items).ok_or_else(|| failed(&"its items differ in type"))?;
            let items = items.iter().map(|it| it.cast_to(&of)).collect::<Result<Vec<_>, _>>();
            ScalarValue::List(ScalarValue::new_list_nullable(
                &items.map_err(|it| failed(&it))?,
                &of,
            ))
        } else if let Ok(fields) = value.cast::<PyDict>() {
            let field = |(name, value): (Bound<'_, PyAny>, _)| {
                let array = own(&value)?.to_array().map_err(|it| failed(&it))?;
                Ok((
                    Arc::new(Field::new(
                        name.extract::<String>()?,
                        array.data_type().clone(),
                        true,
                    )),
                    array,
                ))
            };
            let (fields, arrays) =
                fields.iter().map(field).collect::<PyResult<(Vec<_>, Vec<_>)>>()?;
            ScalarValue::Struct(
                StructArray::try_new(fields.into(), arrays, None).map_err(|it| failed(&it))?.into(),
            )
        } else if let Ok(("decimal", text, digits, scale)) = value.extract::<(&str, &str, u8, i8)>()
        {
            let digits_of =
                parse_decimal::<Decimal128Type>(text, digits, scale).map_err(|it| failed(&it))?;
            ScalarValue::Decimal128(Some(digits_of), digits, scale)
        } else {
            match value.extract::<(&str, i64)>() {
                Ok(("date", days)) => ScalarValue::Date32(days.try_into().ok()),
                Ok(("instant", micros)) => {
                    ScalarValue::TimestampMicrosecond(Some(micros), Some("UTC".into()))
                }
                Ok(("local time", micros)) => ScalarValue::TimestampMicrosecond(Some(micros), None),
                Ok(("span", micros)) => ScalarValue::DurationMicrosecond(Some(micros)),
                _ => {
                    return Err(PyTypeError::new_err(format!(
                        "{} is no parameter; give a plain value",
                        value.repr()?
                    )));
                }
            }
        }))
    }
}

fn common_type(items: &[ScalarValue]) -> Option<DataType> {
    use DataType::{Float64, Int32, Int64, Null};
    items.iter().map(ScalarValue::data_type).try_fold(Null, |all, own| match (all, own) {
        (Null, other) | (other, Null) => Some(other),
        (Int32, wider @ (Int64 | Float64)) | (wider @ (Int64 | Float64), Int32) => Some(wider),
        (all, own) => (all == own).then_some(all),
    })
}

/// Each value of `array` as Python would have it. A struct or a map is a `dict`.
pub(crate) fn objects<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Bound<'py, PyAny>>> {
    use DataType::*;
    let helpers = py.import(HELPERS)?;
    let as_type = |to: DataType| cast(array, &to).map_err(Error::from);
    let each = |value: &dyn Fn(usize) -> PyResult<Bound<'py, PyAny>>| {
        let nulls = array.logical_nulls();
        let is_null = |row| nulls.as_ref().is_some_and(|it| it.is_null(row));
        (0..array.len())
            .map(|row| if is_null(row) { Ok(py.None().into_bound(py)) } else { value(row) })
            .collect()
    };
    let by_count = |maker: &str, unit: DataType| {
        let (maker, counts) =
            (helpers.getattr(maker)?, as_type(unit).and_then(|it| Ok(cast(&it, &Int64)?))?);
        each(&|row| maker.call1((counts.as_primitive::<Int64Type>().value(row),)))
    };
    let text = |row| {
        array_value_to_string(array, row).map_err(|it: ArrowError| PyErr::from(Error::from(it)))
    };
    match array.data_type() {
        Boolean => each(&|row| array.as_boolean().value(row).into_bound_py_any(py)),
        Int32 => each(&|row| array.as_primitive::<Int32Type>().value(row).into_bound_py_any(py)),
        Int64 => each(&|row| array.as_primitive::<Int64Type>().value(row).into_bound_py_any(py)),
        UInt64 => each(&|row| array.as_primitive::<UInt64Type>().value(row).into_bound_py_any(py)),
        Float64 => {
            each(&|row| array.as_primitive::<Float64Type>().value(row).into_bound_py_any(py))
        }
        Utf8View => each(&|row| array.as_string_view().value(row).into_bound_py_any(py)),
        BinaryView => {
            each(&|row| PyBytes::new(py, array.as_binary_view().value(row)).into_bound_py_any(py))
        }
        Int8 | Int16 | UInt8 | UInt16 | UInt32 => objects(py, &as_type(Int64)?),
        Float16 | Float32 => objects(py, &as_type(Float64)?),
        Utf8 | LargeUtf8 => objects(py, &as_type(Utf8View)?),
        Binary | LargeBinary | FixedSizeBinary(_) => objects(py, &as_type(BinaryView)?),
        Dictionary(_, values) => objects(py, &as_type((**values).clone())?),
        Date32 | Date64 => by_count("day", Date32),
        Timestamp(_, zone) => by_count(
            if zone.is_some() { "instant" } else { "local_time" },
            Timestamp(TimeUnit::Microsecond, zone.clone()),
        ),
        Time32(_) | Time64(_) => by_count("time_of_day", Time64(TimeUnit::Microsecond)),
        Duration(_) => by_count("span", Duration(TimeUnit::Microsecond)),
        number if number.is_decimal() => {
            each(&|row| helpers.call_method1("Decimal", (text(row)?,)))
        }
        LargeList(item) | FixedSizeList(item, _) => objects(py, &as_type(List(item.clone()))?),
        List(_) => each(&|row| {
            PyList::new(py, objects(py, &array.as_list::<i32>().value(row))?)?.into_bound_py_any(py)
        }),
        Map(..) => each(&|row| {
            let entries = array.as_map().value(row);
            helpers.call_method1(
                "mapping",
                (objects(py, entries.column(0))?, objects(py, entries.column(1))?),
            )
        }),
        Struct(fields) => {
            let columns = array
                .as_struct()
                .columns()
                .iter()
                .map(|it| objects(py, it))
                .collect::<PyResult<Vec<_>>>()?;
            let names = PyTuple::new(py, fields.iter().map(|it| it.name()))?;
            each(&|row| {
                helpers.call_method1(
                    "mapping",
                    (&names, Vec::from_iter(columns.iter().map(|it| &it[row]))),
                )
            })
        }
        _ => each(&|row| text(row)?.into_bound_py_any(py)),
    }
}
