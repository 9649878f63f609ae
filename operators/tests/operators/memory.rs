//! Queries keep to a real memory limit, give it all back, and say so when they cannot.
//!
//! That spilling changes no answer is the business of `differential`, which forces it.

use std::sync::{Arc, OnceLock, mpsc};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringViewArray};
use arrow::datatypes::{Int64Type, SchemaRef};
use futures::executor::block_on;
use futures::future::Shared;
use futures::{FutureExt, StreamExt, stream};
use photic_kernels::memory::FixedPool;
use photic_operators::{
    AggregateExpr, BatchStream, Error, Executor, Frame, JoinKind, MemoryBudget, MemoryPool, Plan,
    Result, Source, WindowExpr, array_agg, col, count, count_all, max, sum,
};
use rayon::ThreadPoolBuilder;
use tempfile::TempDir;

use crate::harness::{PATIENCE, executor, finishes};

const LIMIT: usize = 16 << 20;
const BATCH_ROWS: i64 = 2000;

/// About four times the limit, by their strings.
const ROWS: i64 = 120_000;
const TEXT_BYTES: usize = 500;

/// Rows that are made as they are read: `id` in no order, a long `text` of it, and a `skewed` key
/// that is the id in the odd rows and zero in the rest.
#[derive(Debug)]
struct Generated {
    rows: i64,
    /// If there is one, it is told of the last row, and the stream then waits for ever.
    stall: Option<mpsc::Sender<()>>,
}

impl Generated {
    fn batch(&self, first: i64) -> RecordBatch {
        let ids = || (first..self.rows.min(first + BATCH_ROWS)).map(|row| row * 7919 % self.rows);
        let padding = "x".repeat(TEXT_BYTES - 8);
        let texts = StringViewArray::from_iter_values(ids().map(|id| format!("{id:08}{padding}")));
        let columns: [(_, ArrayRef); 3] = [
            ("id", Arc::new(Int64Array::from_iter_values(ids()))),
            ("text", Arc::new(texts)),
            ("skewed", Arc::new(Int64Array::from_iter_values(ids().map(|id| id % 2 * id)))),
        ];
        RecordBatch::try_from_iter(columns).unwrap()
    }
}

impl Source for Generated {
    fn schema(&self) -> SchemaRef {
        self.batch(self.rows).schema()
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        let (source, columns) = (Self { stall: None, ..*self }, columns.to_vec());
        let firsts = stream::iter((0..self.rows).step_by(BATCH_ROWS as usize));
        let batches = firsts.map(move |first| Ok(source.batch(first).project(&columns)?));
        let stall = self.stall.clone();
        let end = stream::poll_fn(move |_| match &stall {
            None => Poll::Ready(None),
            Some(stall) => {
                _ = stall.send(());
                Poll::Pending
            }
        });
        Ok(batches.chain(end).boxed())
    }
}

fn rows(rows: i64) -> Plan {
    Plan::scan(Arc::new(Generated { rows, stall: None })).unwrap()
}

fn renamed(plan: Plan) -> Plan {
    let names = ["id", "text", "skewed"];
    plan.project(names.map(|name| col(name).alias(format!("other_{name}")))).unwrap()
}

fn ints(batch: &RecordBatch, column: usize) -> &[i64] {
    batch.column(column).as_primitive::<Int64Type>().values()
}

/// Runs `plan` as it is on one thread, and checks that it spills, that the heap never grows much
/// past the limit, and that nothing is left reserved.
fn within_limit(plan: Plan, mut check: impl FnMut(&RecordBatch) + Send) {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let executor = Executor::new().with_pool(pool.clone()).with_memory(MemoryBudget::new(LIMIT));
    let stream = executor.run_as_is(&plan).unwrap();
    let profile = stream.profile();
    let run = || stream.blocking().for_each(|batch| check(&batch.unwrap()));
    let peak = pool.install(|| allocation_counter::measure(run)).bytes_max as usize;
    assert!(profile.spilled_bytes() as usize > LIMIT, "{profile}");
    // The source's own batches are beside the limit.
    assert!(peak < LIMIT * 3 / 2, "the heap grew by {peak} bytes");
    becomes_free(executor.memory());
}

/// Tasks end on the pool's threads, a moment after their stream.
fn becomes_free(budget: &MemoryBudget) {
    let start = Instant::now();
    while budget.reserved() > 0 {
        assert!(start.elapsed() < PATIENCE, "{} bytes stay reserved", budget.reserved());
        thread::sleep(Duration::from_millis(1));
    }
}

