//! Tables with a log: partition values, its statistics, and files in other types than the table's.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::*;
use arrow::datatypes::{DataType, Field};
use parquet::file::properties::WriterProperties;
use photic::txlog::{Log, NewFile, Snapshot, Transaction};
use photic_expr::source::MorselSource;
use photic_expr::{Expr, Value, col, lit};
use photic_scan::ParquetSource;

use crate::harness::{Folder, IO, check, encode, request, scan, source_of, table};

/// A table shaped like `like`, whose log lists `files`.
fn create(
    folder: &Folder,
    like: &RecordBatch,
    partitions: &[&str],
    files: Vec<NewFile>,
) -> (Snapshot, ParquetSource) {
    let log = Log::new(folder.location.clone());
    let partitions: Vec<_> = partitions.iter().map(|&name| name.to_owned()).collect();
    let mut transaction =
        Transaction::create(&log, &like.schema(), &partitions, &Default::default()).unwrap();
    files.into_iter().for_each(|file| transaction.add(file));
    IO.block_on(async {
        transaction.commit().await.unwrap();
        let snapshot = log.latest().await.unwrap();
        let source = source_of(&snapshot).await;
        (snapshot, source)
    })
}

fn put(folder: &Folder, name: &str, rows: &RecordBatch) -> NewFile {
    let bytes = encode(rows, WriterProperties::default());
    let file = NewFile::new(name, bytes.len() as u64);
    folder.put(name, bytes);
    file
}

#[test]
fn files_are_ruled_out_unopened() {
    let folder = Folder::new(false);
    let rows = table([
        ("id", Arc::new(Int64Array::from(vec![1, 2]))),
        ("city", Arc::new(StringViewArray::from(vec!["Oslo", "Oslo"]))),
    ]);
    let bounds = |min, max| {
        format!(
            r#"{{"numRecords":2,"minValues":{{"id":{min}}},"maxValues":{{"id":{max}}},"nullCount":{{"id":0}}}}"#
        )
    };
    let present = put(&folder, "a.parquet", &rows.project(&[0]).unwrap());
    let files = vec![
        present.with_partition_value("city", Some("Oslo")).with_statistics(bounds(1, 2)),
        NewFile::new("absent.parquet", 99)
            .with_partition_value("city", None)
            .with_statistics(bounds(8, 9)),
    ];
    let (_, source) = create(&folder, &rows, &["city"], files);

    let sparing: [Expr; 4] = [
        col("id").lt(lit(8)),
        col("city").is_not_null(),
        col("city").upper().eq(lit("OSLO")),
        col("city").eq(lit("Oslo")).or(col("id").gt(lit(9))),
    ];
    for filter in sparing {
        let request = request(&source, Some(&filter));
        check(&source, &request, &rows, "spared");
        let counters = &request.counters;
        assert_eq!((counters.files_read.load(Relaxed), counters.files_total.load(Relaxed)), (1, 2));
    }
    let error = scan(&source, &request(&source, Some(&col("id").lt_eq(lit(8))))).unwrap_err();
    assert!(error.to_string().starts_with("cannot read memory:///t/absent.parquet"), "{error}");

    let statistics = source.statistics(&[0]);
    assert_eq!((statistics.rows, statistics.exact_rows), (Some(4), true));
    assert_eq!(statistics.columns[0].max, Some(Value::Int(9)));
}

#[test]
fn a_huge_table_is_estimated_from_a_sample_but_counted_and_pruned_in_full() {
    const FILES: i64 = 20_000;
    let folder = Folder::new(false);
    let file = |id: i64| {
        let stats = format!(
            r#"{{"numRecords":{},"minValues":{{"id":{id}}},"maxValues":{{"id":{id}}}}}"#,
            if id == 1000 { 3 } else { 2 }
        );
        serde_json::json!({"add": {"path": id.to_string(), "size": 99, "stats": stats}})
    };
    let columns = serde_json::json!([{"name": "id", "type": "long"}]);
    folder.log(columns, "none", &(0..FILES).map(file).collect::<Vec<_>>());
    let source = folder.open_table();

    let estimated = source.statistics(&[0]);
    assert_eq!((estimated.rows, estimated.exact_rows), (Some(2 * FILES as u64), false));
    assert_eq!(estimated.columns[0].max, Some(Value::Int(i128::from(FILES) - 1)));
    let counted = source.statistics(&[]);
    assert_eq!((counted.rows, counted.exact_rows), (Some(2 * FILES as u64 + 1), true));
    let error = scan(&source, &request(&source, Some(&col("id").eq(lit(1000))))).unwrap_err();
    assert!(error.to_string().starts_with("cannot read memory:///t/1000:"), "{error}");
}

