//! Public Delta tables and Parquet files from other writers, found through `PHOTIC_CORPUS`.
//!
//! `delta/NAME` holds a `table`, its `expected.parquet` and a `case.json` that lists its features.
//! `parquet` holds files, and a `cases.json` with the number of rows in each.

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use photic::Scalar;
use photic::arrow::array::{Array, AsArray, RecordBatchReader};
use photic::arrow::compute::kernels::cmp::eq;
use photic::arrow::compute::{SortOptions, cast, concat_batches, sort_to_indices};
use photic::arrow::datatypes::{SchemaRef, TimestampMicrosecondType};
use serde_json::Value;

use super::*;

/// What the error must say for each table that no reader should accept.
const REFUSALS: [(&str, &str); 10] = [
    ("refuse-catalog-owned-preview", "is catalog-managed"),
    ("refuse-deltalog-invalid-protocol-version", "reader version 99"),
    ("refuse-from-checkpoint-missing-metadata", "no metaData"),
    ("refuse-from-checkpoint-missing-protocol", "no protocol"),
    ("refuse-no-delta-log-folder", "not a Delta table"),
    ("refuse-simple-table-features", "`blahabl`"),
    ("refuse-table-with-geo", "`geospatial`"),
    ("refuse-versions-not-contiguous", "commit 1 is missing"),
    ("refuse-without-metadata", "no metaData"),
    ("refuse-without-protocol", "no protocol"),
];

/// The published values of `int96_from_spark`, which Arrow's default of nanoseconds would wrap.
const SPARK_INT96_MICROS: [Option<i64>; 6] = [
    Some(1_704_141_296_123_456),
    Some(1_704_070_800_000_000),
    Some(253_402_225_200_000_000),
    Some(1_735_599_600_000_000),
    None,
    Some(9_089_380_393_200_000_000),
];

/// Files whose rows are only counted, since Arrow's reader cannot parse the first one's footer and
/// believes the second's claim to have none.
const BEYOND_ARROW: [&str; 2] = ["dict-page-offset-zero", "repeated_no_annotation"];

pub(super) fn corpus(part: &str) -> PathBuf {
    Path::new(&std::env::var_os("PHOTIC_CORPUS").expect("PHOTIC_CORPUS names the corpus"))
        .join(part)
}

fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Runs every case, even after one has failed.
fn check_all<T>(cases: Vec<(String, T)>, check: impl Fn(&str, &T)) {
    assert!(!cases.is_empty());
    let fails =
        |(name, case): &&(String, T)| catch_unwind(AssertUnwindSafe(|| check(name, case))).is_err();
    let failed: Vec<_> = cases.iter().filter(fails).map(|(name, _)| name).collect();
    assert!(failed.is_empty(), "failed: {failed:?}");
}

/// A file as Arrow's own reader sees it, in the types of `schema`.
fn expected_rows(path: &Path, schema: &SchemaRef) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
    let reader = reader.build().unwrap();
    let rows = concat_batches(&reader.schema(), &reader.map(Result::unwrap).collect::<Vec<_>>());
    let rows = rows.unwrap();
    assert_eq!(rows.num_columns(), schema.fields().len());
    let columns = schema.fields().iter().map(|field| {
        (field.name(), cast(&rows[field.name().as_str()], field.data_type()).unwrap())
    });
    RecordBatch::try_from_iter(columns).unwrap()
}

fn assert_rows(name: &str, plan: &Plan, expected: &RecordBatch) {
    let found = concat_batches(plan.schema(), &collect(plan).unwrap()).unwrap();
    if found.columns() != expected.columns() {
        assert_eq!(sorted(text(&[found])), sorted(text(std::slice::from_ref(expected))), "{name}");
    }
}

/// Looks up the least and greatest value of each column, where a wrong bound would lose rows.
fn assert_extremes_are_found(name: &str, plan: &Plan, expected: &RecordBatch) {
    for (field, column) in expected.schema().fields().iter().zip(expected.columns()) {
        if field.data_type().is_nested() || column.logical_null_count() == column.len() {
            continue;
        }
        for descending in [false, true] {
            let order = SortOptions { descending, nulls_first: false };
            let row = sort_to_indices(column, Some(order), Some(1)).unwrap().value(0) as usize;
            let equal = eq(column, &photic::arrow::array::Scalar::new(column.slice(row, 1)));
            let value = Scalar::from_array(column, row).unwrap();
            let plan = plan.clone().filter(col(field.name()).eq(lit(value))).unwrap();
            let found: usize = collect(&plan).unwrap().iter().map(RecordBatch::num_rows).sum();
            assert_eq!(found, equal.unwrap().true_count(), "{name}: row {row} of {}", field.name());
        }
    }
}

#[test]
#[ignore = "needs PHOTIC_CORPUS"]
fn delta_tables_give_their_rows_or_are_refused_by_name() {
    let corpus = corpus("delta");
    let folders = corpus.read_dir().unwrap().map(|entry| entry.unwrap());
    let cases = folders.map(|entry| (entry.file_name().into_string().unwrap(), entry.path()));
    check_all(cases.collect(), |name, folder| {
        let case = json(&folder.join("case.json"));
        let table = Table::open_blocking(folder.join("table"));
        if case.get("refuse").is_some() {
            let (_, cause) = REFUSALS.iter().find(|(refused, _)| *refused == name).unwrap();
            let error = table.unwrap_err().to_string();
            assert!(error.contains(cause), "{name}: {error}");
        } else {
            let plan = table.unwrap().query_blocking().unwrap();
            let expected = expected_rows(&folder.join("expected.parquet"), plan.schema());
            assert_eq!(case["rows"], expected.num_rows(), "{name}");
            assert_rows(name, &plan, &expected);
            assert_extremes_are_found(name, &plan, &expected);
        }
    });
}

#[test]
#[ignore = "needs PHOTIC_CORPUS"]
fn the_deletion_vectors_of_every_version_are_read() {
    let corpus = corpus("delta");
    let table = Table::open_blocking(corpus.join("cdf-table-with-dv/table")).unwrap();
    for version in 0..=table.version() {
        let plan = photic::block_on(table.at_version(version)).unwrap().query_blocking().unwrap();
        let rows: usize = collect(&plan).unwrap().iter().map(RecordBatch::num_rows).sum();
        assert!(version != 5 || rows == 9, "version 5 has {rows} rows");
    }
}

#[test]
#[ignore = "needs PHOTIC_CORPUS"]
fn parquet_files_give_their_rows() {
    let corpus = corpus("parquet");
    let cases = json(&corpus.join("cases.json"));
    let cases = cases.as_array().unwrap().iter();
    let cases = cases.map(|case| (case["name"].as_str().unwrap().to_owned(), &case["rows"]));
    check_all(cases.collect(), |name, &rows| {
        let path = corpus.join(format!("{name}.parquet"));
        let plan = Dataset::open_blocking(&path).unwrap().query_blocking().unwrap();
        let found = concat_batches(plan.schema(), &collect(&plan).unwrap()).unwrap();
        assert_eq!(*rows, found.num_rows(), "{name}");
        if name == "int96_from_spark" {
            let micros = found.column(0).as_primitive::<TimestampMicrosecondType>();
            assert_eq!(micros.iter().collect::<Vec<_>>(), SPARK_INT96_MICROS);
        } else if !BEYOND_ARROW.contains(&name) {
            assert_rows(name, &plan, &expected_rows(&path, plan.schema()));
        }
    });
}