/// As [`within_limit`], for a plan of one row of integers.
fn totals(plan: Result<Plan>) -> Vec<i64> {
    let mut totals = Vec::new();
    within_limit(plan.unwrap(), |batch| {
        totals.extend((0..batch.num_columns()).map(|column| ints(batch, column)[0]));
    });
    totals
}

#[test]
fn groups_spill() {
    let groups = rows(ROWS).aggregate([col("text")], [max(col("id")).alias("id")]).unwrap();
    let totals = totals(groups.aggregate([], [count_all(), sum(col("id"))]));
    assert_eq!(totals, [ROWS, (0..ROWS).sum()]);
}

#[test]
fn lists_of_strings_spill_no_more_than_they_hold() {
    let lists = [array_agg(col("text")).alias("texts")];
    let groups = rows(ROWS).aggregate([col("id") % photic_operators::lit(10_000)], lists).unwrap();
    let stream = Executor::new().with_memory(MemoryBudget::new(LIMIT)).run(&groups).unwrap();
    let profile = stream.profile();
    let items = |batch: Result<RecordBatch>| {
        batch.unwrap()["texts"].as_list::<i32>().offsets().lengths().sum::<usize>()
    };
    assert_eq!(stream.blocking().map(items).sum::<usize>(), ROWS as usize);
    let input = ROWS as u64 * TEXT_BYTES as u64;
    assert!((input..4 * input).contains(&profile.spilled_bytes()), "{profile}");
}

#[test]
fn a_sort_whose_keys_alone_would_pass_the_limit_is_an_error() {
    let long = "x".repeat(130_000);
    let batch = |row| StringViewArray::from_iter_values([format!("{row}{long}")]);
    let batch = |row| RecordBatch::try_from_iter([("key", Arc::new(batch(row)) as ArrayRef)]);
    let batches: Vec<_> = (0..200).map(|row| batch(row).unwrap()).collect();
    let sorted = Plan::from_batches(batches[0].schema(), batches).unwrap().sort([col("key")]);
    let executor = Executor::new().with_memory(MemoryBudget::new(LIMIT));
    let error = executor.collect(&sorted.unwrap()).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    assert!(error.to_string().contains("keys this long"), "{error}");
    becomes_free(executor.memory());
}

#[test]
fn distinct_values_spill_when_one_group_has_half_of_them() {
    let texts = count(col("text")).distinct().alias("texts");
    let groups = rows(ROWS).aggregate([col("skewed")], [texts]).unwrap();
    let totals = totals(groups.aggregate([], [count_all(), max(col("texts"))]));
    assert_eq!(totals, [ROWS / 2 + 1, ROWS / 2]);
}

#[test]
fn a_join_spills_when_one_key_has_half_of_its_rows() {
    let on = [(col("id"), col("other_skewed"))];
    let pairs = rows(ROWS).join(renamed(rows(ROWS)), JoinKind::Full, on).unwrap();
    let totals = totals(pairs.aggregate([], [count_all(), count(col("other_text"))]));
    // Every right row finds its one left row, and the even ids but zero find none.
    assert_eq!(totals, [ROWS + ROWS / 2 - 1, ROWS]);
}

#[test]
fn a_window_spills_when_one_partition_has_half_of_its_rows() {
    let before = max(col("id")).over(Frame::rows(Some(2), Some(0))).alias("latest");
    let functions = [WindowExpr::row_number().alias("place"), before];
    let placed = rows(ROWS).window([col("skewed")], [col("text").asc()], functions).unwrap();
    let place = col("place").cast(arrow::datatypes::DataType::Int64);
    let totals = totals(placed.aggregate([], [sum(place), sum(col("latest"))]));
    assert_eq!(totals, [(1..=ROWS / 2).sum::<i64>() + ROWS / 2, (0..ROWS).sum::<i64>()]);
}

#[test]
fn lists_of_growing_frames_that_pass_the_limit_are_an_error() {
    let so_far = array_agg(col("id")).over(Frame::rows(None, Some(0)));
    let lists = rows(8000).window([], [col("id").asc()], [so_far]).unwrap();
    let executor = Executor::new().with_memory(MemoryBudget::new(LIMIT));
    let error = executor.collect(&lists).unwrap_err();
    assert!(error.to_string().contains("a window's results"), "{error}");
    becomes_free(executor.memory());
}

#[test]
fn a_rollup_spills() {
    let (keys, sets) = ([col("skewed"), col("text")], [vec![0, 1], vec![0], vec![]]);
    let levels = rows(ROWS).grouping_sets(keys, sets, [count_all().alias("rows")]).unwrap();
    let totals = totals(levels.aggregate([], [count_all(), sum(col("rows"))]));
    assert_eq!(totals, [ROWS + (ROWS / 2 + 1) + 1, 3 * ROWS]);
}

