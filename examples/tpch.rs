//! Writes TPC-H tables to a temporary Delta folder, queries them, and times the query against a
//! row-at-a-time executor.
//!
//! ```sh
//! cargo run --release --example tpch          # scale 0.2: 1.2 million line items
//! cargo run --release --example tpch -- 1     # scale 1
//! ```

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use photic::arrow::array::{RecordBatch, RecordBatchReader};
use photic::arrow::datatypes::DataType;
use photic::arrow::util::display::array_value_to_string;
use photic::{Executor, JoinKind, Plan, Table, WriteOptions, col, count_all, lit, sum};
use photic_reference::{RowExecutor, difference_in_order, rows_of};
use tpchgen::generators::{CustomerGenerator, LineItemGenerator, OrderGenerator};
use tpchgen_arrow::{CustomerArrow, LineItemArrow, OrderArrow};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const DEFAULT_SCALE: f64 = 0.2;

/// The generator needs one supplier, and scale 1 has 10,000.
const SMALLEST_SCALE: f64 = 0.0001;

/// Each time shown is the least of this many runs.
const RUNS: usize = 3;

fn main() -> Result<()> {
    let scale = std::env::args().nth(1).map_or(Ok(DEFAULT_SCALE), |scale| scale.parse());
    let scale = scale.ok().filter(|scale| (SMALLEST_SCALE..f64::INFINITY).contains(scale));
    let scale = scale.ok_or(format!("the scale must be a number, {SMALLEST_SCALE} or more"))?;
    let folder = tempfile::tempdir()?;
    println!("Writing TPC-H at scale {scale} to Delta tables in {}", folder.path().display());
    let tables = write_tables(folder.path(), scale)?;

    let (executor, plan) = (Executor::new(), largest_returns(tables.clone())?);
    let query = executor.run(&plan)?;
    let profile = query.profile();
    let answer = query.blocking().collect::<std::result::Result<Vec<_>, _>>()?;
    println!("\nThe customers who returned the most in the last quarter of 1993:\n");
    print_rows(&plan, &answer)?;
    let skipped = profile.files_total() - profile.files_read();
    println!("\nSkipped {skipped} of {} files without opening them.", profile.files_total());

    let (from_files, _) = fastest(|| executor.collect(&plan))?;
    println!("\nFrom Parquet files, with their footers cached:");
    println!("  Photic, {:>2} threads {from_files:>10.1?}", executor.threads());
    compare_with_rows(tables, &answer)
}

/// A shortened TPC-H query 10: two joins, an aggregate and a sort.
fn largest_returns([customer, orders, lineitem]: [Plan; 3]) -> photic::Result<Plan> {
    let date = |text| lit(text).cast(DataType::Date32);
    let quarter = col("o_orderdate").between(date("1993-10-01"), date("1993-12-31"));
    let returns = lineitem.filter(col("l_returnflag").eq(lit("R")))?;
    let revenue = col("l_extendedprice") * (lit(1) - col("l_discount"));
    Ok(returns
        .join(orders.filter(quarter)?, JoinKind::Inner, [(col("l_orderkey"), col("o_orderkey"))])?
        .join(customer, JoinKind::Inner, [(col("o_custkey"), col("c_custkey"))])?
        .aggregate([col("c_name")], [count_all().alias("items"), sum(revenue).alias("revenue")])?
        .sort([col("revenue").desc(), col("c_name").asc()])?
        .limit(5)?)
}

/// Writes the tables so that filters can skip files: `orders` by its statistics, since it is in
/// order of date, and `lineitem` by its partitions.
fn write_tables(folder: &Path, scale: f64) -> Result<[Plan; 3]> {
    let options = WriteOptions::new();
    let rows = CustomerArrow::new(CustomerGenerator::new(scale, 1, 1));
    let customer = Table::create_blocking(folder.join("customer"), &rows.schema(), rows, &options)?;

    let rows = OrderArrow::new(OrderGenerator::new(scale, 1, 1));
    let unsorted = Plan::from_batches(rows.schema(), rows.collect::<std::result::Result<_, _>>()?)?;
    let rows = Executor::new().run(&unsorted.sort([col("o_orderdate")])?)?;
    // Small files, so that there are about as many at any scale.
    let small = options.clone().target_file_size((scale * 4e6) as usize);
    let schema = rows.schema().clone();
    let orders = Table::create_blocking(folder.join("orders"), &schema, rows.blocking(), &small)?;

    let rows = LineItemArrow::new(LineItemGenerator::new(scale, 1, 1));
    let by_flag = options.partition_by(["l_returnflag"]);
    let lineitem = Table::create_blocking(folder.join("lineitem"), &rows.schema(), rows, &by_flag)?;
    Ok([customer.query_blocking()?, orders.query_blocking()?, lineitem.query_blocking()?])
}

/// Times the two executors on equal terms: one plan, one thread, and every row already in memory.
fn compare_with_rows(tables: [Plan; 3], answer: &[RecordBatch]) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let executor = Executor::new().with_pool(Arc::new(pool));
    let [customer, orders, lineitem] = tables
        .map(|table| Plan::from_batches(table.schema().clone(), Executor::new().collect(&table)?));
    let plan = largest_returns([customer?, orders?, lineitem?])?;
    let row_executor = RowExecutor::load(&executor.optimize(&plan)?)?;

    let (by_vector, batches) = fastest(|| executor.collect(&plan))?;
    let (by_row, rows) = fastest(|| row_executor.run())?;
    for found in [answer, &batches] {
        if let Some(difference) = difference_in_order(&rows, &rows_of(found)) {
            return Err(format!("the executors disagree: {difference}").into());
        }
    }
    println!("From memory, with nothing skipped; the same plan gives the same rows:");
    println!("  Photic,  1 thread  {by_vector:>10.1?}");
    println!("  By row,  1 thread  {by_row:>10.1?}  ({:.1}x)", by_row.div_duration_f64(by_vector));
    Ok(())
}

fn fastest<T>(run: impl Fn() -> photic::operators::Result<T>) -> Result<(Duration, T)> {
    let timed = || {
        let start = Instant::now();
        run().map(|output| (start.elapsed(), output))
    };
    let (mut least, output) = timed()?;
    for _ in 1..RUNS {
        least = least.min(timed()?.0);
    }
    Ok((least, output))
}

fn print_rows(plan: &Plan, batches: &[RecordBatch]) -> Result<()> {
    plan.schema().fields().iter().for_each(|field| print!("{:>20}", field.name()));
    println!();
    for batch in batches {
        for row in 0..batch.num_rows() {
            for column in batch.columns() {
                print!("{:>20}", array_value_to_string(column, row)?);
            }
            println!();
        }
    }
    Ok(())
}
