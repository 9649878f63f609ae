//! Each operator beside the row executor: one thread, the same plan, the same rows.
//!
//! Each side starts from its own form in memory, Arrow batches or rows of values, and streams its
//! result to a reader that drops it. Photic's time includes converting from and to Arrow.
//!
//! The data denies Photic its best fast paths. Rows are in random order, keys are sparse unless a
//! case says otherwise, no column is dictionary-coded, and some values are NULL.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{
    ArrayRef, Date32Array, Decimal128Array, Float64Array, Int32Array, Int64Array, RecordBatch,
    StringViewArray,
};
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use photic_operators::{Executor, Frame, JoinKind, JoinOn, Plan, Result, WindowExpr};
use photic_operators::{array_agg, avg, col, count_all, lit, max, sum};
use photic_reference::{RowExecutor, difference, difference_in_order, rows_of};
use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::{ThreadPool, ThreadPoolBuilder};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rows in an input batch: DataFusion's default.
const BATCH_ROWS: usize = 8192;

const SALES: usize = 2_000_000;
const ACCOUNTS: usize = 1_000_000;
const CUSTOMERS: usize = 200_000;

/// Spreads small numbers over all 64 bits, one to one.
fn sparse(id: usize) -> i64 {
    (id as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) as i64
}

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> Result<Plan> {
    let whole = RecordBatch::try_from_iter(columns)?;
    let slice = |start| whole.slice(start, BATCH_ROWS.min(whole.num_rows() - start));
    Plan::from_batches(
        whole.schema(),
        (0..whole.num_rows()).step_by(BATCH_ROWS).map(slice).collect(),
    )
}

fn shuffled(rng: &mut impl Rng, rows: usize, distinct: usize) -> Vec<usize> {
    let mut ids: Vec<_> = (0..rows).map(|row| row % distinct).collect();
    ids.shuffle(rng);
    ids
}

fn sales(rng: &mut impl Rng, rows: usize, accounts: usize, customers: usize) -> Result<Plan> {
    const MODES: [&str; 7] =
        ["air", "rail", "ship", "truck", "mail", "courier", "collected in person"];
    let mut random = |bound| (0..rows).map(|_| rng.random_range(0..bound)).collect::<Vec<usize>>();
    let days = random(2500).into_iter().map(|day| 18_000 + day as i32);
    let units = random(50).into_iter().map(|units| (units > 0).then_some(units as i32));
    let prices = random(10_000_000).into_iter().map(|cents| cents as i128);
    let weights = random(100_000).into_iter().map(|grams| grams as f64 / 1000.0);
    let modes = random(MODES.len()).into_iter().map(|mode| MODES[mode]);
    let stores = random(8).into_iter().map(|store| store as i32);
    // A fifth of the sales have no customer on file.
    let buyers = random(customers + customers / 4);
    let accounts = shuffled(rng, rows, accounts).into_iter().map(sparse);
    let references =
        shuffled(rng, rows, rows).into_iter().map(|id| format!("sale-{:x}", sparse(id)));
    table([
        ("day", Arc::new(Date32Array::from_iter_values(days)) as ArrayRef),
        ("units", Arc::new(Int32Array::from_iter(units))),
        (
            "price",
            Arc::new(Decimal128Array::from_iter_values(prices).with_precision_and_scale(15, 2)?),
        ),
        ("weight", Arc::new(Float64Array::from_iter_values(weights))),
        ("mode", Arc::new(StringViewArray::from_iter_values(modes))),
        ("store", Arc::new(Int32Array::from_iter_values(stores))),
        ("buyer", Arc::new(Int64Array::from_iter_values(buyers.iter().map(|&id| id as i64)))),
        ("buyer_key", Arc::new(Int64Array::from_iter_values(buyers.into_iter().map(sparse)))),
        ("account", Arc::new(Int64Array::from_iter_values(accounts))),
        ("reference", Arc::new(StringViewArray::from_iter_values(references))),
    ])
}

fn customers(rng: &mut impl Rng, rows: usize) -> Result<Plan> {
    let ids = shuffled(rng, rows, rows);
    table([
        ("id", Arc::new(Int64Array::from_iter_values(ids.iter().map(|&id| id as i64))) as ArrayRef),
        ("key", Arc::new(Int64Array::from_iter_values(ids.iter().copied().map(sparse)))),
        (
            "name",
            Arc::new(StringViewArray::from_iter_values(
                ids.iter().map(|id| format!("customer {id}")),
            )),
        ),
        ("nation", Arc::new(Int32Array::from_iter_values(ids.iter().map(|id| (id % 25) as i32)))),
    ])
}

struct Bench<'a> {
    criterion: &'a mut Criterion,
    pool: Arc<ThreadPool>,
}

