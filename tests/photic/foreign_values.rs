//! What another engine stored stays as it is, unless a change assigns it or one of its inputs.

use std::fs;

use photic::arrow::array::{Date32Array, StringArray, TimestampMicrosecondArray};
use photic::txlog::Transaction;
use photic::{Merge, Optimize};
use serde_json::{Value, json};

use super::*;

/// 04:00 UTC on 2 January 1970, which is the day before in Los Angeles.
const INSTANT: i64 = 28 * 3600 * 1_000_000;

fn instants(micros: i64, rows: usize) -> ArrayRef {
    Arc::new(TimestampMicrosecondArray::from(vec![micros; rows]).with_timezone("UTC"))
}

/// Gives a column of `table` an entry in its metadata, whatever the rows hold.
fn declare(table: &mut Table, column: usize, key: &str, value: &str) {
    let mut change = Transaction::begin(table.snapshot()).unwrap();
    let mut metadata = change.metadata().clone();
    let mut schema: Value = serde_json::from_str(&metadata.schema_string).unwrap();
    schema["fields"][column]["metadata"][key] = value.into();
    metadata.schema_string = schema.to_string();
    change.set_metadata(metadata).unwrap();
    block_on(change.commit()).unwrap();
    block_on(table.refresh()).unwrap();
}

#[test]
fn a_generated_column_is_computed_again_only_when_its_input_is_set() {
    let days = Arc::new(Date32Array::from(vec![0; 3]));
    let rows = batch([
        ("id", longs(1..4)),
        ("date", longs([0; 3])),
        ("ts", instants(INSTANT, 3)),
        ("d", days),
    ]);
    let mut table = create(memory(), &rows, &WriteOptions::new().partition_by(["d"]));
    declare(&mut table, 3, "delta.generationExpression", "CAST(ts AS DATE)");
    let days = |table: &Table| {
        let plan = table.query_blocking().unwrap().project([col("id"), col("d")]).unwrap();
        sorted(text(&collect(&plan).unwrap()))
    };

    let options = WriteOptions::new();
    block_on(table.update(lit(true), [("id", col("id") + lit(10))], &options)).unwrap();
    block_on(table.update(lit(true), [("date", lit(1))], &options)).unwrap();
    assert_eq!(days(&table), ["11|1970-01-01", "12|1970-01-01", "13|1970-01-01"]);

    let source = batch([("id", longs([11, 12, 14])), ("ts", instants(2 * INSTANT, 3))]);
    let merge = Merge::new(plan_of(&source), col("target.id").eq(col("source.id")))
        .when_matched_update(col("source.id").eq(lit(11)), [("ts", col("source.ts"))])
        .when_matched_update(None, [("date", lit(2))])
        .when_not_matched_insert(None, [("id", col("id")), ("ts", col("ts"))])
        .when_not_matched_by_source_update(None, [("date", lit(3))]);
    block_on(table.merge(&merge, &options)).unwrap();
    assert_eq!(days(&table), ["11|1970-01-03", "12|1970-01-01", "13|1970-01-01", "14|1970-01-03"]);
}

const LOCAL: &str = "1970-01-02 04:00:00";
const IN_UTC: &str = "1970-01-02T04:00:00.000000Z";

/// The partition of each new file of this `kind` in the last commit, with its count of rows.
fn new_files(folder: &Path, table: &Table, kind: &str) -> Vec<(String, Value)> {
    let commit = folder.join(format!("_delta_log/{:020}.json", table.version()));
    let file = |line: &str| {
        let action = serde_json::from_str::<Value>(line).unwrap().get(kind)?.clone();
        let statistics: Value =
            serde_json::from_str(action["stats"].as_str().unwrap_or("{}")).unwrap();
        Some((
            action["partitionValues"]["ts"].as_str()?.to_owned(),
            statistics["numRecords"].clone(),
        ))
    };
    let mut files: Vec<_> = fs::read_to_string(commit).unwrap().lines().filter_map(file).collect();
    files.sort_by(|a, b| a.0.cmp(&b.0));
    files
}

#[test]
fn a_partition_time_with_no_offset_is_in_the_zone_that_the_reader_names() {
    let folder = tempfile::tempdir().unwrap();
    let commit = folder.path().join("_delta_log/00000000000000000000.json");
    let rows = batch([("id", longs([1])), ("ts", instants(INSTANT, 1))]);
    create(folder.path(), &rows, &WriteOptions::new().partition_by(["ts"]));
    let written = fs::read_to_string(&commit).unwrap();
    let open = |zone| block_on(photic::OpenOptions::new().time_zone(zone).open(folder.path()));
    for (stored, in_utc) in [
        ("2024-01-15 04:00:00", "2024-01-15T12:00:00Z"),
        ("2024-07-15 04:00:00.5", "2024-07-15T11:00:00.500Z"),
        // An hour that was skipped, and one that came twice.
        ("2024-03-10 02:30:00", "2024-03-10T10:30:00Z"),
        ("2024-11-03 01:30:00", "2024-11-03T08:30:00Z"),
        ("2024-01-15T04:00:00.000000Z", "2024-01-15T04:00:00Z"),
    ] {
        fs::write(&commit, written.replace(IN_UTC, stored)).unwrap();
        let table = open("America/Los_Angeles").unwrap();
        let found = table.query_blocking().unwrap().filter(col("ts").eq(lit(in_utc))).unwrap();
        assert_eq!(text(&collect(&found).unwrap()), [format!("1|{in_utc}")]);
    }

    fs::write(&commit, written.replace(IN_UTC, "2024-01-15 04:00:00")).unwrap();
    let in_zone = photic::OpenOptions::new().time_zone("America/Los_Angeles");
    let options = photic::StreamOptions::new("app").open_target_with(in_zone);
    let mut stream =
        create(memory(), &rows, &WriteOptions::new()).stream_to(folder.path(), &options).unwrap();
    let batch = block_on(stream.next_batch()).unwrap().unwrap();
    assert_eq!(read(batch.target().unwrap()), ["1|2024-01-15T12:00:00Z"]);
    assert_fails(open("Mars"), ErrorKind::InvalidInput, &["no time zone `Mars`"]);
}

