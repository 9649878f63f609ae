//! Pruning skips what it should, and nothing that it should not.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use arrow::array::{Float32Array, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use futures::executor::block_on_stream;
use parquet::file::properties::WriterProperties;
use photic_expr::source::{Bounds, MorselSource, RuntimeFilter};
use photic_expr::{Expr, Scalar, Value, col, lit};
use photic_kernels::context::{Context, FastPath};
use photic_kernels::vector::{Batch, Bitmap, Flat};
use photic_scan::ParquetSource;

use crate::harness::{Folder, check, encode, request, scan, table};

/// Ten row groups of a thousand rows, in pages of a hundred.
fn sorted_table(is_on_disk: bool) -> (Folder, ParquetSource, RecordBatch) {
    let rows = table([
        ("id", Arc::new(Int32Array::from_iter_values(0..10_000))),
        (
            "name",
            Arc::new(StringArray::from_iter_values((0..10_000).map(|row| format!("n{row:04}")))),
        ),
        (
            "late",
            Arc::new(Int64Array::from_iter(
                (0..10_000).map(|row| (row >= 8000).then_some(row / 9000)),
            )),
        ),
        (
            "even",
            Arc::new(Int64Array::from_iter_values(
                (0..10_000).map(|row| row % 10 * 10_000 + row / 1000 * 2),
            )),
        ),
    ]);
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(1000))
        .set_write_batch_size(100)
        .set_data_page_row_count_limit(100)
        .set_dictionary_enabled(false)
        .set_column_bloom_filter_max_ndv("even".into(), 1000);
    let folder = Folder::new(is_on_disk);
    folder.put("a.parquet", encode(&rows, properties.build()));
    let source = folder.open().unwrap();
    (folder, source, rows)
}

#[test]
fn row_groups_are_ruled_out() {
    let (_folder, source, rows) = sorted_table(false);
    let (id, name, late) = (|| col("id"), || col("name"), || col("late"));
    let cases: [(Expr, u64); 17] = [
        (id().lt(lit(1000)), 1),
        (id().lt_eq(lit(1000)), 2),
        (lit(8999).lt(id()), 1),
        (!id().gt_eq(lit(2000)), 2),
        (id().in_list([5, 7500, 20_000]), 2),
        (id().lt(lit(10)).or(name().gt(lit("n9990"))), 2),
        (id().lt(lit(10)).and(name().gt(lit("n0500"))), 0),
        (id().cast(DataType::Float64).gt(lit(8999.5)), 1),
        (id().cast(DataType::Decimal128(20, 2)).lt(lit(1000)), 1),
        (id().eq(lit(Scalar::null(DataType::Int32))), 0),
        (name().like(lit("n31%")), 1),
        (!name().like(lit("n3%")), 9),
        (late().is_null(), 8),
        (late().is_not_null(), 2),
        (late().not_eq(lit(1)), 1),
        (col("even").eq(lit(50_004)), 1),
        (col("even").in_list([50_003, 50_005]), 0),
    ];
    for (filter, groups) in cases {
        let mut request = request(&source, Some(&filter));
        check(&source, &request, &rows, "pruned");
        assert_eq!(request.counters.row_groups_read.swap(0, Relaxed), groups, "{filter:?}");
        request.options = request.options.without(FastPath::Pruning);
        check(&source, &request, &rows, "not pruned");
        assert_eq!(request.counters.row_groups_read.load(Relaxed), 10);
    }
}

#[test]
fn only_the_needed_pages_and_columns_are_fetched() {
    let (_folder, source, rows) = sorted_table(false);
    let bytes_read = |filter: Expr, columns: &[usize]| {
        let mut request = request(&source, Some(&filter));
        request.columns = columns.to_vec();
        check(&source, &request, &rows, "fetched");
        request.counters.bytes_read.load(Relaxed)
    };
    let whole_group = bytes_read(col("id").lt(lit(1000)), &[0, 1, 2, 3]);
    assert!(bytes_read(col("id").eq(lit(550)), &[0, 1, 2, 3]) < whole_group / 5);
    assert!(bytes_read(col("id").lt(lit(1000)), &[0]) < whole_group / 4);
}

