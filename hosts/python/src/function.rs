//! A function in Python that SQL calls, on a batch of Arrow arrays at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;
use photic::arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use photic::arrow::compute::{cast, concat_batches};
use photic::arrow::datatypes::DataType;
use photic_datafusion::datafusion::common::{DataFusionError, Result};
use photic_datafusion::datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use pyo3::prelude::*;

use crate::capsule::Batches;
use crate::task::{IS_IN_FUNCTION, SIGNAL_INTERVAL};

/// Each call holds it to read. Python ends a thread that runs its code during shutdown by unwinding
/// it, which aborts the process, so shutdown waits here first.
static CALLS: RwLock<()> = RwLock::new(());
static IS_SHUTTING_DOWN: AtomicBool = AtomicBool::new(false);

/// Waits for the calls that are under way, and lets no other start.
#[pyfunction]
pub(crate) fn stop_functions(py: Python<'_>) -> PyResult<()> {
    IS_SHUTTING_DOWN.store(true, Ordering::SeqCst);
    while py.detach(|| CALLS.try_write_for(SIGNAL_INTERVAL).is_none()) {
        py.check_signals()?;
    }
    Ok(())
}

#[derive(Debug)]
pub(crate) struct Function {
    name: String,
    signature: Signature,
    result: DataType,
    /// From [`Batches`] of the arguments, in the types that they have in SQL, to those of the result.
    call: Arc<Py<PyAny>>,
}

impl Function {
    pub(crate) fn new(
        name: String,
        arguments: usize,
        result: DataType,
        call: Py<PyAny>,
        is_volatile: bool,
    ) -> Self {
        let volatility = if is_volatile { Volatility::Volatile } else { Volatility::Stable };
        Self { name, signature: Signature::any(arguments, volatility), result, call: call.into() }
    }

    /// An error is what Python raised, as text.
    fn call(&self, arguments: RecordBatch) -> Result<Batches, String> {
        let (_call, arguments) = (CALLS.read(), Batches(arguments.schema(), vec![arguments]));
        let call = |py: Python<'_>| {
            IS_IN_FUNCTION.set(true);
            let result = self.call.call1(py, (arguments,)).and_then(|it| Ok(it.extract(py)?));
            IS_IN_FUNCTION.set(false);
            result.map_err(|raised| raised.to_string())
        };
        let is_open = !IS_SHUTTING_DOWN.load(Ordering::SeqCst);
        let outcome = is_open.then(|| Python::try_attach(call)).flatten();
        outcome.unwrap_or_else(|| Err("Python is shutting down".into()))
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if call.number_rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(&self.result)));
        }
        let arrays = call.args.iter().map(|it| Ok(("argument", it.to_array(call.number_rows)?)));
        let arguments =
            RecordBatch::try_from_iter(arrays.collect::<Result<Vec<(_, ArrayRef)>>>()?)?;
        let Batches(schema, batches) = self.call(arguments).map_err(|cause| {
            let name = &self.name;
            let message =
                format!("the function `{name}` failed: {cause}; correct it, or its arguments");
            let error = photic::Error::new(photic::ErrorKind::InvalidInput, message);
            DataFusionError::External(error.into())
        })?;
        Ok(ColumnarValue::Array(cast(concat_batches(&schema, &batches)?.column(0), &self.result)?))
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.call, &other.call)
    }
}

impl Eq for Function {}

impl std::hash::Hash for Function {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
