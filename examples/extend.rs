//! An engine that extends Photic from outside: a source with filter pushdown, a scalar function, an
//! operator and an aggregate. It aggregates two shards apart, as two machines would, sends their
//! states through Arrow IPC, and finishes them together.
//! `docs/reference/extensions.md` explains each hook.
//!
//! ```sh
//! cargo run --example extend
//! ```

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::{StreamExt, stream};
use photic::arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use photic::arrow::compute::concat_batches;
use photic::arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema, SchemaRef};
use photic::arrow::ipc::reader::StreamReader;
use photic::arrow::ipc::writer::StreamWriter;
use photic::expr::{Definition, Dialect, Param, Value};
use photic::operators::{Error, Result};
use photic::{
    AggregateExpr, AggregateFunction, ArrowAggregate, BatchStream, Comparison, Executor, Expr,
    ExtensionOperator, FilterPushdown, OperatorContext, OperatorInstance, PhasedAggregate, Plan,
    Pushdown, Reservation, Source, SourceFilter, col, count_all, lit,
};

/// A source: one reading a second from each of two sensors in turn, stored in blocks of a minute.
#[derive(Debug)]
struct Readings {
    minutes: Range<i64>,
    blocks_read: Arc<AtomicUsize>,
}

/// The `n` of a filter `second >= n`.
fn first_second(filter: &SourceFilter) -> Option<i128> {
    match filter.as_comparison()? {
        (0, Comparison::GtEq, bound) if let Value::Int(second) = bound.value() => Some(*second),
        _ => None,
    }
}

impl Source for Readings {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![
            Field::new("second", DataType::Int64, false),
            Field::new("sensor", DataType::Int64, false),
            Field::new("celsius", DataType::Float64, false),
        ]))
    }

    fn is_ordered(&self) -> bool {
        true
    }

    /// It can skip only whole blocks, so Photic must test the rows of the others.
    fn filter_pushdown(&self, filter: &SourceFilter) -> FilterPushdown {
        first_second(filter).map_or(FilterPushdown::Unsupported, |_| FilterPushdown::Inexact)
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        self.scan_with(&Pushdown::of_columns(columns))
    }

    fn scan_with(&self, pushdown: &Pushdown) -> Result<BatchStream> {
        let first = pushdown.filters.iter().filter_map(first_second).max();
        let minutes = self.minutes.clone().filter(move |&it| Some(i128::from(it + 1) * 60) > first);
        let (schema, columns, blocks_read) =
            (self.schema(), pushdown.columns.clone(), self.blocks_read.clone());
        let read = move |minute: i64| {
            blocks_read.fetch_add(1, Relaxed);
            let seconds = Int64Array::from_iter_values(minute * 60..(minute + 1) * 60);
            let sensors: Int64Array = seconds.unary(|second| second % 2);
            let celsius: Float64Array = seconds.unary(|second| (second % 4 * 5) as f64);
            let all: Vec<ArrayRef> = vec![Arc::new(seconds), Arc::new(sensors), Arc::new(celsius)];
            Ok(RecordBatch::try_new(schema.clone(), all)?.project(&columns)?)
        };
        Ok(stream::iter(minutes).map(read).boxed())
    }
}

/// A scalar function: the body of its loop. Photic sees to NULLs, constants and dictionaries.
fn fahrenheit() -> Definition {
    Definition::named("fahrenheit", "A temperature in °C as one in °F.")
        .takes([("celsius", Param::Double)])
        .returns(DataType::Float64)
        .by_row(|celsius: f64| celsius * 9.0 / 5.0 + 32.0)
}

/// An operator: keeps the last rows of its input, so it must hold them until the end.
#[derive(Debug)]
struct Tail(usize);

struct TailInstance {
    most: usize,
    rows: Option<RecordBatch>,
    memory: Reservation,
}

impl ExtensionOperator for Tail {
    fn name(&self) -> String {
        format!("tail {}", self.0)
    }

    fn schema(&self, input: &SchemaRef) -> Result<SchemaRef> {
        Ok(input.clone())
    }

    fn start(&self, context: &OperatorContext) -> Result<Box<dyn OperatorInstance>> {
        Ok(Box::new(TailInstance { most: self.0, rows: None, memory: context.reservation() }))
    }
}

impl OperatorInstance for TailInstance {
    fn push(&mut self, batch: RecordBatch) -> Result<Option<RecordBatch>> {
        let all = concat_batches(batch.schema_ref(), self.rows.iter().chain([&batch]))?;
        self.memory.require("the last rows", all.get_array_memory_size())?;
        let kept = all.num_rows().min(self.most);
        self.rows = Some(all.slice(all.num_rows() - kept, kept));
        Ok(None)
    }

    fn finish(&mut self) -> Result<Option<RecordBatch>> {
        Ok(self.rows.take())
    }
}

/// An aggregate: the greatest value less the least.
struct Spread;