impl Bench<'_> {
    /// Checks that both sides return the same rows, and then times them.
    fn compare(
        &mut self,
        name: &str,
        input_rows: usize,
        is_sorted: bool,
        plan: Plan,
    ) -> Result<()> {
        let executor = Executor::new().with_pool(self.pool.clone());
        let plan = executor.optimize(&plan)?;
        let rows = RowExecutor::load(&plan)?;
        let batches = || executor.run_as_is(&plan).unwrap().blocking().map(Result::unwrap);
        let differ = if is_sorted { difference_in_order } else { difference };
        assert_eq!(differ(&rows.run()?, &rows_of(&batches().collect::<Vec<_>>())), None, "{name}");

        let mut group = self.criterion.benchmark_group(format!("operators/{name}"));
        group.throughput(Throughput::Elements(input_rows as u64)).sampling_mode(SamplingMode::Flat);
        group.bench_function("photic", |bencher| {
            // The reader runs on the pool's thread too, so that no second core helps.
            bencher
                .iter(|| self.pool.install(|| batches().for_each(|batch| drop(black_box(batch)))));
        });
        group.bench_function("rows", |bencher| {
            bencher.iter(|| rows.for_each(|row| _ = black_box(row)).unwrap());
        });
        group.finish();
        Ok(())
    }
}

fn compare_all(criterion: &mut Criterion) -> Result<()> {
    // `cargo test` runs each case once in a debug build, where a small table will do.
    let shrink = if cfg!(debug_assertions) { 100 } else { 1 };
    let (rows, rng) = (SALES / shrink, &mut Xoshiro256PlusPlus::seed_from_u64(1));
    let customers = customers(rng, CUSTOMERS / shrink)?;
    let half = sales(rng, rows / 2, ACCOUNTS / shrink, CUSTOMERS / shrink)?;
    let all = sales(rng, rows, ACCOUNTS / shrink, CUSTOMERS / shrink)?;
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let mut bench = Bench { criterion, pool };

    // Keeps a seventh of the rows.
    let wanted = (col("day").between(lit("2020-01-01"), lit("2022-12-31")))
        .and(col("units").lt(lit(25)))
        .and(col("price").gt(lit(30_000)));
    let plan = all.clone().filter(wanted)?.project(["account", "price"].map(col))?;
    bench.compare("filter", rows, false, plan)?;

    let totals =
        [count_all(), sum(col("price") * col("units")), avg(col("weight")), max(col("day"))];
    let plan = all.clone().aggregate([col("store")], totals.clone())?;
    bench.compare("aggregate, 8 groups", rows, false, plan)?;
    let plan = all.clone().aggregate([col("mode"), col("store")], totals)?;
    bench.compare("aggregate, 56 groups by string", rows, false, plan)?;
    let plan = all.clone().aggregate([col("account")], [count_all(), sum(col("price"))])?;
    bench.compare("aggregate, a million groups", rows, false, plan)?;

    for (name, left, right) in
        [("join, sparse keys", "buyer_key", "key"), ("join, dense keys", "buyer", "id")]
    {
        let pairs =
            all.clone().join(customers.clone(), JoinKind::Inner, [(col(left), col(right))])?;
        bench.compare(
            name,
            rows,
            false,
            pairs.project(["price", "day", "name", "nation"].map(col))?,
        )?;
    }

    let sets = [vec![0, 1, 2], vec![0, 1], vec![0], vec![]];
    let keys = ["store", "mode", "day"].map(col);
    let plan = all.clone().grouping_sets(keys, sets, [count_all(), sum(col("price"))])?;
    bench.compare("rollup of three keys", rows, false, plan)?;

    let ledger = half.clone().project(["buyer", "account", "price"].map(col))?;
    let week = sum(col("price")).over(Frame::rows(Some(6), Some(0)));
    let functions = [WindowExpr::rank(), WindowExpr::lag(col("price"), 1), week];
    let plan = ledger.window([col("buyer")], [col("account").asc()], functions)?;
    bench.compare("window of three functions", rows / 2, false, plan)?;

    let baskets = all.clone().aggregate([col("buyer")], [array_agg(col("day")).alias("days")])?;
    let baskets = Plan::from_batches(baskets.schema().clone(), Executor::new().collect(&baskets)?)?;
    let plan = baskets.unnest(col("days").alias("day"))?.project(["buyer", "day"].map(col))?;
    bench.compare("unnest", rows, false, plan)?;

    // The row executor compares every pair, so there are few bands.
    let least = col("id") * lit(2_500);
    let bands = customers.filter(col("id").lt(lit(100)))?.project([least.alias("least")])?;
    let bands = bands.project([col("least"), (col("least") + lit(2_499)).alias("most")])?;
    let on = JoinOn::keys([]).filter(col("buyer").between(col("least"), col("most")));
    let plan = half.clone().project([col("buyer")])?.join(bands, JoinKind::Inner, on)?;
    bench.compare("range join", rows / 2, false, plan)?;

    // Each sort ends in a unique column, so that there is one right order.
    let payload = half.project(["day", "account", "price", "reference"].map(col))?;
    let plan = payload.clone().sort([col("day").desc(), col("account").asc()])?;
    bench.compare("sort by date and integer", rows / 2, true, plan)?;
    bench.compare("sort by string", rows / 2, true, payload.sort([col("reference")])?)?;

    let payload = all.project(["price", "reference", "day"].map(col))?;
    let plan = payload.sort([col("price").desc(), col("reference").asc()])?.limit(100)?;
    bench.compare("top 100", rows, true, plan)
}

fn operators(criterion: &mut Criterion) {
    compare_all(criterion).unwrap();
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    targets = operators
}
criterion_main!(benches);
