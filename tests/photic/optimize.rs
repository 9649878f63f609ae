//! Which files OPTIMIZE rewrites, and how many a filter can then skip.

use photic::arrow::array::StringArray;
use photic::{Alter, Expr, Optimize, Written};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// Points at random: an even `x`, and a `y` that is skewed text with a long prefix.
fn points(seed: u64, rows: usize) -> RecordBatch {
    let mut random = SmallRng::seed_from_u64(seed);
    let xs: Vec<_> = (0..rows).map(|_| random.random_range(0..1_000_000)).collect();
    let ys = (0..rows)
        .map(|_| format!("https://example.com/{:09}", random.random_range(0..1000_u32).pow(3)));
    batch([("x", longs(xs)), ("y", Arc::new(StringArray::from_iter_values(ys)))])
}

/// A hundred files, and options that keep files that size.
fn scattered(options: WriteOptions) -> (Table, WriteOptions) {
    let tiny = options.target_file_size(1 << 20).row_group_rows(400);
    let mut table = create(memory(), &points(0, 400), &tiny);
    for seed in 1..100 {
        table.append_blocking([points(seed, 400)], &WriteOptions::new()).unwrap();
    }
    let bytes = block_on(table.detail()).unwrap().bytes;
    (table, WriteOptions::new().target_file_size(bytes as usize / 100))
}

fn optimize(table: &mut Table, how: Optimize, options: &WriteOptions) -> Written {
    block_on(table.optimize(&how, options)).unwrap()
}

fn skipped_percent(table: &Table, filter: Expr) -> u64 {
    let rows =
        Executor::new().run(&table.query_blocking().unwrap().filter(filter).unwrap()).unwrap();
    let profile = rows.profile();
    assert!(rows.blocking().map(|batch| batch.unwrap().num_rows()).sum::<usize>() > 0);
    100 - (100 * profile.files_read()).div_ceil(profile.files_total())
}

#[test]
fn a_point_filter_on_either_column_skips_most_files() {
    // The order's columns get statistics, though the table does not list them all.
    let listed = WriteOptions::new().property("delta.dataSkippingStatsColumns", "x");
    let z_order = (listed, Optimize::new().z_order(["X", "y"]));
    for (definition, how) in
        [z_order, (WriteOptions::new().cluster_by(["x", "y"]), Optimize::new())]
    {
        let (mut table, options) = scattered(definition);
        let before = sorted(read(&table));
        let written = optimize(&mut table, how, &options);
        assert!((70..=140).contains(&written.files()), "{written:?}");
        assert_eq!(sorted(read(&table)), before);
        for row in before.iter().step_by(2000) {
            let (x, y) = row.split_once('|').unwrap();
            for filter in [col("x").eq(lit(x.parse::<i64>().unwrap())), col("y").eq(lit(y))] {
                let skipped = skipped_percent(&table, filter.clone());
                assert!(skipped >= 85, "`{filter}` skips {skipped}%");
            }
        }
    }
}

#[test]
fn clustering_leaves_a_large_cube_alone() {
    let (mut table, options) = scattered(WriteOptions::new().cluster_by(["x", "y"]));
    let cube = optimize(&mut table, Optimize::new(), &options).files();
    assert!(!optimize(&mut table, Optimize::new(), &options).is_committed());
    for (seed, rows) in [(100, 400), (101, 800)] {
        table.append_blocking([points(seed, 400)], &options).unwrap();
        assert_eq!(optimize(&mut table, Optimize::new(), &options).rows_copied(), rows);
    }
    block_on(table.alter(&Alter::new().cluster_by(["y"]), &options)).unwrap();
    assert!(!optimize(&mut table, Optimize::new(), &options).is_committed());
    assert!(optimize(&mut table, Optimize::new().full(true), &options).files_removed() > cube);
}

fn in_partitions(options: WriteOptions, appends: i64) -> Table {
    let rows = |id| batch([("id", longs([id; 2])), ("p", longs([0, 1]))]);
    let mut table = create(memory(), &rows(0), &options.partition_by(["p"]));
    (1..=appends)
        .for_each(|id| drop(table.append_blocking([rows(id)], &WriteOptions::new()).unwrap()));
    table
}

#[test]
fn compaction_keeps_to_its_partitions_and_their_order_and_lets_appends_by() {
    let (mut table, options) =
        (in_partitions(WriteOptions::new(), 3), WriteOptions::new().pinned());
    let by_rows =
        block_on(table.optimize(&Optimize::new().partitions(col("id").eq(lit(1))), &options));
    assert_fails(by_rows, ErrorKind::InvalidInput, &["partition"]);
    table
        .clone()
        .append_blocking([batch([("id", longs([9])), ("p", longs([0]))])], &options)
        .unwrap();
    let written = optimize(&mut table, Optimize::new().partitions(col("p").eq(lit(1))), &options);
    assert_eq!((written.files(), written.files_removed()), (1, 4));
    assert_eq!(optimize(&mut table, Optimize::new(), &options).files_removed(), 5);
    assert!(!optimize(&mut table, Optimize::new(), &options).is_committed());
    assert_eq!(read(&table).join(" "), "0|1 1|1 2|1 3|1 0|0 1|0 2|0 3|0 9|0");
}

#[test]
fn a_write_compacts_once_small_files_are_many() {
    let options = WriteOptions::new().property("delta.autoOptimize.autoCompact", "true");
    for (appends, files) in [(48, 98), (49, 2)] {
        let mut table = in_partitions(options.clone(), appends);
        block_on(table.refresh()).unwrap();
        assert_eq!(block_on(table.detail()).unwrap().files, files);
        assert_eq!(read(&table).len() as i64, 2 * appends + 2);
    }
}
