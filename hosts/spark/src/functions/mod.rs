//! The functions that Spark's plans have and its SQL lacks.
//!
//! Their names start with `$`, and the first argument of each is a NULL of the type of its result.

pub(crate) mod aggregates;
mod bloom;
mod decimals;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;
use parking_lot::Mutex;
use photic_expr::{
    Binder, CallSite, Definition, DefinitionBuilder, Dialect, Kernel, Param, Scalar, TypedExpr,
};
use photic_kernels::vector::Values;
use photic_kernels::{Error, Result};

use crate::task::Task;
use crate::wire::rows;

/// Takes a step, the id of one of its expressions, and the columns that the expression reads.
pub(crate) const BY_SPARK: &str = "$by_spark";

/// Takes a string, and fails unless it is UTF-8.
pub(crate) const TEXT: &str = "$text";

/// Takes a step and its partition.
pub(crate) const ROW_ID: &str = "$row_id";

/// Spark numbers a partition's rows from its index, shifted by this many bits.
const ROW_NUMBER_BITS: u32 = 33;

/// A dialect that has them.
pub(crate) fn dialect(task: &Task) -> Dialect {
    let (task, counters) = (task.clone(), Arc::default());
    let unsure = || Error::InvalidValue("only Spark knows this value".into());
    let functions = [
        internal(BY_SPARK, "What Spark computes.")
            .handles_nulls()
            .volatile()
            .kernel(move |site| by_spark(&task, site)),
        internal("$unsure", "Fails, so that Spark computes the whole expression.")
            .handles_nulls()
            .kernel(move |_| Ok(Kernel::new(move |_| Err(unsure())))),
        internal(ROW_ID, "`monotonically_increasing_id()`.")
            .handles_nulls()
            .volatile()
            .cannot_fail()
            .kernel(move |site| row_ids(&counters, site)),
        internal(TEXT, "The string.").cost(2).kernel(move |_| {
            Ok(Kernel::new(move |call| {
                let is_text = |bytes: &[u8]| bytes.is_ascii() || str::from_utf8(bytes).is_ok();
                if call.args[0].strings().iter().all(is_text) {
                    call.column(0)
                } else {
                    Err(unsure())
                }
            }))
        }),
        decimals::reinterpret(internal("$reinterpret", "The same digits, in another type.")),
        decimals::divide(internal("$divide", "A quotient, rounded half up to its type.")),
        bloom::might_contain(internal("$might_contain", "The test of a runtime filter.")),
    ];
    functions.into_iter().fold(Dialect::spark(), Dialect::with_function)
}

/// Any `bytes` as a string, which a cast would refuse unless they were UTF-8.
pub(crate) fn as_string(bytes: TypedExpr) -> Result<TypedExpr> {
    static DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
        let start = internal("$string", "The same bytes.").cannot_fail().cost(0);
        Dialect::spark().with_function(start.kernel(|_| Ok(Kernel::new(|call| call.column(0)))))
    });
    DIALECT.call("$string", vec![TypedExpr::literal(Scalar::null(DataType::Utf8)), bytes])
}

fn internal(name: &str, summary: &str) -> DefinitionBuilder {
    Definition::named(name, summary)
        .takes([("values", Param::Any)])
        .variadic()
        .typed(|_, args| Ok(args.remove(0).data_type().clone()))
}

fn by_spark(task: &Task, site: &CallSite<'_>) -> Result<Kernel> {
    let step = site.args[0].required_integer("a step")? as i32;
    let id = site.args[1].required_integer("an expression")? as i32;
    let types: Vec<_> = site.args[2..].iter().map(|arg| arg.data_type.clone()).collect();
    let (task, result) = (task.clone(), [site.result.clone()]);
    Ok(Kernel::new(move |call| {
        let columns = (2..call.args.len()).map(|at| call.column(at)).collect::<Result<Vec<_>>>()?;
        let values = task.evaluate(step, id, &rows::write(call.cx, &columns, &types, call.len)?)?;
        rows::read(call.cx, &values, &result)?.columns[0].flatten(call.cx)
    }))
}

/// A step has one counter, however many operators run it.
fn row_ids(counters: &Arc<Mutex<HashMap<i128, i64>>>, site: &CallSite<'_>) -> Result<Kernel> {
    let (counters, step) = (counters.clone(), site.args[0].required_integer("a step")?);
    let first = (site.args[1].required_integer("a partition")? as i64) << ROW_NUMBER_BITS;
    Ok(Kernel::new(move |call| {
        let mut counters = counters.lock();
        let next = counters.entry(step).or_insert(first);
        let start = std::mem::replace(next, *next + call.len as i64);
        Ok(Values::I64((start..*next).collect()).into())
    }))
}
