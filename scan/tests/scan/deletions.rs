//! Deletion vectors hide the same rows however a file is pruned, split or decoded.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{BooleanArray, Int64Array, RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use parquet::file::properties::WriterProperties;
use photic_expr::source::MorselSource;
use photic_expr::{col, lit};
use photic_kernels::context::FastPath;
use photic_scan::ParquetSource;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use roaring::RoaringTreemap;
use serde_json::json;

use crate::harness::{Folder, check, encode, request, scan, table};

const ROWS: i64 = 3000;

/// A file of three row groups in pages of a hundred, whose ids are its positions, and the rows
/// that are left of it.
fn table_without(
    deleted: &RoaringTreemap,
    is_on_disk: bool,
) -> (Folder, ParquetSource, RecordBatch) {
    let tags = (0..ROWS).map(|id| (id % 7 > 0).then(|| format!("t{}", id % 5)));
    let rows = table([
        ("id", Arc::new(Int64Array::from_iter_values(0..ROWS))),
        ("tag", Arc::new(StringArray::from_iter(tags))),
    ]);
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(1000))
        .set_write_batch_size(100)
        .set_data_page_row_count_limit(100);
    let folder = Folder::new(is_on_disk);
    let mut add = folder.add("a.parquet", encode(&rows, properties.build()));

    let mut bytes = 1_681_511_377_u32.to_le_bytes().to_vec();
    deleted.serialize_into(&mut bytes).unwrap();
    let size = bytes.len();
    bytes.resize(size.next_multiple_of(4), 0);
    add["add"]["stats"] = json!({"numRecords": ROWS}).to_string().into();
    add["add"]["deletionVector"] = json!({
        "storageType": "i", "pathOrInlineDv": z85::encode(bytes), "sizeInBytes": size,
        "cardinality": deleted.len(),
    });
    let columns = json!([{"name": "id", "type": "long"}, {"name": "tag", "type": "string"}]);
    folder.log(columns, "none", &[add]);

    let live: BooleanArray = (0..ROWS as u64).map(|row| !deleted.contains(row)).collect();
    let source = folder.open_table();
    (folder, source, filter_record_batch(&rows, &live).unwrap())
}

#[test]
fn positions_count_from_the_start_of_the_file() {
    let mut random = StdRng::seed_from_u64(4);
    for case in 0..12 {
        let mut deleted = RoaringTreemap::new();
        for _ in 0..case % 4 {
            let start = random.random_range(0..ROWS as u64);
            deleted.insert_range(start..(start + random.random_range(1..1500)).min(ROWS as u64));
        }
        let share = [0.001, 0.3, 0.97][case % 3];
        deleted.extend((0..ROWS as u64).filter(|_| random.random_bool(share)));
        let (_folder, source, live) = table_without(&deleted, case % 2 == 0);

        let counted = source.statistics(&[]);
        assert_eq!((counted.rows, counted.exact_rows), (Some(live.num_rows() as u64), true));
        let from = random.random_range(0..ROWS);
        let filters = [
            None,
            Some(col("id").gt_eq(lit(from))),
            Some(col("id").in_list([from, 1250, 2999]).or(col("id").lt(lit(150)))),
            Some(col("tag").eq(lit("t3")).and(col("id").gt(lit(from)))),
        ];
        for filter in filters {
            let mut request = request(&source, filter.as_ref());
            request.options.batch_rows = [64, 333, 4096][random.random_range(0..3)];
            if random.random_bool(0.3) {
                request.options = request.options.without(FastPath::OwnDecoders);
            }
            check(&source, &request, &live, &format!("case {case}"));
            request.columns.clear();
            check(&source, &request, &live, &format!("counting case {case}"));
        }
    }
}

#[test]
fn a_deleted_row_raises_no_error_and_a_deleted_group_is_not_read() {
    let (_folder, source, live) = table_without(&(1000..2000).chain([0]).collect(), false);
    let request = request(&source, Some(&(lit(6000) / col("id")).gt(lit(2))));
    check(&source, &request, &live, "dividing by the ids that are left");
    assert_eq!(request.counters.row_groups_read.load(Relaxed), 2);
}

#[test]
fn a_vector_that_runs_past_its_file_is_an_error() {
    let (_folder, source, _) = table_without(&[ROWS as u64].into(), true);
    let error = scan(&source, &request(&source, None)).unwrap_err().to_string();
    assert!(error.contains("3000 rows, but its deletion vector deletes row 3000"), "{error}");
}

#[test]
fn splits_that_cover_a_file_give_each_live_row_once() {
    let (_folder, source, live) = table_without(&(0..ROWS as u64).step_by(7).collect(), true);
    let size = source.files().unwrap()[0].1;
    let rows_of = |part: u64| {
        let bytes = size * part / 10..size * (part + 1) / 10;
        let split = source.split(vec![bytes]);
        scan(&split, &request(&split, None)).unwrap()
    };
    let parts: Vec<_> = (0..10).map(rows_of).filter(|rows| rows.num_rows() > 0).collect();
    assert_eq!(parts.len(), 3, "each row group is in one split");
    let all = arrow::compute::concat_batches(parts[0].schema_ref(), &parts).unwrap();
    assert_eq!(all.column(0), live.column(0));
}
