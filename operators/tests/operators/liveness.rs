//! Queries share one thread without a deadlock, stop when dropped, and survive a caller's panic.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use futures::executor::block_on;
use futures::{Stream, StreamExt, stream};
use photic_operators::{
    BatchStream, Error, Executor, Expr, JoinKind, Plan, Result, ScalarFunction, Source, col,
    count_all, lit, sum,
};

use crate::harness::{PATIENCE, executor, finishes};

const BATCH_ROWS: usize = 100;

/// Many more batches than a query runs ahead of its reader.
const BATCHES: usize = 500;

/// A source of one column, `x`, that reads whatever stream a function gives it.
struct Streamed(Box<dyn Fn() -> BatchStream + Send + Sync>);

impl fmt::Debug for Streamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Streamed")
    }
}

impl Source for Streamed {
    fn schema(&self) -> SchemaRef {
        batch(0).schema()
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        let columns = columns.to_vec();
        Ok(self.0().map(move |batch| Ok(batch?.project(&columns)?)).boxed())
    }
}

fn scan<S>(start: impl Fn() -> S + Send + Sync + 'static) -> Plan
where
    S: Stream<Item = Result<RecordBatch>> + Send + 'static,
{
    Plan::scan(Arc::new(Streamed(Box::new(move || start().boxed())))).unwrap()
}

fn batch(number: usize) -> RecordBatch {
    let values = (number * BATCH_ROWS..).take(BATCH_ROWS).map(|x| x as i64);
    RecordBatch::try_from_iter([("x", Arc::new(Int64Array::from_iter_values(values)) as _)])
        .unwrap()
}

fn numbers(batches: usize) -> Plan {
    scan(move || stream::iter(0..batches).map(|number| Ok(batch(number))))
}

/// What an endless source has been asked for.
struct Watch {
    batches: Arc<AtomicUsize>,
    started: mpsc::Receiver<()>,
    dropped: mpsc::Receiver<()>,
}

/// A source that gives `ready` batches at once, and then waits for ever.
fn watched(ready: usize) -> (Plan, Watch) {
    struct SendOnDrop(mpsc::Sender<()>);

    impl Drop for SendOnDrop {
        fn drop(&mut self) {
            _ = self.0.send(());
        }
    }

    let ((on_start, started), (on_drop, dropped)) = (mpsc::channel(), mpsc::channel());
    let watch = Watch { batches: Arc::default(), started, dropped };
    let batches = watch.batches.clone();
    let plan = scan(move || {
        _ = on_start.send(());
        let (batches, guard) = (batches.clone(), SendOnDrop(on_drop.clone()));
        stream::iter(0..ready).chain(stream::pending()).map(move |_| {
            let _held = &guard;
            Ok(batch(batches.fetch_add(1, Ordering::Relaxed) % BATCHES))
        })
    });
    (plan, watch)
}

fn total(executor: &Executor, plan: Plan) -> Result<i64> {
    let batches = executor.collect(&plan.aggregate([], [sum(col("x"))])?)?;
    Ok(batches[0].column(0).as_primitive::<Int64Type>().value(0))
}

fn total_of(batches: usize) -> i64 {
    (0..(batches * BATCH_ROWS) as i64).sum()
}

#[test]
fn two_streams_are_polled_in_turn() {
    let rows = finishes(|| {
        let executor = executor(1);
        let mut streams = [(); 2].map(|()| executor.run(&numbers(BATCHES)).unwrap().fuse());
        let mut rows = [0, 0];
        while !streams.iter().all(|stream| stream.is_done()) {
            for (stream, rows) in streams.iter_mut().zip(&mut rows) {
                *rows += block_on(stream.next()).map_or(0, |batch| batch.unwrap().num_rows());
            }
        }
        rows
    });
    assert_eq!(rows, [BATCHES * BATCH_ROWS; 2]);
}

#[test]
fn a_query_runs_beside_an_unread_stream() {
    let (endless, watch) = watched(usize::MAX);
    let total = finishes(move || {
        let executor = executor(1);
        let mut unread = executor.run(&endless).unwrap();
        block_on(unread.next()).unwrap().unwrap();
        total(&executor, numbers(BATCHES))
    });
    assert_eq!(total.unwrap(), total_of(BATCHES));
    let read_ahead = watch.batches.load(Ordering::Relaxed);
    assert!(read_ahead < BATCHES, "{read_ahead} batches were read for nobody");
}

#[test]
fn a_query_runs_beside_one_that_never_ends() {
    for ready in [0, usize::MAX] {
        let (endless, watch) = watched(ready);
        let total = finishes(move || {
            let executor = executor(1);
            let mut busy = executor.run(&endless.aggregate([], [count_all()])?)?;
            assert!(block_on(async { futures::poll!(busy.next()) }).is_pending());
            watch.started.recv().unwrap();
            total(&executor, numbers(10))
        });
        assert_eq!(total.unwrap(), total_of(10));
    }
}

#[test]
fn a_source_may_be_a_query_on_the_same_thread() {
    let total = finishes(|| {
        let executor = executor(1);
        let nested = |inner: Plan| {
            let executor = executor.clone();
            scan(move || executor.run(&inner).unwrap())
        };
        let sorted = nested(numbers(BATCHES)).sort([col("x").desc()])?;
        let on = [(col("x"), col("x"))];
        total(&executor, nested(sorted).join(nested(numbers(BATCHES)), JoinKind::Semi, on)?)
    });
    assert_eq!(total.unwrap(), total_of(BATCHES));
}

#[test]
fn a_pools_only_thread_may_wait_for_a_query() {
    let total = finishes(|| {
        let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
        pool.install(|| total(&Executor::new().with_pool(pool.clone()), numbers(10)))
    });
    assert_eq!(total.unwrap(), total_of(10));
}

#[test]
fn dropping_a_stream_stops_its_source() {
    let shapes: [fn(Plan) -> Result<Plan>; 5] = [
        Ok,
        |rows| rows.filter(col("x").lt(lit(0))),
        |rows| rows.aggregate([col("x")], [count_all()]),
        |rows| rows.sort([col("x")])?.limit(3),
        |rows| numbers(1).join(rows, JoinKind::Full, [(col("x"), col("x"))]),
    ];
    for shape in shapes {
        for (threads, ready) in [(1, usize::MAX), (3, usize::MAX), (1, 2), (3, 2)] {
            let (endless, watch) = watched(ready);
            let (executor, plan) = (executor(threads), shape(endless).unwrap());
            let mut stream = executor.run(&plan).unwrap();
            _ = block_on(async { futures::poll!(stream.next()) });
            watch.started.recv_timeout(PATIENCE).expect("the scan starts");
            drop(stream);
            watch.dropped.recv_timeout(PATIENCE).expect("the scan is dropped");
        }
    }
}

#[test]
fn a_limit_stops_its_source() {
    for (threads, ready) in [(1, usize::MAX), (3, usize::MAX), (1, 3), (3, 3)] {
        let (endless, watch) = watched(ready);
        let plan = endless.limit(3 * BATCH_ROWS).unwrap();
        let batches = finishes(move || executor(threads).collect(&plan)).unwrap();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 3 * BATCH_ROWS);
        watch.dropped.recv_timeout(PATIENCE).expect("the scan is dropped");
    }
}

