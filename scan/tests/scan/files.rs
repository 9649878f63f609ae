//! Folders of bare files.

use std::sync::Arc;

use arrow::array::*;
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;
use photic_expr::source::MorselSource;
use photic_expr::{Value, col, lit};
use photic_kernels::context::FastPath;
use photic_scan::Error;

use crate::harness::{Folder, check, encode, request, table, with_row_group};

#[test]
fn a_folder_has_the_columns_of_all_its_files() {
    let first = table([("id", Arc::new(Int32Array::from(vec![1, 2])))]);
    let second = table([
        ("note", Arc::new(StringArray::from(vec!["new"]))),
        ("ID", Arc::new(Int64Array::from(vec![1 << 40]))),
    ]);
    let expected = table([
        ("id", Arc::new(Int64Array::from(vec![1, 2, 1 << 40]))),
        ("note", Arc::new(StringViewArray::from(vec![None, None, Some("new")]))),
    ]);
    for is_on_disk in [true, false] {
        let folder = Folder::new(is_on_disk);
        assert!(matches!(folder.open(), Err(Error::NoFiles { .. })));
        folder.put("a.parquet", encode(&first, WriterProperties::default()));
        folder.put("more/b.parquet", encode(&second, WriterProperties::default()));
        for stray in ["_SUCCESS", "notes.txt", "_temporary/c.parquet", ".d.parquet"] {
            folder.put(stray, b"not Parquet".to_vec());
        }
        let source = folder.open().unwrap();
        assert_eq!(source.schema(), expected.schema());
        check(&source, &request(&source, None), &expected, "merged");
        check(&source, &request(&source, Some(&col("note").is_null())), &expected, "merged");

        folder.put("more/_delta_log/00000000000000000000.json", Vec::new());
        assert!(matches!(folder.open(), Err(Error::HoldsTable { .. })));
    }
}

#[test]
fn statistics_come_from_the_footers() {
    let kind = |row: i32| format!("kind {}", row.wrapping_mul(row) % 97);
    let rows = table([
        (
            "id",
            Arc::new(Int32Array::from_iter((0..5000).map(|row| (row % 10 != 5).then_some(row)))),
        ),
        ("kind", Arc::new(StringArray::from_iter_values((0..5000).map(kind)))),
    ]);
    let folder = Folder::new(false);
    folder.put("a.parquet", encode(&rows, WriterProperties::default()));
    let statistics = folder.open().unwrap().statistics(&[0, 1]);
    assert_eq!((statistics.rows, statistics.exact_rows), (Some(5000), true));
    let [id, kind] = &statistics.columns[..] else { panic!("two columns were asked for") };
    assert_eq!(
        (&id.min, &id.max, id.nulls),
        (&Some(Value::Int(0)), &Some(Value::Int(4999)), Some(500))
    );
    assert!((25..100).contains(&kind.distinct.unwrap()), "there are 49 squares, not {kind:?}");
}

#[test]
fn a_folder_keeps_the_finest_unit_of_time_whatever_the_zones() {
    let coarse = table([("at", Arc::new(TimestampMillisecondArray::from(vec![1])))]);
    let fine = TimestampMicrosecondArray::from(vec![1001]).with_timezone("UTC");
    let folder = Folder::new(false);
    folder.put("a.parquet", encode(&coarse, WriterProperties::default()));
    folder.put("b.parquet", encode(&table([("at", Arc::new(fine))]), WriterProperties::default()));
    let source = folder.open().unwrap();
    let expected = table([("at", Arc::new(TimestampMicrosecondArray::from(vec![1000, 1001])))]);
    assert_eq!(source.schema(), expected.schema());
    check(&source, &request(&source, None), &expected, "merged");
}

#[test]
fn odd_metadata_costs_no_rows() {
    let rows = table([("a", Arc::new(Int64Array::from(vec![Some(1), None, Some(3)])))]);
    let file = encode(&rows, WriterProperties::builder().set_dictionary_enabled(false).build());
    let without_null_count = Statistics::int64(Some(1), Some(3), None, None, false);
    let too_short = Statistics::int32(Some(7), Some(7), None, Some(0), false);
    for statistics in [without_null_count, too_short] {
        let folder = Folder::new(false);
        let odd = with_row_group(&file, |mut group| {
            let chunk = group.take_columns().remove(0).into_builder();
            let chunk = chunk.set_statistics(statistics).set_dictionary_page_offset(Some(0));
            group.add_column_metadata(chunk.build().unwrap())
        });
        folder.put("a.parquet", odd);
        let source = folder.open().unwrap();
        for filter in [col("a").is_null(), col("a").lt(lit(2))] {
            let mut request = request(&source, Some(&filter));
            check(&source, &request, &rows, "our decoders");
            request.options = request.options.without(FastPath::OwnDecoders);
            check(&source, &request, &rows, "the Arrow reader");
        }
    }
}
