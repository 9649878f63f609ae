//! Queries on their caller's thread. These tests have a process of their own, since they look at
//! what is global in it: rayon's pool and the `tracing` subscriber.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Int64Type, SchemaRef};
use futures::{StreamExt, stream};
use photic_kernels::context::ExecutionOptions;
use photic_operators::{
    BatchStream, Executor, JoinKind, MemoryBudget, Plan, Result, Source, col, count_all, lit,
};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Numbers, and a text of each, that only the thread which made the source may read.
#[derive(Debug)]
struct Numbers(i64, ThreadId);

fn batch(numbers: std::ops::Range<i64>) -> RecordBatch {
    let texts = StringArray::from_iter_values(numbers.clone().map(|n| (n * 7919).to_string()));
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(numbers));
    RecordBatch::try_from_iter([("n", numbers), ("text", Arc::new(texts))]).unwrap()
}

impl Source for Numbers {
    fn schema(&self) -> SchemaRef {
        batch(0..0).schema()
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        let (&Self(rows, owner), columns) = (self, columns.to_vec());
        let read = move |first| {
            assert_eq!(thread::current().id(), owner);
            Ok(batch(first..rows.min(first + 4000)).project(&columns)?)
        };
        Ok(stream::iter((0..rows).step_by(4000)).map(read).boxed())
    }
}

fn numbers(rows: i64) -> Plan {
    Plan::scan(Arc::new(Numbers(rows, thread::current().id()))).unwrap()
}

#[test]
fn no_pool_is_started() -> Result<()> {
    // Enough rows for each operator to share its work, if it had a pool.
    const ROWS: i64 = 80_000;
    let groups = numbers(ROWS).aggregate([col("text")], [count_all()])?;
    let joined = numbers(ROWS).join(groups, JoinKind::Semi, [(col("text"), col("text"))])?;
    let plan = joined.sort([col("n").desc()])?;
    for spill_above in [None, Some(1 << 20)] {
        let mut options = ExecutionOptions::default();
        options.spill_above = spill_above;
        let batches = Executor::new().on_calling_thread().with_options(options).collect(&plan)?;
        let found =
            batches.iter().flat_map(|batch| batch["n"].as_primitive::<Int64Type>().values());
        assert!(found.copied().eq((0..ROWS).rev()));
    }
    assert!(rayon::ThreadPoolBuilder::new().build_global().is_ok(), "it was already built");
    Ok(())
}

#[test]
fn dropping_a_query_frees_its_memory_at_once() -> Result<()> {
    let executor = Executor::new().on_calling_thread().with_memory(MemoryBudget::new(1 << 30));
    let endless = numbers(i64::MAX).join(numbers(9000), JoinKind::Left, [(col("n"), col("n"))])?;
    let mut batches = executor.run_as_is(&endless)?.blocking();
    assert!(batches.next().unwrap()?.num_rows() > 0);
    assert!(executor.memory().reserved() > 0);
    drop(batches);
    assert_eq!(executor.memory().reserved(), 0);
    Ok(())
}

#[derive(Debug)]
struct Span {
    thread: ThreadId,
    name: &'static str,
    parent: Option<usize>,
    fields: BTreeMap<&'static str, String>,
    was_entered: bool,
}

/// Every span of the process. Its id is one more than its place.
static SPANS: Mutex<Vec<Span>> = Mutex::new(Vec::new());

struct Recorder;

fn place(id: &Id) -> usize {
    id.into_u64() as usize - 1
}

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let (name, parent) = (span.metadata().name(), span.parent().map(place));
        let (thread, fields) = (thread::current().id(), BTreeMap::new());
        let mut spans = SPANS.lock().unwrap();
        spans.push(Span { thread, name, parent, fields, was_entered: false });
        let id = Id::from_u64(spans.len() as u64);
        drop(spans);
        self.record(&id, &Record::new(span.values()));
        id
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        values.record(&mut |field: &Field, value: &dyn Debug| {
            SPANS.lock().unwrap()[place(id)].fields.insert(field.name(), format!("{value:?}"));
        });
    }

    fn enter(&self, id: &Id) {
        SPANS.lock().unwrap()[place(id)].was_entered = true;
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn exit(&self, _: &Id) {}
}

#[test]
fn a_query_its_pipelines_and_its_operators_have_spans() -> Result<()> {
    tracing::subscriber::set_global_default(Recorder).unwrap();
    let plan = numbers(100).filter(col("n").lt(lit(30)))?.aggregate([col("n") % lit(4)], [])?;
    let stream = Executor::new().on_calling_thread().run_as_is(&plan)?;
    let profile = stream.profile();
    stream.blocking().collect::<Result<Vec<_>>>()?;
    let rows = profile.operators().map(|operator| (operator.id(), operator.metrics().rows));
    assert_eq!(Vec::from_iter(rows), [(0, 4), (1, 30), (2, 100)]);

    let spans = SPANS.lock().unwrap();
    let label = |span: &Span| {
        let shown = ["kind", "id", "rows", "source", "sink"].into_iter();
        let shown = shown.filter_map(|name| Some(format!(" {name}={}", span.fields.get(name)?)));
        format!("{}{}", span.name, String::from_iter(shown).replace('"', ""))
    };
    let own = spans.iter().filter(|span| span.thread == thread::current().id());
    assert!(own.clone().all(|span| span.was_entered));
    let found =
        own.map(|span| (label(span), span.parent.map_or(String::new(), |at| label(&spans[at]))));
    let (aggregate, filter) =
        ("operator kind=Aggregate id=0 rows=4", "operator kind=Filter id=1 rows=30");
    let expected = [
        ("query", ""),
        (aggregate, "query"),
        (filter, aggregate),
        ("operator kind=Scan id=2 rows=100", filter),
        ("pipeline source=2 sink=0", "query"),
        ("pipeline source=0 sink=0", "query"),
    ];
    assert_eq!(Vec::from_iter(found), expected.map(|(span, parent)| (span.into(), parent.into())));
    Ok(())
}

#[test]
fn a_host_can_read_vectors() -> Result<()> {
    let plan = numbers(9000).filter(col("n").gt_eq(lit(8998)))?;
    let batches = Executor::new().on_calling_thread().run_as_vectors(&plan)?.blocking();
    let [batch] = &batches.collect::<Result<Vec<_>>>()?[..] else {
        panic!("two rows are one batch")
    };
    assert!(batch.len == 2 && batch.selection.is_none());
    let values = batch.columns[0].flatten(&Default::default())?;
    assert_eq!(values.value(1), photic_kernels::vector::Value::Int(8999));
    Ok(())
}