#[derive(Debug)]
struct Broken(fn(usize) -> Result<ArrayRef>);

impl ScalarFunction for Broken {
    fn name(&self) -> &str {
        "broken"
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke(&self, _: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        self.0(rows)
    }
}

#[test]
fn a_callers_failure_is_an_error_and_the_pool_lives_on() {
    let midway = |fail: fn() -> Result<RecordBatch>| {
        scan(move || stream::iter(0..).map(move |at| if at == 9 { fail() } else { Ok(batch(at)) }))
    };
    let calling = |invoke, argument| {
        numbers(9).project([Expr::call(Arc::new(Broken(invoke)), [argument]).alias("x")]).unwrap()
    };
    let text = |rows| arrow::array::new_null_array(&DataType::Utf8, rows);
    let cases = [
        (scan::<BatchStream>(|| panic!("no table")), "no table"),
        (midway(|| panic!("no batch")), "no batch"),
        (midway(|| Err(Error::external("disk gone"))), "disk gone"),
        (
            scan(move || stream::iter([Ok(RecordBatch::try_from_iter([("x", text(1))]).unwrap())])),
            "Utf8",
        ),
        (calling(|_| panic!("no value"), col("x")), "no value"),
        (calling(|_| panic!("no constant"), lit(1)), "no constant"),
        (calling(|_| Err(Error::external("bad value")), col("x")), "bad value"),
        (calling(|rows| Ok(Arc::new(Int64Array::new_null(rows + 1))), col("x")), "broken"),
        (
            calling(|rows| Ok(arrow::array::new_null_array(&DataType::Utf8, rows)), col("x")),
            "broken",
        ),
    ];
    for threads in [1, 3] {
        for (plan, cause) in cases.clone() {
            let (failure, next) = finishes(move || {
                let executor = executor(threads);
                (total(&executor, plan), total(&executor, numbers(10)))
            });
            let message = failure.expect_err(cause).to_string();
            assert!(message.contains(cause), "`{message}` does not mention `{cause}`");
            assert_eq!(next.unwrap(), total_of(10));
        }
    }
}
