//! Functions whose result can be far larger than their arguments, such as `repeat(s, 100000)`.
//!
//! Each call is sized before it allocates. One that is too large fails for lack of memory, and
//! Photic's evaluator then calls it with fewer rows. So only a single huge value is an error.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};
use photic_kernels::context::ExecutionOptions;
use photic_kernels::vector::copied_bytes;

use crate::embed::error::to_host;
use crate::embed::overrides::Override;

/// One value may take one part in this many of the memory limit, since its readers copy it.
const LIMIT_PER_VALUE_BYTE: usize = 4;
/// The same for one batch on every thread. Several are on their way to a query's reader at once.
const LIMIT_PER_BATCH_BYTE: usize = 16;

const NANOSECONDS_PER_DAY: f64 = 86_400e9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Bounded {
    limit: usize,
    /// The most bytes that one call returns for several rows.
    batch_bytes: usize,
}

impl Bounded {
    pub(super) fn new(limit: usize, threads: usize) -> Self {
        Self { limit, batch_bytes: limit / LIMIT_PER_BATCH_BYTE / threads.max(1) }
    }

    pub(super) fn covers(function: &str) -> bool {
        let texts = ["repeat", "lpad", "rpad", "replace", "regexp_replace"];
        let lists = ["array_repeat", "array_resize", "range", "generate_series"];
        texts.contains(&function) || lists.contains(&function)
    }
}

impl Override for Bounded {
    /// Whatever reads a constant may copy it for every row.
    fn folds(&self, builtin: &ScalarUDF, args: &[&ScalarValue]) -> bool {
        let args: Vec<_> = args.iter().map(|&arg| ColumnarValue::Scalar(arg.clone())).collect();
        let most = self.batch_bytes / ExecutionOptions::default().batch_rows;
        result_bytes(builtin.name(), &args, 1).is_ok_and(|bytes| bytes <= most)
    }

    fn invoke(&self, builtin: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let bytes = result_bytes(builtin.name(), &call.args, call.number_rows)?;
        let needed = bytes.saturating_mul(LIMIT_PER_VALUE_BYTE);
        if needed > self.limit || call.number_rows > 1 && bytes > self.batch_bytes {
            let error =
                photic_kernels::Error::out_of_memory("a function's result", needed, self.limit);
            return Err(to_host(error));
        }
        builtin.invoke_with_args(call)
    }
}

/// About the most bytes that `function` returns for `rows` rows.
fn result_bytes(function: &str, args: &[ColumnarValue], rows: usize) -> Result<usize> {
    // A constant stays one row long. An argument that is left out has the value `absent`.
    let measure = |at: usize, how: fn(&ArrayRef) -> Result<ArrayRef>, absent: f64| -> Result<_> {
        let measures: Float64Array = match args.get(at) {
            Some(arg) => cast(&how(&arg.to_array(1)?)?, &DataType::Float64)?.as_primitive().clone(),
            None => vec![absent].into(),
        };
        Ok(move |row: usize| {
            let row = row.min(measures.len() - 1);
            if measures.is_valid(row) { measures.value(row) } else { f64::NAN }
        })
    };
    // A NULL makes its row NaN, which `max` turns into zero.
    let total = |each: &dyn Fn(usize) -> f64| (0..rows).map(|row| each(row).max(0.0)).sum::<f64>();
    let bytes = match function {
        "repeat" | "array_repeat" => {
            let (size, count) = (measure(0, sizes, 0.0)?, measure(1, numbers, 0.0)?);
            total(&|row| size(row) * count(row))
        }
        "lpad" | "rpad" => {
            let (count, fill) = (measure(1, numbers, 0.0)?, measure(2, sizes, 1.0)?);
            total(&|row| count(row) * fill(row).min(4.0))
        }
        "array_resize" => {
            let (count, fill) = (measure(1, numbers, 0.0)?, measure(2, sizes, 0.0)?);
            total(&|row| count(row) * fill(row).max(8.0))
        }
        "range" | "generate_series" => {
            let (start, end) = (measure(0, numbers, 0.0)?, measure(1, numbers, 0.0)?);
            let step = measure(2, numbers, 1.0)?;
            let sign = if args.len() == 1 { -1.0 } else { 1.0 };
            total(&|row| match step(row) {
                0.0 => 0.0,
                step => 8.0 * sign * (end(row) - start(row)) / step,
            })
        }
        // As if it matched everywhere, which is reason to take fewer rows but not to fail.
        _ if rows > 1 => {
            let (text, new) = (measure(0, sizes, 0.0)?, measure(2, sizes, 0.0)?);
            total(&|row| text(row) * new(row))
        }
        "replace" if rows == 1 => {
            let value = |arg: &ColumnarValue| ScalarValue::try_from_array(&arg.to_array(1)?, 0);
            let values = args.iter().map(value).collect::<Result<Vec<_>>>()?;
            match values.iter().filter_map(|value| value.try_as_str()?).collect::<Vec<_>>()[..] {
                [text, old, new] if !old.is_empty() => {
                    text.matches(old).count() as f64 * new.len() as f64
                }
                _ => 0.0,
            }
        }
        _ => 0.0,
    };
    Ok(bytes as usize)
}

/// The bytes of each string, or the average for values of another type.
fn sizes(values: &ArrayRef) -> Result<ArrayRef> {
    if values.data_type().is_string() {
        return Ok(length(values)?);
    }
    let average = copied_bytes(values) as f64 / values.len().max(1) as f64;
    Ok(Arc::new(Float64Array::from(vec![average.max(1.0)])))
}

/// Counts as they are, and times and intervals in nanoseconds. A month is at least 28 days.
fn numbers(values: &ArrayRef) -> Result<ArrayRef> {
    let unit = match values.data_type() {
        DataType::Interval(_) => {
            let spans = values.as_primitive::<IntervalMonthDayNanoType>();
            let lengths: Float64Array = spans.unary(|span| {
                let days = 28.0 * f64::from(span.months) + f64::from(span.days);
                days * NANOSECONDS_PER_DAY + span.nanoseconds as f64
            });
            return Ok(Arc::new(lengths));
        }
        DataType::Date32 => NANOSECONDS_PER_DAY,
        DataType::Timestamp(TimeUnit::Second, _) => 1e9,
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => 1e6,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1e3,
        _ => 1.0,
    };
    let counts = cast(&cast(values, &DataType::Int64)?, &DataType::Float64)?;
    let counts: &Float64Array = counts.as_primitive();
    let scaled: Float64Array = counts.unary(|count| count * unit);
    Ok(Arc::new(scaled))
}
