//! Tests of whole tables: write, open and query, on real files.

mod appends;
mod bad_input;
mod conversion;
mod corpus;
mod data_files;
mod edits;
mod failing_store;
mod feed;
mod foreign_tables;
mod foreign_values;
mod history;
mod merges;
mod model;
mod optimize;
mod overwrites;
mod partitions;
mod round_trip;
mod schema_changes;
mod schema_enforcement;
mod stream_targets;
mod streams;
mod table_rules;
mod vacuum;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use photic::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use photic::arrow::util::display::{ArrayFormatter, FormatOptions};
use photic::{
    Dataset, ErrorKind, Executor, Location, Plan, Result, Table, WriteOptions, block_on, col, lit,
};

/// A batch whose columns all allow NULL.
fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    let columns = columns.map(|(name, column)| (name, column, true));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn longs(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn ids(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    batch([("id", longs(values))])
}

fn input(rows: &RecordBatch) -> [RecordBatch; 1] {
    [rows.clone()]
}

fn memory() -> Location {
    Location::parse("memory:///table").unwrap()
}

fn create(at: impl photic::IntoLocation, rows: &RecordBatch, options: &WriteOptions) -> Table {
    Table::create_blocking(at, &rows.schema(), input(rows), options).unwrap()
}

fn plan_of(rows: &RecordBatch) -> Plan {
    Plan::from_batches(rows.schema(), vec![rows.clone()]).unwrap()
}

fn collect(plan: &Plan) -> Result<Vec<RecordBatch>> {
    Ok(Executor::new().collect(plan)?)
}

/// Each row as text, which is the same for all the Arrow types that can hold a value.
fn text(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL").with_display_error(false);
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter().map(|c| ArrayFormatter::try_new(c, &options).unwrap());
        let columns: Vec<_> = columns.collect();
        for row in 0..batch.num_rows() {
            let values = columns.iter().map(|column| column.value(row).try_to_string().unwrap());
            rows.push(values.collect::<Vec<_>>().join("|"));
        }
    }
    rows
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort_unstable();
    rows
}

/// The table's rows in the order of its files, which a scan keeps on one thread.
fn scan_in_order(table: &Table) -> Vec<RecordBatch> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    Executor::new().with_pool(Arc::new(pool)).collect(&table.query_blocking().unwrap()).unwrap()
}

fn read(table: &Table) -> Vec<String> {
    text(&scan_in_order(table))
}

/// Every file under a table's folder but the log.
fn files_on_disk(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let entries = entries.filter(|path| !path.ends_with("_delta_log"));
    entries.flat_map(|path| if path.is_dir() { files_on_disk(&path) } else { vec![path] }).collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = outcome.unwrap_err();
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} not in: {message}");
    assert_eq!(error.kind(), kind, "{message}");
}
