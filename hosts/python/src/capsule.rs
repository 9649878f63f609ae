//! Arrow's PyCapsule interface. Buffers cross by pointer, in both directions.

use std::ffi::CStr;

use photic::arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use photic::arrow::datatypes::{Schema, SchemaRef};
use photic::arrow::ffi::FFI_ArrowSchema;
use photic::arrow::ffi_stream::FFI_ArrowArrayStream;
use photic_datafusion::formats::display;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use crate::error::Error;
use crate::import::Imported;
use crate::values::objects;

const STREAM: &CStr = c"arrow_array_stream";
const SCHEMA: &CStr = c"arrow_schema";

/// The rows behind what `__arrow_c_stream__` has returned.
///
/// The Python half makes that call. A producer may let go of the GIL in it and read a stream of ours,
/// while PyO3 would still take this thread for attached.
#[expect(unsafe_code, reason = "the interface is C's")]
pub(crate) fn import(capsule: &Bound<'_, PyCapsule>) -> PyResult<Imported> {
    let pointer = capsule.pointer_checked(Some(STREAM))?.cast().as_ptr();
    // SAFETY: A capsule of this name points to an aligned, initialized stream, for as long as
    // `capsule` lives. This moves it out and leaves a released one, as the interface prescribes.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer) };
    Ok(capsule.py().detach(|| Imported::new(stream)).map_err(Error::from)?)
}

/// The next of the imported `rows`. Ctrl-C is an exception, even if their producer has caught it.
pub(crate) fn next(py: Python<'_>, rows: &mut Imported) -> PyResult<Option<RecordBatch>> {
    let next = py.detach(|| rows.next_batch());
    py.check_signals()?;
    next.map_err(|error| match error.to_string().contains("KeyboardInterrupt") {
        true => PyKeyboardInterrupt::new_err(()),
        false => Error::from(error).into(),
    })
}

/// All the rows of a frame, for SQL to scan any number of times.
#[pyclass(frozen, from_py_object, module = "photic._native")]
#[derive(Clone)]
pub(crate) struct Batches(pub(crate) SchemaRef, pub(crate) Vec<RecordBatch>);

#[pymethods]
impl Batches {
    #[new]
    fn new(stream: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let mut rows = import(stream)?;
        let all = std::iter::from_fn(|| next(stream.py(), &mut rows).transpose());
        let all = all.collect::<PyResult<_>>()?;
        Ok(Self(rows.schema(), all))
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep to its own types.
        drop(requested_schema);
        of_stream(py, RecordBatchIterator::new(self.1.clone().into_iter().map(Ok), self.0.clone()))
    }

    fn tuples<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let mut rows = Vec::new();
        for batch in &self.1 {
            let columns =
                batch.columns().iter().map(|it| objects(py, it)).collect::<PyResult<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                rows.push(PyTuple::new(py, columns.iter().map(|it| &it[row]))?);
            }
        }
        Ok(rows)
    }

    /// Each column's name, and then its values as text.
    fn cells(&self) -> Result<Vec<Vec<String>>, Error> {
        let all = self.at_least_one();
        Ok((0..self.0.fields().len())
            .map(|at| display::cells(&all, at))
            .collect::<Result<_, _>>()?)
    }

    /// They are the first of `count` rows.
    fn text(&self, count: Option<usize>, width: usize) -> Result<String, Error> {
        let all = self.at_least_one();
        Ok(display::plan(&all)
            .map_or_else(|| display::table(&all, count, width, "see show(max_rows)"), Ok)?)
    }
}

impl Batches {
    fn at_least_one(&self) -> Vec<RecordBatch> {
        self.1.iter().cloned().chain([RecordBatch::new_empty(self.0.clone())]).collect()
    }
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
