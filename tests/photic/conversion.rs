//! A folder of Parquet files becomes a table in place, or is refused whole.

use std::fs::{self, File};

use parquet::arrow::ArrowWriter;
use photic::arrow::array::{
    Float64Array, Int32Array, StringArray, StructArray, TimestampNanosecondArray,
};
use photic::arrow::compute::cast;
use photic::arrow::datatypes::{DataType, Field, TimeUnit};
use tempfile::TempDir;

use super::*;

fn folder_of(files: &[(&str, RecordBatch)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, rows) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut writer =
            ArrowWriter::try_new(File::create(path).unwrap(), rows.schema(), None).unwrap();
        writer.write(rows).unwrap();
        writer.close().unwrap();
    }
    folder
}

fn convert(folder: &TempDir, partition_by: &[Field]) -> Result<Table> {
    block_on(Table::convert(folder.path(), partition_by, &WriteOptions::new()))
        .map(|it| it.into_table())
}

#[test]
fn folders_become_partitions_and_footers_statistics() {
    let wider = batch([("id", longs([7])), ("x", Arc::new(Float64Array::from(vec![f64::NAN])))]);
    let folder = folder_of(&[
        ("year=2025/zip=007/day=2025-01-31/a b.parquet", ids([1, 2])),
        ("year=__HIVE_DEFAULT_PARTITION__/zip=a%2Fb/day=2026-02-01/b.parquet", wider),
    ]);
    fs::write(folder.path().join("_SUCCESS"), "").unwrap();
    let table = convert(&folder, &[]).unwrap();
    let types: Vec<_> =
        table.schema().fields().iter().map(|it| it.data_type().to_string()).collect();
    assert_eq!(types, ["Int64", "Float64", "Int32", "Utf8View", "Date32"]);
    let rows =
        ["1|NULL|2025|007|2025-01-31", "2|NULL|2025|007|2025-01-31", "7|NaN|NULL|a/b|2026-02-01"];
    assert_eq!(sorted(read(&table)), rows);
    for filter in [col("id").gt(lit(2)), col("x").gt(lit(1.0))] {
        let found =
            Executor::new().run(&table.query_blocking().unwrap().filter(filter).unwrap()).unwrap();
        let profile = found.profile();
        assert_eq!(text(&found.blocking().map(Result::unwrap).collect::<Vec<_>>()), rows[2..]);
        assert_eq!(profile.files_read(), 1);
    }
    assert_fails(convert(&folder, &[]), ErrorKind::AlreadyExists, &["exists"]);
}

#[test]
fn declared_types_are_held_to_the_folders() {
    let folder = folder_of(&[("p=007/a.parquet", ids([1])), ("p=300/a.parquet", ids([2]))]);
    let declared = |name, data_type| convert(&folder, &[Field::new(name, data_type, true)]);
    assert_fails(declared("p", DataType::Int8), ErrorKind::InvalidInput, &["`p`", "Int8"]);
    assert_fails(declared("q", DataType::Int64), ErrorKind::InvalidInput, &["(p)"]);
    assert_eq!(sorted(read(&declared("P", DataType::Int64).unwrap())), ["1|7", "2|300"]);
}

#[test]
fn what_would_lose_rows_or_digits_is_refused() {
    let texts = batch([("id", Arc::new(StringArray::from(vec!["a"])))]);
    let times = batch([("at", Arc::new(TimestampNanosecondArray::from(vec![1])))]);
    let of_type = |data_type| {
        let members = batch([("x", cast(&longs([1]), &data_type).unwrap())]);
        batch([("s", Arc::new(StructArray::from(members)))])
    };
    for (name, rows, word) in [
        ("a.parquet.bak", ids([2]), "a.parquet.bak"),
        ("p=1/b.parquet", ids([2]), "same partition columns"),
        ("b.parquet", texts, "`id`"),
        ("b.parquet", batch([("id", Arc::new(Int32Array::from(vec![2])))]), "another type"),
        ("b.parquet", batch([("ID", longs([2]))]), "spelling"),
        ("b.parquet", times, "nanoseconds"),
        ("b.parquet", of_type(DataType::Float16), "half-precision floats in column `s.x`"),
        ("b.parquet", of_type(DataType::Date64), "bare integers"),
        ("b.parquet", of_type(DataType::Timestamp(TimeUnit::Second, None)), "bare integers"),
    ] {
        let folder = folder_of(&[("a.parquet", ids([1])), (name, rows)]);
        let error = convert(&folder, &[]).unwrap_err().to_string();
        assert!(error.contains(word), "{error}");
        assert!(!folder.path().join("_delta_log").exists());
    }
}

#[test]
#[cfg(unix)]
fn a_file_that_a_link_gives_twice_is_refused() {
    let folder = folder_of(&[("p=1/a.parquet", ids([1]))]);
    std::os::unix::fs::symlink("p=1", folder.path().join("p=2")).unwrap();
    assert_fails(convert(&folder, &[]), ErrorKind::InvalidInput, &["are one file"]);
}

#[test]
fn a_folder_reads_as_it_will_once_converted() {
    let folder = folder_of(&[("year=2024/000000_0", ids([1])), ("year=2025/b.parquet", ids([2]))]);
    let bare = Dataset::open_blocking(folder.path()).unwrap();
    assert_eq!(
        sorted(text(&collect(&bare.query_blocking().unwrap()).unwrap())),
        ["1|2024", "2|2025"]
    );
    let table = convert(&folder, &[]).unwrap();
    assert_eq!(*table.schema(), bare.schema());
    assert_eq!(sorted(read(&table)), ["1|2024", "2|2025"]);
}

#[test]
fn a_partition_value_hides_no_other_value_in_a_file() {
    let hours = |hours: [i64; 2]| batch([("id", longs([1, 2])), ("hour", longs(hours))]);
    let same = folder_of(&[("hour=7/a.parquet", hours([7, 7]))]);
    assert_eq!(read(&convert(&same, &[]).unwrap()), ["1|7", "2|7"]);
    let other =
        folder_of(&[("hour=7/a.parquet", hours([7, 7])), ("hour=8/b.parquet", hours([8, 9]))]);
    assert_fails(convert(&other, &[]), ErrorKind::InvalidInput, &["b.parquet", "`hour`"]);
}

#[test]
fn no_other_file_is_left_where_vacuum_would_delete_it() {
    for (name, text, word) in [
        ("may.csv", "a,b", "may.csv"),
        ("README", "notes", "README"),
        ("_spark_metadata/0", "v1\n{\"path\":\"file:/a.parquet\",\"action\":\"add\"}", "stream"),
    ] {
        let folder = folder_of(&[("a.parquet", ids([1]))]);
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        assert_fails(convert(&folder, &[]), ErrorKind::InvalidInput, &[word]);
    }
}
