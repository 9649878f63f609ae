//! Arrow's values as Python's objects.

use photic::arrow::array::{Array, ArrayRef, AsArray};
use photic::arrow::compute::cast;
use photic::arrow::datatypes::{DataType, Float64Type, Int32Type, Int64Type, TimeUnit, UInt64Type};
use photic::arrow::error::ArrowError;
use photic::arrow::util::display::array_value_to_string;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};

use crate::error::Error;

/// The half of this that is easier in Python.
const HELPERS: &str = "photic._values";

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
        LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            objects(py, &as_type(List(item.clone()))?)
        }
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
