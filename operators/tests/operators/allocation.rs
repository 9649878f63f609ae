//! A warm pipeline allocates nothing, so a longer input costs no more allocations.
//!
//! Allocations are counted by thread, and a query here runs wholly on a pool's only thread. Other
//! tests therefore cannot disturb the count.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Decimal128Array, Int64Array, StringViewArray};
use arrow::datatypes::DataType;
use photic_kernels::context::ExecutionOptions;
use photic_operators::{Executor, Expr, Plan, Result, avg, col, count_all, lit, max, sum};
use rayon::ThreadPoolBuilder;

use crate::harness::table;

const BATCH_ROWS: usize = 512;

/// Batches by which every buffer has been made and every group seen.
const WARM_BATCHES: usize = 16;

fn sales(batches: usize) -> Plan {
    let rows = || (0..batches * BATCH_ROWS).map(|row| row * 7919 % 1000);
    let regions = ["north", "south", "a region with a long name"];
    let prices = Decimal128Array::from_iter_values(rows().map(|x| x as i128 * 101));
    table([
        ("day", Arc::new(Date32Array::from_iter_values(rows().map(|x| x as i32))) as ArrayRef),
        ("units", Arc::new(Int64Array::from_iter(rows().map(|x| (x % 9 > 0).then_some(x as i64))))),
        ("price", Arc::new(prices.with_precision_and_scale(15, 2).unwrap())),
        ("region", Arc::new(StringViewArray::from_iter_values(rows().map(|x| regions[x % 3])))),
    ])
}

/// How many more allocations a query makes on a table that is 100 batches longer.
fn extra_allocations(condition: &Expr, keys: &[Expr]) -> Result<i64> {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let mut options = ExecutionOptions::default();
    options.batch_rows = BATCH_ROWS;
    let executor = Executor::new().with_pool(pool.clone()).with_options(options);
    let count = |batches| {
        let totals =
            [count_all(), sum(col("price") * col("units")), avg(col("price")), max(col("day"))];
        let plan = sales(batches).filter(condition.clone())?.aggregate(keys.to_vec(), totals)?;
        let run = || assert!(executor.collect(&plan).unwrap()[0].num_rows() > 0);
        // Rayon's own queue allocates now and then, so take the least of a few runs.
        let counts =
            [(); 4].map(|()| pool.install(|| allocation_counter::measure(run)).count_total);
        Result::<_>::Ok(counts.into_iter().min().unwrap() as i64)
    };
    Ok(count(WARM_BATCHES + 100)? - count(WARM_BATCHES)?)
}

#[test]
fn filter_and_aggregate_allocate_nothing_per_batch() {
    let condition = col("day")
        .gt(lit("1970-06-01"))
        .and(col("region").like(lit("%o%h%")).or(col("units").lt(lit(800))));
    for keys in [vec![], vec![col("region")], vec![col("units")], vec![col("region"), col("day")]] {
        let extra = extra_allocations(&condition, &keys).unwrap();
        assert!(extra <= 0, "{extra} more allocations when grouped by {keys:?}");
    }
}

/// Shows that the count sees the workers. This cast goes through Arrow, which allocates.
#[test]
fn an_allocation_per_batch_is_noticed() {
    let condition = col("day").cast(DataType::Utf8).like(lit("197%"));
    assert!(extra_allocations(&condition, &[]).unwrap() >= 100);
}
