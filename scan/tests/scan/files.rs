//! Folders of bare files.

use std::sync::Arc;

use arrow::array::{Int32Array, Int64Array, StringArray, StringViewArray};
use parquet::file::properties::WriterProperties;
use photic_kernels::expr::{Value, col};
use photic_kernels::source::MorselSource;
use photic_scan::Error;

use crate::harness::{Folder, check, encode, request, table};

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
