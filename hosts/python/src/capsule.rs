//! Arrow's PyCapsule interface. Buffers cross by pointer, in both directions.

use std::ffi::CStr;

use photic::arrow::array::RecordBatchReader;
use photic::arrow::datatypes::Schema;
use photic::arrow::ffi::FFI_ArrowSchema;
use photic::arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::Error;

const STREAM: &CStr = c"arrow_array_stream";
const SCHEMA: &CStr = c"arrow_schema";

/// The rows of an object that has `__arrow_c_stream__`.
#[expect(unsafe_code, reason = "the interface is C's")]
pub(crate) fn import(py: Python<'_>, rows: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = rows.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?.cast().as_ptr();
    // SAFETY: A capsule of this name points to an aligned, initialized stream, for as long as
    // `capsule` lives. This moves it out and leaves a released one, as the interface prescribes.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer) };
    Ok(py.detach(|| RecordBatchStreamReader::try_new(stream)).map_err(Error::from)?)
}

pub(crate) fn of_stream(
    py: Python<'_>,
    rows: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(rows)), STREAM)
}

pub(crate) fn of_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowSchema::try_from(schema).map_err(Error::from)?, SCHEMA)
}
