//! Many partitions in little memory: every row once and in order, in few files.

use std::collections::BTreeMap;

use photic::arrow::array::{ListArray, StringViewArray};
use photic::arrow::datatypes::Int64Type;
use photic::block_on;

use super::*;

/// The partition of the row with an id.
type Key = fn(i64) -> i64;

const BATCH_ROWS: i64 = 500;

fn rows(ids: std::ops::Range<i64>, key: Key) -> RecordBatch {
    let words = ids.clone().map(|id| (id % 5 > 0).then(|| format!("more than twelve bytes {id}")));
    let lists = ids.clone().map(|id| Some((0..id % 3).map(Some)));
    batch([
        ("key", longs(ids.clone().map(key))),
        ("id", longs(ids)),
        ("word", Arc::new(StringViewArray::from_iter(words))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))),
    ])
}

fn write(count: i64, key: Key, options: WriteOptions) -> Result<Table> {
    let starts = (0..count).step_by(BATCH_ROWS as usize);
    let batches = starts.map(|start| rows(start..start + BATCH_ROWS, key));
    let options = options.partition_by(["key"]);
    Table::create_blocking(memory(), &rows(0..0, key).schema(), batches, &options)
}

fn by_partition(rows: Vec<String>) -> BTreeMap<String, Vec<String>> {
    let mut partitions = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        partitions.entry(row.split('|').next().unwrap().to_owned()).or_default().push(row);
    }
    partitions
}

#[test]
fn in_any_order_of_input_a_partition_keeps_its_order_and_has_at_most_two_small_files() {
    const ROWS: i64 = 12_000;
    let layouts: [(&str, Key, usize); 5] = [
        ("interleaved", |id| id % 100, 1),
        ("sorted", |id| id / 170, 1),
        ("one common and many rare", |id| if id % 10 > 0 { -1 } else { id / 10 % 60 }, 1),
        ("a few", |id| id % 3, 1),
        ("sorted, again and again", |id| id / 200 % 20, 2),
    ];
    for (layout, key, most_files) in layouts {
        let options = WriteOptions::new().buffer_size(60_000).row_group_rows(150);
        let table = write(ROWS, key, options).unwrap();
        let expected = by_partition(text(&[rows(0..ROWS, key)]));
        assert!(by_partition(read(&table)) == expected, "{layout}");
        let files = block_on(table.data_files()).unwrap().len();
        assert!(files <= most_files * expected.len(), "{layout}: {files} files");
    }
}

#[test]
fn rows_are_spilled_only_when_many_partitions_outgrow_the_buffer() {
    let folder = tempfile::tempdir().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let missing = file.path().join("missing");
    let spilling_to = |folder: &Path| {
        WriteOptions::new().buffer_size(60_000).executor(Executor::new().with_spill_dir(folder))
    };
    write(5000, |_| 0, spilling_to(&missing)).unwrap();
    write(5000, |id| id % 4, spilling_to(&missing)).unwrap();
    write(
        5000,
        |id| id % 100,
        WriteOptions::new().executor(Executor::new().with_spill_dir(&missing)),
    )
    .unwrap();
    let outcome = write(5000, |id| id % 100, spilling_to(&missing));
    assert_fails(outcome, ErrorKind::OutOfResources, &["cannot spill", "missing"]);

    write(5000, |id| id % 100, spilling_to(folder.path())).unwrap();
    assert!(files_on_disk(folder.path()).is_empty());
}

#[test]
fn the_writer_lets_go_of_its_input() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let options = WriteOptions::new()
        .partition_by(["key"])
        .buffer_size(40_000)
        .executor(photic::Executor::new().with_pool(pool));
    let (mut given, mut most_held) = (Vec::new(), 0);
    // Each batch is in order already, so the writer keeps its very buffers.
    let batches = (0..100).map(|_| {
        let values = Int64Array::from_iter_values(0..BATCH_ROWS);
        given.push(values.values().inner().clone());
        most_held = most_held.max(given.iter().filter(|buffer| buffer.strong_count() > 1).count());
        batch([("key", longs((0..BATCH_ROWS).map(|row| row / 10))), ("id", Arc::new(values))])
    });
    let schema = batch([("key", longs([])), ("id", longs([]))]).schema();
    Table::create_blocking(memory(), &schema, batches, &options).unwrap();
    assert!((5..15).contains(&most_held), "{most_held} batches of 4,000 bytes");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_query_on_the_calling_thread_outlasts_tokios_budget() {
    let rows = batch([("id", longs(0..300)), ("p", longs(0..300))]);
    let (location, options) = (memory(), WriteOptions::new().partition_by(["p"]));
    std::thread::scope(|scope| _ = scope.spawn(|| create(location.clone(), &rows, &options)));
    let plan = Table::open(location).await.unwrap().query().await.unwrap();
    let plan = plan.aggregate([], [photic::sum(col("id"))]).unwrap();
    assert_eq!(text(&Executor::new().on_calling_thread().collect(&plan).unwrap()), ["44850"]);
}