/// Widens each group's range to take in a row of `lows` and `highs`.
fn widen(ranges: &mut [Option<(f64, f64)>], groups: &[usize], lows: &ArrayRef, highs: &ArrayRef) {
    let ends = lows.as_primitive::<Float64Type>().iter().zip(highs.as_primitive::<Float64Type>());
    for (&group, (low, high)) in groups.iter().zip(ends) {
        let both = ranges[group].into_iter().chain(low.zip(high));
        ranges[group] = both.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

impl ArrowAggregate for Spread {
    type State = Option<(f64, f64)>;

    fn name(&self) -> &str {
        "spread"
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match arguments {
            [DataType::Float64] => Ok(DataType::Float64),
            _ => Err(Error::external("spread takes one Float64; cast it")),
        }
    }

    fn state_fields(&self, _: &[DataType]) -> Vec<Field> {
        ["low", "high"].map(|name| Field::new(name, DataType::Float64, true)).into()
    }

    fn update(
        &self,
        states: &mut [Self::State],
        groups: &[usize],
        arguments: &[ArrayRef],
    ) -> Result<()> {
        widen(states, groups, &arguments[0], &arguments[0]);
        Ok(())
    }

    fn merge(
        &self,
        states: &mut [Self::State],
        groups: &[usize],
        columns: &[ArrayRef],
    ) -> Result<()> {
        widen(states, groups, &columns[0], &columns[1]);
        Ok(())
    }

    fn to_columns(&self, states: Vec<Self::State>, _: &[Field]) -> Result<Vec<ArrayRef>> {
        let (lows, highs): (Vec<_>, Vec<_>) = states.into_iter().map(Option::unzip).unzip();
        Ok(vec![Arc::new(Float64Array::from(lows)), Arc::new(Float64Array::from(highs))])
    }

    fn finish(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        Ok(photic::arrow::compute::kernels::numeric::sub(&columns[1], &columns[0])?)
    }
}

/// The last 200 readings of some minutes, from second 430 on, in °F.
fn shard(minutes: Range<i64>, blocks_read: &Arc<AtomicUsize>) -> Result<Plan> {
    let spread = AggregateFunction::from_arrow(Spread).skips_nulls().ignores_duplicates();
    let dialect = Dialect::datafusion().with_function(fahrenheit()).with_aggregate(spread);
    Plan::scan(Arc::new(Readings { minutes, blocks_read: blocks_read.clone() }))?
        .with_dialect(dialect)
        .filter(col("second").gt_eq(lit(430)))?
        .project([col("sensor"), Expr::function("fahrenheit", [col("celsius")]).alias("degrees")])?
        .apply(Arc::new(Tail(200)))
}

/// What a sensor's readings come to.
#[derive(Debug, PartialEq)]
struct Summary {
    sensor: i64,
    readings: i64,
    spread: f64,
}

fn summarize(blocks_read: &Arc<AtomicUsize>) -> Result<Vec<Summary>> {
    let executor = Executor::new().on_calling_thread();
    let shards = [shard(0..10, blocks_read)?, shard(10..20, blocks_read)?];
    let aggregates = [count_all(), AggregateExpr::function("spread", [col("degrees")])];
    let phases = PhasedAggregate::new(&shards[0], [col("sensor")], aggregates)?;

    let mut wire = StreamWriter::try_new(Vec::new(), phases.state_schema())?;
    for shard in shards {
        for states in executor.run(&phases.partial(shard)?)?.blocking() {
            wire.write(&states?)?;
        }
    }
    let bytes = wire.into_inner()?;

    let received = StreamReader::try_new(&bytes[..], None)?;
    let states = Plan::from_batches(received.schema(), received.collect::<Result<_, _>>()?)?;
    let results = phases.finish(states)?.sort([col("sensor")])?;
    let rows = concat_batches(results.schema(), &executor.collect(&results)?)?;
    let [sensors, counts] = [0, 1].map(|at| rows.column(at).as_primitive::<Int64Type>());
    let spreads = rows.column(2).as_primitive::<Float64Type>();
    let summary = |row| Summary {
        sensor: sensors.value(row),
        readings: counts.value(row),
        spread: spreads.value(row),
    };
    Ok((0..rows.num_rows()).map(summary).collect())
}

fn main() -> Result<()> {
    let blocks_read = Arc::default();
    for Summary { sensor, readings, spread } in summarize(&blocks_read)? {
        println!("sensor {sensor}: {readings} readings, {spread} °F apart");
    }
    println!("{} of 20 blocks were read", blocks_read.load(Relaxed));
    Ok(())
}

#[test]
fn the_shards_are_summarized_together() -> Result<()> {
    let blocks_read = Arc::default();
    // The first shard has 170 readings from second 430 on, and the second gives its last 200.
    let expected = [0, 1].map(|sensor| Summary { sensor, readings: (170 + 200) / 2, spread: 18.0 });
    assert_eq!(summarize(&blocks_read)?, expected);
    assert_eq!(blocks_read.load(Relaxed), 13);
    Ok(())
}
