//! A folder of bare files keeps every value, or is refused by the name of a file.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;
use parquet::file::properties::WriterProperties;
use photic_expr::source::MorselSource;
use photic_expr::{col, lit};
use serde_json::json;

use crate::harness::{Folder, check, encode, request, scan, table};

fn longs<const N: usize>(values: [i64; N]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn ids<const N: usize>(values: [i64; N]) -> RecordBatch {
    table([("id", longs(values))])
}

fn folder_of<const N: usize>(files: [(&str, RecordBatch); N]) -> Folder {
    let folder = Folder::new(true);
    for (name, rows) in files {
        folder.put(name, encode(&rows, WriterProperties::default()));
    }
    folder
}

#[track_caller]
fn assert_holds(folder: &Folder, expected: &RecordBatch) {
    let source = folder.open().unwrap();
    assert_eq!(source.schema(), expected.schema());
    check(&source, &request(&source, None), expected, "all");
}

#[track_caller]
fn assert_refused(folder: &Folder, words: [&str; 2]) {
    let error = folder.open().unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

#[test]
fn the_names_of_folders_are_columns() {
    let folder = folder_of([
        ("year=2024/_zip=007/a.parquet", ids([1, 2])),
        ("year=__HIVE_DEFAULT_PARTITION__/more/_zip=a b/b.parquet", ids([3])),
    ]);
    let expected = table([
        ("id", longs([1, 2, 3])),
        ("year", Arc::new(Int32Array::from(vec![Some(2024), Some(2024), None]))),
        ("_zip", Arc::new(StringViewArray::from(vec!["007", "007", "a b"]))),
    ]);
    assert_holds(&folder, &expected);
    let source = folder.open().unwrap();
    let request = request(&source, Some(&col("year").eq(lit(2024))));
    check(&source, &request, &expected, "one year");
    assert_eq!(request.counters.files_read.load(std::sync::atomic::Ordering::Relaxed), 1);
}

#[test]
fn a_partition_column_that_the_files_hold_is_read_from_them() {
    let rows = table([("Hour", longs([7, 8]))]);
    assert_holds(&folder_of([("hour=7/a.parquet", rows.clone())]), &rows);
    let some = folder_of([("hour=7/a.parquet", rows), ("hour=9/b.parquet", ids([1]))]);
    assert_refused(&some, ["a.parquet", "leaves to its folder"]);
}

#[test]
fn folders_that_disagree_on_their_columns_are_refused() {
    let uneven = folder_of([("a.parquet", ids([1])), ("p=1/b.parquet", ids([2]))]);
    assert_refused(&uneven, ["b.parquet", "same partition columns"]);
    assert_refused(&folder_of([("p=1/P=2/a.parquet", ids([1]))]), ["a.parquet", "two folders"]);
}

#[test]
fn later_files_add_fields_and_widen_types_at_any_depth() {
    let nested = |members: RecordBatch| {
        let members: ArrayRef = Arc::new(StructArray::from(members));
        let element = Arc::new(Field::new("element", members.data_type().clone(), true));
        let offsets = OffsetBuffer::from_lengths(vec![1; members.len()]);
        let lists = Arc::new(ListArray::new(element, offsets, members.clone(), None));
        table([("s", members), ("l", lists)])
    };
    let required = |columns: [(&str, ArrayRef); 2]| RecordBatch::try_from_iter(columns).unwrap();
    let first =
        required([("at", Arc::new(TimestampMillisecondArray::from(vec![1]))), ("old", longs([2]))]);
    let second =
        required([("at", Arc::new(TimestampMicrosecondArray::from(vec![3]))), ("new", longs([4]))]);
    let merged = RecordBatch::try_from_iter([
        ("at", Arc::new(TimestampMicrosecondArray::from(vec![1000, 3])) as ArrayRef),
        ("old", Arc::new(Int64Array::from(vec![Some(2), None]))),
        ("new", Arc::new(Int64Array::from(vec![None, Some(4)]))),
    ]);
    let folder = folder_of([("a.parquet", nested(first)), ("b.parquet", nested(second))]);
    assert_holds(&folder, &nested(merged.unwrap()));
}

#[test]
fn an_integer_beside_doubles_is_never_rounded() {
    let doubles = |values: Vec<f64>| table([("id", Arc::new(Float64Array::from(values)))]);
    let exact = folder_of([("a.parquet", ids([1 << 60])), ("b.parquet", doubles(vec![0.5]))]);
    assert_holds(&exact, &doubles(vec![2_f64.powi(60), 0.5]));

    for [integers, other] in [["a.parquet", "b.parquet"], ["b.parquet", "a.parquet"]] {
        let folder = folder_of([(integers, ids([(1 << 53) + 1])), (other, doubles(vec![0.5]))]);
        let source = folder.open().unwrap();
        for filter in [None, Some(col("id").gt(lit(2_f64.powi(53))))] {
            let error = scan(&source, &request(&source, filter.as_ref())).unwrap_err().to_string();
            assert!(error.contains(integers) && error.contains("9007199254740993"), "{error}");
        }
    }
}

#[test]
fn parquet_files_are_known_by_their_bytes() {
    let folder = folder_of([("000000_0", ids([1])), ("a.parquet", ids([2]))]);
    folder.put("README", b"not Parquet".to_vec());
    folder.put("empty", Vec::new());
    assert_holds(&folder, &ids([1, 2]));
    assert_holds(&folder_of([("part-0.c000", ids([1])), ("part-1.c000", ids([2]))]), &ids([1, 2]));

    let copy = folder_of([("a.parquet", ids([1])), ("a.parquet.bak", ids([1]))]);
    assert_refused(&copy, ["a.parquet.bak", "not named like"]);
    folder.put("000001_0", b"PAR1 and then cut short".to_vec());
    assert_refused(&folder, ["000001_0", "damaged"]);
}

#[test]
fn only_the_files_that_a_spark_stream_committed_are_read() {
    let folder = folder_of([
        ("a b.parquet", ids([1])),
        ("b.parquet", ids([2])),
        ("c.parquet", ids([3])),
        ("failed.parquet", ids([99])),
    ]);
    let commit = |batch: &str, files: &[&str]| {
        let add = |file| json!({"path": format!("s3a://old/place/{file}"), "action": "add"});
        let lines = files.iter().map(|file| format!("\n{}", add(file)));
        let text = format!("v1{}", lines.collect::<String>());
        folder.put(&format!("_spark_metadata/{batch}"), text.into());
    };
    commit("0", &["a%20b.parquet"]);
    commit(".1.tmp", &["failed.parquet"]);
    assert_holds(&folder, &ids([1]));

    commit("10", &["c.parquet"]);
    assert_refused(&folder, ["_spark_metadata/1 ", "missing"]);
    commit("9.compact", &["a%20b.parquet", "b.parquet"]);
    assert_holds(&folder, &ids([1, 2, 3]));

    commit("11", &["gone.parquet"]);
    assert_refused(&folder, ["gone.parquet", "committed by a stream"]);
    folder.put("_spark_metadata/11", b"v2".to_vec());
    assert_refused(&folder, ["_spark_metadata/11", "not a batch"]);
}