#[test]
fn float_bounds_hide_neither_nan_nor_a_widened_value() {
    let rows = table([
        ("x", Arc::new(Float64Array::from(vec![1.0, f64::NAN]))),
        ("narrow", Arc::new(Float32Array::from(vec![0.1, 0.1]))),
        ("zero", Arc::new(Float64Array::from(vec![-0.0, -0.0]))),
    ]);
    let folder = Folder::new(true);
    folder.put(
        "a.parquet",
        encode(&rows, WriterProperties::builder().set_bloom_filter_enabled(true).build()),
    );
    let source = folder.open().unwrap();
    let cases = [
        (col("x").gt(lit(2.0)), 1),
        (col("x").eq(lit(1.0)), 1),
        (col("x").not_eq(lit(1.0)), 1),
        (col("x").in_list([5.0, f64::NAN]), 1),
        (col("narrow").cast(DataType::Float64).gt(lit(0.1)), 2),
        (col("narrow").cast(DataType::Float64).eq(lit(0.1)), 0),
        (col("zero").eq(lit(0.0)), 2),
    ];
    for (filter, count) in cases {
        assert_eq!(
            scan(&source, &request(&source, Some(&filter))).unwrap().num_rows(),
            count,
            "{filter:?}"
        );
    }
}

/// Passes integers up to a limit that can be lowered, and NULL if asked to.
#[derive(Debug)]
struct AtMost(AtomicI64, bool);

impl RuntimeFilter for AtMost {
    fn bounds(&self) -> Bounds {
        Bounds { min: None, max: Some(Value::Int(self.0.load(Relaxed).into())), nulls: self.1 }
    }

    fn matches(&self, cx: &Context, values: &Flat) -> Bitmap {
        Bitmap::from_fn(cx, values.len(), |row| match values.value(row) {
            Value::Int(int) => int <= self.0.load(Relaxed).into(),
            _ => self.1,
        })
    }
}

#[test]
fn a_runtime_filter_prunes_as_it_tightens() {
    let (_folder, source, _) = sorted_table(true);
    let (filter, mut request) = (Arc::new(AtMost(i64::MAX.into(), false)), request(&source, None));
    request.runtime_filters.push((0, filter.clone()));
    let (cx, mut batch, mut rows) = (Context::default(), Batch::default(), 0);
    for morsel in block_on_stream(source.scan(request.clone()).unwrap()) {
        let mut morsel = morsel.unwrap();
        while morsel.next(&cx, &mut batch).unwrap() {
            rows += batch.selected();
        }
        filter.0.store(1009, Relaxed);
    }
    assert_eq!((rows, request.counters.row_groups_read.load(Relaxed)), (1010, 2));
}

#[test]
fn a_runtime_filter_keeps_nulls_only_if_it_wants_them() {
    let (_folder, source, _) = sorted_table(false);
    for (wants_nulls, count) in [(true, 9000), (false, 1000)] {
        let mut request = request(&source, None);
        request.runtime_filters.push((2, Arc::new(AtMost(0.into(), wants_nulls))));
        assert_eq!(scan(&source, &request).unwrap().num_rows(), count);
    }
}

#[test]
fn a_selective_scan_still_fills_its_batches() {
    let rows =
        table([("a", Arc::new(Int32Array::from_iter_values((0..20_000).map(|row| row % 5))))]);
    let folder = Folder::new(true);
    folder.put("a.parquet", encode(&rows, WriterProperties::default()));
    let source = folder.open().unwrap();
    let mut request = request(&source, Some(&col("a").eq(lit(3))));
    request.options.batch_rows = 500;
    let (cx, mut batch, mut batches) = (Context::new(request.options), Batch::default(), 0);
    let mut morsel = block_on_stream(source.scan(request).unwrap()).next().unwrap().unwrap();
    while morsel.next(&cx, &mut batch).unwrap() {
        batches += 1;
    }
    assert!((8..=10).contains(&batches), "4,000 rows came in {batches} batches");
}