#[test]
fn medians_spill() {
    let median = AggregateExpr::function("median", [col("id")]).alias("middle");
    let groups = rows(ROWS).aggregate([col("text")], [median]).unwrap();
    let exact = col("middle").cast(arrow::datatypes::DataType::Int64);
    assert_eq!(totals(groups.aggregate([], [sum(exact)])), [(0..ROWS).sum::<i64>()]);
}

#[test]
fn a_sort_spills_when_one_key_has_half_of_its_rows() {
    let (mut keys, mut ids) = (Vec::new(), Vec::new());
    within_limit(rows(ROWS).sort([col("skewed").desc()]).unwrap(), |batch| {
        keys.extend_from_slice(ints(batch, 2));
        ids.extend_from_slice(ints(batch, 0));
        let texts = batch.column(1).as_string_view().iter();
        assert!(
            texts
                .map(|text| text.unwrap()[..8].parse::<i64>().unwrap())
                .eq(ints(batch, 0).iter().copied())
        );
    });
    assert!(keys.is_sorted_by(|a, b| a >= b));
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..ROWS));
}

#[test]
fn a_query_takes_the_memory_of_one_that_waits() {
    // Either one fits alone.
    let (budget, some_rows) = (MemoryBudget::new(4 * LIMIT), ROWS * 3 / 4);
    let executor = executor(2).with_memory(budget.clone());
    let (stall, stalled) = mpsc::channel();
    let waiting = Plan::scan(Arc::new(Generated { rows: some_rows, stall: Some(stall) })).unwrap();
    let mut waiting = executor.run(&waiting.sort([col("id").asc()]).unwrap()).unwrap();
    assert!(waiting.next().now_or_never().is_none());
    stalled.recv_timeout(PATIENCE).unwrap();
    assert_eq!(waiting.profile().spilled_bytes(), 0);

    let other = executor.run(&rows(some_rows / 2).sort([col("id").asc()]).unwrap()).unwrap();
    let count = finishes(|| other.blocking().map(|batch| batch.unwrap().num_rows()).sum::<usize>());
    assert_eq!(count as i64, some_rows / 2);
    assert!(waiting.profile().spilled_bytes() > 0);
    drop(waiting);
    becomes_free(&budget);
}

/// A count of the groups of `input`, by its long `text`.
fn count_of_texts(input: Plan) -> Plan {
    input.aggregate([col("text")], []).unwrap().aggregate([], [count_all()]).unwrap()
}

#[test]
fn another_thread_reclaims_memory_from_a_query_that_waits() {
    for threads in [0, 2] {
        let executor = executor(threads).with_memory(MemoryBudget::new(1 << 30));
        let (go_on, held_up) = futures::channel::oneshot::channel();
        let (stall, stalled) = mpsc::channel();
        let source = Paused { rows: ROWS / 4, stall, go_on: held_up.shared() };
        let stream = executor.run(&count_of_texts(Plan::scan(Arc::new(source)).unwrap())).unwrap();
        let (profile, budget) = (stream.profile(), executor.memory());
        let reader = thread::spawn(|| stream.blocking().collect::<Result<Vec<_>>>());
        stalled.recv_timeout(PATIENCE).unwrap();

        assert_eq!((budget.reclaim(0, PATIENCE), profile.spilled_bytes()), (0, 0));
        let freed = budget.reclaim(usize::MAX, PATIENCE);
        assert!(freed > ROWS as usize / 8 * TEXT_BYTES, "only {freed} bytes were freed");
        assert!(profile.spilled_bytes() > 0);
        go_on.send(()).unwrap();
        assert_eq!(ints(&reader.join().unwrap().unwrap()[0], 0), [ROWS / 4]);
        let peak = profile.operators().map(|operator| operator.metrics().peak_memory).max();
        assert!(peak.unwrap() as usize >= freed / 2);
        becomes_free(budget);
    }
}

/// [`Generated`] rows, whose stream tells `stall` of its end and then waits to `go_on`.
#[derive(Debug)]
struct Paused {
    rows: i64,
    stall: mpsc::Sender<()>,
    go_on: Shared<futures::channel::oneshot::Receiver<()>>,
}

impl Source for Paused {
    fn schema(&self) -> SchemaRef {
        rows(1).schema().clone()
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        let (stall, go_on) = (self.stall.clone(), self.go_on.clone());
        let pause = async move {
            stall.send(()).unwrap();
            go_on.await.unwrap();
            stream::empty()
        };
        let rows = Generated { rows: self.rows, stall: None }.scan(columns)?;
        Ok(rows.chain(pause.flatten_stream()).boxed())
    }
}

