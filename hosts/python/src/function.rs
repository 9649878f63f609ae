//! A function in Python that SQL calls, on a batch of Arrow arrays at a time.

use std::sync::Arc;

use photic::arrow::array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchOptions};
use photic::arrow::compute::concat;
use photic::arrow::datatypes::{DataType, Field, Schema};
use photic_datafusion::datafusion::common::{DataFusionError, Result};
use photic_datafusion::datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use pyo3::prelude::*;

use crate::capsule::{self, Batches};

#[derive(Debug)]
pub(crate) struct Function {
    name: String,
    signature: Signature,
    result: DataType,
    /// From a stream of the arguments, and their number of rows, to [`Batches`] of the result.
    call: Arc<Py<PyAny>>,
}

impl Function {
    /// `types` are those of its arguments, and then that of its result.
    pub(crate) fn new(name: &str, types: &Schema, call: Py<PyAny>, is_volatile: bool) -> Self {
        let mut types: Vec<_> = types.fields().iter().map(|it| it.data_type().clone()).collect();
        let (result, volatility) = (
            types.pop().unwrap_or(DataType::Null),
            if is_volatile { Volatility::Volatile } else { Volatility::Stable },
        );
        let signature = if types.is_empty() {
            Signature::nullary(volatility)
        } else {
            Signature::exact(types, volatility)
        };
        Self { name: name.to_lowercase(), signature, result, call: call.into() }
    }

    fn invoke(&self, py: Python<'_>, arguments: RecordBatch) -> PyResult<Batches> {
        let (rows, schema) = (arguments.num_rows(), arguments.schema());
        let stream = capsule::of_stream(py, RecordBatchIterator::new([Ok(arguments)], schema))?;
        Ok(self.call.bind(py).call1((stream, rows))?.extract()?)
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
        let arrays = call
            .args
            .iter()
            .map(|it| it.to_array(call.number_rows))
            .collect::<Result<Vec<ArrayRef>>>()?;
        let fields: Vec<_> =
            arrays.iter().map(|it| Field::new("argument", it.data_type().clone(), true)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(call.number_rows));
        let arguments =
            RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options)?;
        let outcome = Python::try_attach(|py| {
            self.invoke(py, arguments).map_err(|raised| raised.to_string())
        });
        let Batches(_, batches) =
            outcome.unwrap_or_else(|| Err("Python is shutting down".into())).map_err(|cause| {
                let message = format!(
                    "the function `{}` failed: {cause}; correct it, or its arguments",
                    self.name
                );
                DataFusionError::External(
                    photic::Error::new(photic::ErrorKind::InvalidInput, message).into(),
                )
            })?;
        let parts: Vec<_> = batches.iter().map(|it| it.column(0).as_ref()).collect();
        let empty = photic::arrow::array::new_empty_array(&self.result);
        Ok(ColumnarValue::Array(if parts.is_empty() {
            empty
        } else {
            photic::arrow::compute::cast(&concat(&parts)?, &self.result)?
        }))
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
