//! Runs a UDF as a kernel.

use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_kernels::vector::Flat;
use photic_kernels::{Error, Result};

use super::kernel::{Invocation, Kernel};
use super::properties::{Function, Properties, Purity};
use super::udf::ScalarFunction;

/// What a UDF is taken to cost for a row: far more than any built-in function.
const UNKNOWN_COST: usize = 1000;

impl From<Arc<dyn ScalarFunction>> for Function {
    fn from(udf: Arc<dyn ScalarFunction>) -> Self {
        let properties = Properties {
            is_strict: false,
            purity: if udf.is_volatile() { Purity::Volatile } else { Purity::Foreign },
            cost: UNKNOWN_COST,
            udf: Some(udf.clone()),
            ..Properties::named(udf.name())
        };
        properties.with_kernel(move |site| {
            let types: Vec<_> = site.args.iter().map(|arg| arg.data_type.clone()).collect();
            let (udf, result) = (udf.clone(), site.result.clone());
            Ok(Kernel::new(move |call| invoke(&*udf, call, &types, &result)))
        })
    }
}

/// Calls `udf`, and checks that it kept its word.
fn invoke(
    udf: &dyn ScalarFunction,
    call: &Invocation<'_>,
    types: &[DataType],
    result_type: &DataType,
) -> Result<Flat> {
    let arguments = types.iter().enumerate().map(|(at, data_type)| call.array(at, data_type));
    let result = udf.invoke(&arguments.collect::<Result<Vec<_>>>()?, call.len)?;
    if result.len() != call.len || result.data_type() != result_type {
        return Err(Error::InvalidPlan(format!(
            "function `{}` returned {} values of {} where {} of {result_type} were due; correct the \
             function",
            udf.name(),
            result.len(),
            result.data_type(),
            call.len,
        )));
    }
    Flat::import(call.cx, &result)
}
