//! An engine that embeds Photic's operators, and brings its own table, threads and function.
//!
//! Run it with `cargo run -p photic-operators --example embed`.

use std::error::Error;
use std::sync::{Arc, mpsc};

use futures::{StreamExt, stream};
use photic_operators::arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use photic_operators::arrow::datatypes::{
    DataType, Field, Float64Type, Int64Type, Schema, SchemaRef,
};
use photic_operators::{
    BatchStream, Executor, Expr, Plan, Result, ScalarFunction, Source, col, count_all, lit, max,
};

const BATCH_ROWS: i64 = 1000;

/// Temperatures from four sensors, made up as they are read.
#[derive(Debug)]
struct Readings {
    batches: i64,
    /// Told how many batches a scan took, when it ends.
    on_close: mpsc::Sender<i64>,
}

impl Source for Readings {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![
            Field::new("sensor", DataType::Int64, false),
            Field::new("celsius", DataType::Float64, false),
        ]))
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        let (schema, columns) = (self.schema(), columns.to_vec());
        let mut cursor = Cursor { batches_read: 0, on_close: self.on_close.clone() };
        let read =
            move |_| Ok(RecordBatch::try_new(schema.clone(), cursor.read())?.project(&columns)?);
        Ok(stream::iter(0..self.batches).map(read).boxed())
    }
}

/// One scan's position. Photic drops it as soon as the query ends or is cancelled.
struct Cursor {
    batches_read: i64,
    on_close: mpsc::Sender<i64>,
}

impl Cursor {
    fn read(&mut self) -> Vec<ArrayRef> {
        let ticks = self.batches_read * BATCH_ROWS..(self.batches_read + 1) * BATCH_ROWS;
        self.batches_read += 1;
        vec![
            Arc::new(Int64Array::from_iter_values(ticks.clone().map(|tick| tick % 4))),
            Arc::new(Float64Array::from_iter_values(ticks.map(|tick| (tick % 40) as f64))),
        ]
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        _ = self.on_close.send(self.batches_read);
    }
}

#[derive(Debug)]
struct Fahrenheit;

impl ScalarFunction for Fahrenheit {
    fn name(&self) -> &str {
        "fahrenheit"
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match arguments {
            [DataType::Float64] => Ok(DataType::Float64),
            _ => Err(photic_operators::Error::external("fahrenheit takes one Float64; cast it")),
        }
    }

    fn invoke(&self, arguments: &[ArrayRef], _rows: usize) -> Result<ArrayRef> {
        let celsius = arguments[0].as_primitive::<Float64Type>();
        Ok(Arc::new(celsius.unary::<_, Float64Type>(|degrees| degrees * 1.8 + 32.0)))
    }
}

/// The readings above 90 °F.
fn hot_readings(batches: i64, on_close: mpsc::Sender<i64>) -> Result<Plan> {
    let fahrenheit = Expr::call(Arc::new(Fahrenheit), [col("celsius")]);
    Plan::scan(Arc::new(Readings { batches, on_close }))?.filter(fahrenheit.gt(lit(90.0)))
}

/// Each sensor's count of hot readings, and its hottest.
fn summarize(executor: &Executor) -> Result<Vec<(i64, i64, f64)>> {
    let plan = hot_readings(100, mpsc::channel().0)?
        .aggregate([col("sensor")], [count_all(), max(col("celsius"))])?
        .sort([col("sensor")])?;
    let mut rows = Vec::new();
    for batch in executor.collect(&plan)? {
        let int = |column, row| batch.column(column).as_primitive::<Int64Type>().value(row);
        let hottest = batch.column(2).as_primitive::<Float64Type>();
        rows.extend(
            (0..batch.num_rows()).map(|row| (int(0, row), int(1, row), hottest.value(row))),
        );
    }
    Ok(rows)
}

/// Takes three batches of a query without end, then cancels it. Gives the batches that it scanned.
fn cancel(executor: &Executor) -> Result<i64, Box<dyn Error>> {
    let (on_close, closed) = mpsc::channel();
    let mut batches = executor.run(&hot_readings(i64::MAX, on_close)?)?.blocking();
    batches.by_ref().take(3).collect::<Result<Vec<_>>>()?;
    drop(batches);
    Ok(closed.recv()?)
}

fn executor() -> Result<Executor, Box<dyn Error>> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    Ok(Executor::new().with_pool(Arc::new(pool)))
}

fn main() -> Result<(), Box<dyn Error>> {
    let executor = executor()?;
    for (sensor, readings, hottest) in summarize(&executor)? {
        println!("sensor {sensor}: {readings} hot readings, up to {hottest} °C");
    }
    println!("an endless query was cancelled after {} batches", cancel(&executor)?);
    Ok(())
}

#[test]
fn summarizes_and_cancels() -> Result<(), Box<dyn Error>> {
    let executor = executor()?;
    assert!(cancel(&executor)? >= 3);
    let expected = [(0, 2500, 36.0), (1, 5000, 37.0), (2, 5000, 38.0), (3, 5000, 39.0)];
    assert_eq!(summarize(&executor)?, expected);
    Ok(())
}