#[test]
fn footers_are_read_once_and_outlive_a_snapshot() {
    let (folder, rows) =
        (Folder::new(false), table([("id", Arc::new(Int64Array::from(vec![1, 2])))]));
    let (snapshot, source) = create(&folder, &rows, &[], vec![put(&folder, "a.parquet", &rows)]);
    assert!(!source.statistics(&[]).exact_rows, "the log has no count");
    let bytes_to_count = |source: &ParquetSource| {
        let mut request = request(source, None);
        request.columns.clear();
        check(source, &request, &rows, "counted");
        request.counters.bytes_read.load(Relaxed)
    };
    assert!(bytes_to_count(&source) > 0);
    let later = IO.block_on(source_of(&snapshot));
    later.inherit_footers(&source);
    assert_eq!(bytes_to_count(&later), 0);
}

#[test]
fn a_file_is_read_in_the_types_of_its_table() {
    let structs = |fields: Vec<(&str, ArrayRef)>| {
        let field = |(name, array): (&str, ArrayRef)| {
            (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
        };
        Arc::new(StructArray::from(fields.into_iter().map(field).collect::<Vec<_>>()))
    };
    let decimals = |values: Vec<i128>, digits, scale| {
        Arc::new(Decimal128Array::from(values).with_precision_and_scale(digits, scale).unwrap())
    };
    let stored = table([
        ("ID", Arc::new(Int32Array::from(vec![1, 2]))),
        ("at", Arc::new(TimestampMillisecondArray::from(vec![5, 6]))),
        ("price", decimals(vec![15, 25], 5, 1)),
        ("name", Arc::new(BinaryArray::from_iter_values(["a", "b"]))),
        ("point", structs(vec![("X", Arc::new(Int32Array::from(vec![3, 4])))])),
    ]);
    let expected = table([
        ("id", Arc::new(Int64Array::from(vec![1, 2]))),
        ("at", Arc::new(TimestampMicrosecondArray::from(vec![5000, 6000]).with_timezone("UTC"))),
        ("price", decimals(vec![1500, 2500], 12, 3)),
        ("name", Arc::new(StringViewArray::from(vec!["a", "b"]))),
        (
            "point",
            structs(vec![
                ("y", new_null_array(&DataType::Utf8, 2)),
                ("x", Arc::new(Int64Array::from(vec![3, 4]))),
            ]),
        ),
        ("added", new_null_array(&DataType::Float64, 2)),
    ]);
    let folder = Folder::new(true);
    let (_, source) = create(&folder, &expected, &[], vec![put(&folder, "a.parquet", &stored)]);
    check(&source, &request(&source, None), &expected, "adapted");
    for (name, array) in ["id", "at", "price", "name"].into_iter().zip(expected.columns()) {
        let last = photic_expr::Scalar::from_array(array, 1).unwrap();
        check(&source, &request(&source, Some(&col(name).gt_eq(lit(last)))), &expected, "adapted");
    }
}

#[test]
fn a_type_that_would_change_values_is_refused() {
    let folder = Folder::new(true);
    let file = put(&folder, "a.parquet", &table([("id", Arc::new(Float64Array::from(vec![1.9])))]));
    let (_, source) =
        create(&folder, &table([("id", Arc::new(Int64Array::from(vec![1])))]), &[], vec![file]);
    let error = scan(&source, &request(&source, None)).unwrap_err().to_string();
    assert!(
        error.starts_with("column `id` of /") && error.contains("is Float64, not Int64"),
        "{error}"
    );
}

#[test]
fn a_null_in_a_column_that_forbids_it_names_its_file() {
    let declared = [("a", Arc::new(Int64Array::from(vec![1])) as ArrayRef, false)];
    let declared = RecordBatch::try_from_iter_with_nullable(declared).unwrap();
    for (name, values) in [("a", vec![Some(1), None]), ("another", vec![Some(1)])] {
        let folder = Folder::new(false);
        let file = put(&folder, "f.parquet", &table([(name, Arc::new(Int64Array::from(values)))]));
        let (_, source) = create(&folder, &declared, &[], vec![file]);
        let error = scan(&source, &request(&source, None)).unwrap_err().to_string();
        assert!(error.contains("`a` is NOT NULL") && error.contains("f.parquet"), "{error}");
    }
}