#[test]
fn memory_is_reclaimed_from_a_busy_query_without_changing_its_answer() {
    for threads in [0, 2] {
        let executor = executor(threads).with_memory(MemoryBudget::new(1 << 30));
        let stream = executor.run(&count_of_texts(rows(ROWS))).unwrap();
        let reader = thread::spawn(|| stream.blocking().collect::<Result<Vec<_>>>());
        let mut freed = 0;
        while !reader.is_finished() {
            freed += executor.memory().reclaim(1, PATIENCE);
            thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(ints(&reader.join().unwrap().unwrap()[0], 0), [ROWS]);
        assert!(freed > 0);
    }
}

/// As Spark's memory manager does, it asks for a spill from within a request for memory.
#[test]
fn a_pool_may_reclaim_while_it_is_asked_for_memory() {
    #[derive(Debug)]
    struct Demanding(FixedPool, OnceLock<MemoryBudget>);

    impl MemoryPool for Demanding {
        fn limit(&self) -> usize {
            self.0.limit()
        }

        fn reserved(&self) -> usize {
            self.0.reserved()
        }

        fn try_reserve(&self, bytes: usize) -> bool {
            if self.reserved() > LIMIT / 2 {
                self.1.get().unwrap().reclaim(bytes, Duration::ZERO);
            }
            self.0.try_reserve(bytes)
        }

        fn reserve(&self, bytes: usize) {
            self.0.reserve(bytes);
        }

        fn release(&self, bytes: usize) {
            self.0.release(bytes);
        }
    }

    let pool = Arc::new(Demanding(FixedPool::new(1 << 30), OnceLock::new()));
    let budget = pool.1.get_or_init(|| MemoryBudget::in_pool(pool.clone())).clone();
    let stream = executor(0).with_memory(budget).run(&count_of_texts(rows(ROWS / 4))).unwrap();
    let profile = stream.profile();
    let counts = finishes(|| stream.blocking().collect::<Result<Vec<_>>>()).unwrap();
    assert_eq!(ints(&counts[0], 0), [ROWS / 4]);
    assert!(profile.spilled_bytes() > 0);
    assert_eq!(pool.reserved(), 0);
}

/// The files in `folder` that this process holds open, named or not.
#[cfg(target_os = "linux")]
fn open_files(folder: &TempDir) -> usize {
    let targets = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    let targets = targets.filter_map(|file| file.path().read_link().ok());
    targets.filter(|target| target.starts_with(folder.path())).count()
}

#[test]
#[cfg(target_os = "linux")]
fn a_dropped_query_leaves_no_file_and_no_memory() {
    let (folder, budget) = (TempDir::new().unwrap(), MemoryBudget::new(LIMIT));
    let executor = executor(2).with_memory(budget.clone()).with_spill_dir(folder.path());
    let mut sorted = executor.run(&rows(ROWS).sort([col("id").asc()]).unwrap()).unwrap();
    assert_eq!(ints(&block_on(sorted.next()).unwrap().unwrap(), 0)[0], 0);
    assert!(open_files(&folder) > 0);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    drop(sorted);
    becomes_free(&budget);
    finishes(move || {
        while open_files(&folder) > 0 {
            thread::sleep(Duration::from_millis(1));
        }
    });
}

#[test]
fn what_cannot_be_done_is_an_error_and_the_next_query_runs() {
    let budget = MemoryBudget::new(LIMIT);
    let executor = executor(2).with_memory(budget.clone());
    let fails = |executor: &Executor, plan: Result<Plan>| {
        let error = executor.collect(&plan.unwrap()).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. } | Error::Spill { .. }), "{error}");
        becomes_free(&budget);
        error.to_string()
    };

    let error = fails(&executor.clone().with_memory(MemoryBudget::new(1 << 20)), Ok(rows(1)));
    assert_eq!(error, "a query needs 8.0 MiB of memory and the limit is 1.0 MiB; raise the limit");

    let error = fails(&executor, rows(ROWS / 2).aggregate([], [array_agg(col("text"))]));
    assert!(error.starts_with("one group of an aggregate needs"), "{error}");

    let file = tempfile::NamedTempFile::new().unwrap();
    let nowhere = executor.clone().with_spill_dir(file.path());
    let error = fails(&nowhere, rows(ROWS).sort([col("id").asc()]));
    assert!(error.starts_with(&format!("cannot spill to {}", file.path().display())), "{error}");

    assert_eq!(executor.collect(&rows(3)).unwrap()[0].num_rows(), 3);
}