#[test]
fn a_partition_time_with_no_offset_keeps_its_text() {
    for vectors in ["false", "true"] {
        let folder = tempfile::tempdir().unwrap();
        let (folder, options) = (folder.path(), &WriteOptions::new());
        let rows =
            |ids: std::ops::Range<i64>| batch([("id", longs(ids)), ("ts", instants(INSTANT, 5))]);
        let definition = WriteOptions::new()
            .partition_by(["ts"])
            .property("delta.enableChangeDataFeed", "true")
            .property("delta.enableRowTracking", "true")
            .property("delta.enableDeletionVectors", vectors);
        create(folder, &rows(0..5), &definition);
        let first = folder.join("_delta_log/00000000000000000000.json");
        let [ours, sparks] = [IN_UTC, LOCAL].map(|time| format!(r#""ts":"{time}""#));
        fs::write(&first, fs::read_to_string(&first).unwrap().replace(&ours, &sparks)).unwrap();
        let mut table = Table::open_blocking(folder).unwrap();
        table.append_blocking([rows(5..10)], options).unwrap();
        let times = |table: &Table| {
            let all = ["add", "cdc"].iter().flat_map(|kind| new_files(folder, table, kind));
            let mut times = sorted(all.map(|(time, _)| time).collect());
            times.dedup();
            times
        };

        block_on(table.update(col("id").eq(lit(0)), [("id", lit(-1))], options)).unwrap();
        assert_eq!(times(&table), [LOCAL]);
        block_on(table.delete(col("id").eq(lit(1)), options)).unwrap();
        assert_eq!(times(&table), [LOCAL]);
        let merge = Merge::new(plan_of(&ids([2, 7])), col("target.id").eq(col("source.id")));
        let merge = merge.when_matched_update(None, [("id", col("source.id") + lit(100))]);
        block_on(table.merge(&merge, options)).unwrap();
        assert_eq!(times(&table), [LOCAL, IN_UTC]);
        let replacing = options.clone().replace_where(col("id").eq(lit(3)));
        table.overwrite_blocking([rows(0..5).slice(0, 0)], &replacing).unwrap();
        assert_eq!(times(&table), [LOCAL]);

        let counts = |local: u64, in_utc: u64| {
            [(LOCAL.to_owned(), json!(local)), (IN_UTC.to_owned(), json!(in_utc))]
        };
        block_on(table.optimize(&Optimize::new(), options)).unwrap();
        assert_eq!(new_files(folder, &table, "add"), counts(3, 5));
        assert!(!block_on(table.optimize(&Optimize::new(), options)).unwrap().is_committed());
        // A time that is assigned is an instant.
        block_on(table.update(col("id").eq(lit(4)), [("ts", col("ts"))], options)).unwrap();
        block_on(table.optimize(&Optimize::new().z_order(["id"]), options)).unwrap();
        assert_eq!(new_files(folder, &table, "add"), counts(2, 6));
    }
}

#[test]
fn a_char_that_was_stored_short_is_read_padded_and_still_skips_files() {
    let folder = tempfile::tempdir().unwrap();
    let codes = |code: &str| batch([("c", Arc::new(StringArray::from(vec![code])))]);
    let mut table = create(folder.path(), &codes("a"), &WriteOptions::new());
    for code in ["a  ", "b"] {
        table.append_blocking([codes(code)], &WriteOptions::new()).unwrap();
    }
    declare(&mut table, 0, "__CHAR_VARCHAR_TYPE_STRING", "char(3)");
    assert_eq!(read(&table), ["a  ", "a  ", "b  "]);

    let (path, _) = &block_on(table.data_files()).unwrap()[2];
    fs::remove_file(format!("/{path}")).unwrap();
    let (table, is_a) = (Table::open_blocking(folder.path()).unwrap(), col("c").eq(lit("a  ")));
    let found = table.query_blocking().unwrap().filter(is_a.clone()).unwrap();
    assert_eq!(text(&collect(&found).unwrap()), ["a  ", "a  "]);
    let splits = block_on(photic::host::splits(&table, Some(&is_a), 1)).unwrap();
    assert_eq!(splits.len(), 2);
}
