//! What is written is what is read, with filters as well as without.

use photic::arrow::array::*;
use photic::arrow::datatypes::{DataType, Field, Int32Type};
use photic::{Compression, OpenOptions, Scalar};

use super::*;

/// Each value in turn, and then NULL.
macro_rules! column {
    ($array:ty: $($value:expr),*) => { <$array>::from(vec![$(Some($value),)* None]) };
}

/// Five rows of every flat type, with the values that formats and statistics get wrong.
fn flat_columns() -> Vec<(&'static str, ArrayRef)> {
    let decimals = |precision: u8, scale| {
        let largest = 10_i128.pow(precision.into()) - 1;
        let values = column!(Decimal128Array: largest, -largest, largest - 1, -1);
        Arc::new(values.with_precision_and_scale(precision, scale).unwrap())
    };
    let last_micro_of_9999 = 253_402_300_799_999_999;
    let times =
        column!(TimestampMicrosecondArray: -1, 1, 1_700_000_000_123_456, last_micro_of_9999);
    let (long, highest) = ("z".repeat(300) + "é", char::MAX.to_string().repeat(40));
    vec![
        ("boolean", Arc::new(column!(BooleanArray: true, false, true, true))),
        ("byte", Arc::new(column!(Int8Array: i8::MIN, i8::MAX, 0, -1))),
        ("short", Arc::new(column!(Int16Array: i16::MIN, i16::MAX, 0, -1))),
        ("integer", Arc::new(column!(Int32Array: i32::MIN, i32::MAX, 0, -1))),
        ("long", Arc::new(column!(Int64Array: i64::MIN, i64::MAX, (1 << 53) + 1, -1))),
        ("float", Arc::new(column!(Float32Array: 0.1, -0.0, f32::MAX, f32::NEG_INFINITY))),
        ("double", Arc::new(column!(Float64Array: 0.1, f64::NAN, 5e-324, f64::INFINITY))),
        ("narrow decimal", decimals(4, 2)),
        ("middle.decimal", decimals(18, 0)),
        ("wide/decimal", decimals(38, 18)),
        ("string", Arc::new(column!(StringViewArray: "a\0\"\\", "日本", &*long, &*highest))),
        ("binary", Arc::new(column!(BinaryViewArray: &b"ab"[..], &[0, 1], b"/", long.as_bytes()))),
        ("date", Arc::new(column!(Date32Array: -719_162, -1, 2_932_896, 3_000_000))),
        ("timestamp", Arc::new(times.clone().with_timezone("UTC"))),
        ("timestamp_ntz", Arc::new(times)),
    ]
}

fn nested_columns() -> Vec<(&'static str, ArrayRef)> {
    let lists = [Some(vec![Some(1), None]), Some(vec![]), None, Some(vec![Some(2)]), None];
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists));
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for entries in [2, 0, 1, 3, 0] {
        for entry in 0..entries {
            maps.keys().append_value(format!("key {entry}"));
            maps.values().append_option((entry != 1).then_some(entry));
        }
        maps.append(entries > 0).unwrap();
    }
    let names: ArrayRef = Arc::new(column!(StringViewArray: "a", "", "c", "d"));
    let members = vec![
        Field::new("list", lists.data_type().clone(), true),
        Field::new("name", DataType::Utf8View, true),
    ];
    let present = Some(vec![true, true, true, false, true].into());
    let structs = StructArray::new(members.into(), vec![lists.clone(), names], present);
    vec![("list", lists), ("map", Arc::new(maps.finish())), ("struct", Arc::new(structs))]
}

/// Nested columns come first, so that later leaves are not numbered like their columns.
fn every_type() -> RecordBatch {
    RecordBatch::try_from_iter([nested_columns(), flat_columns()].concat()).unwrap()
}

/// Each value of `column` must find its rows, through whatever pruning the table allows.
fn assert_filters_find_every_value(table: &Table, rows: &RecordBatch, column: &str) {
    let values = rows.project(&[rows.schema().index_of(column).unwrap()]).unwrap();
    let (keys, all) = (text(std::slice::from_ref(&values)), text(std::slice::from_ref(rows)));
    for (row, key) in keys.iter().enumerate() {
        let value = Scalar::from_array(values.column(0), row).unwrap();
        let wanted =
            if value.is_null() { col(column).is_null() } else { col(column).eq(lit(value)) };
        let plan = table.query_blocking().unwrap().filter(wanted).unwrap();
        let expected = keys.iter().zip(&all).filter(|(k, _)| *k == key).map(|(_, r)| r.clone());
        let found = text(&collect(&plan).unwrap());
        assert_eq!(sorted(found), sorted(expected.collect()), "{column} = {key}");
    }
}

#[test]
fn every_type_survives_in_files_of_any_size() {
    let rows = every_type();
    let layouts = [
        WriteOptions::new(),
        WriteOptions::new().row_group_rows(2).compression(Compression::Zstd),
        WriteOptions::new().target_file_size(1),
    ];
    for options in layouts {
        let folder = tempfile::tempdir().unwrap();
        create(folder.path(), &rows, &options);
        let table = Table::open_blocking(folder.path()).unwrap();
        assert_eq!(read(&table), text(std::slice::from_ref(&rows)));
        for (name, column) in flat_columns() {
            assert_eq!(
                table.schema().field_with_name(name).unwrap().data_type(),
                column.data_type()
            );
            assert_filters_find_every_value(&table, &rows, name);
        }
    }
}

#[test]
fn every_flat_type_survives_as_a_partition_column() {
    for (name, column) in flat_columns() {
        let rows = batch([(name, column), ("id", longs(0..5))]);
        let table = create(memory(), &rows, &WriteOptions::new().partition_by([name]));
        assert_eq!(sorted(read(&table)), sorted(text(std::slice::from_ref(&rows))), "{name}");
        assert_filters_find_every_value(&table, &rows, name);
    }
}

#[test]
fn partition_values_stay_text_and_stay_inside_the_table() {
    let long = "é".repeat(300);
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    let values = [
        "a/b",
        "a%2Fb",
        "a+b c",
        "../../up",
        ".",
        "..",
        "x=y",
        "?#1",
        "\n\t\"\\",
        "c:/d",
        "null",
        "__HIVE_DEFAULT_PARTITION__",
        "A",
        "a",
        &long_a,
        &long_b,
    ];
    let keys: ArrayRef = Arc::new(StringViewArray::from_iter_values(values));
    let rows = batch([("../k", keys.clone()), ("id", longs(0..16)), ("_k", keys)]);
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("a b%20#?");
    create(&folder, &rows, &WriteOptions::new().partition_by(["../k", "_K"]));

    let table = Table::open_blocking(&folder).unwrap();
    assert_eq!(read(&table), text(std::slice::from_ref(&rows)));
    assert_filters_find_every_value(&table, &rows, "../k");
    assert_eq!(files_on_disk(&folder).len(), values.len());
    assert_eq!(files_on_disk(parent.path()).len(), values.len());
}

#[test]
fn an_empty_partition_value_is_refused_since_it_would_come_back_as_null() {
    let keys: ArrayRef = Arc::new(StringArray::from(vec![None, Some("a"), Some("")]));
    for data_type in [DataType::Utf8, DataType::Binary] {
        let keys = photic::arrow::compute::cast(&keys, &data_type).unwrap();
        let (folder, options) = (tempfile::tempdir().unwrap(), WriteOptions::new());
        let rows = batch([("key", keys.clone()), ("id", longs(0..3))]);
        let mut table =
            create(folder.path(), &rows.slice(0, 2), &options.clone().partition_by(["key"]));
        let before = read(&table);

        let words = ["`key`", "empty", "NULLIF"];
        assert_fails(table.append_blocking([rows], &options), ErrorKind::InvalidInput, &words);
        let empty = lit(photic::Scalar::from_array(&keys, 2).unwrap());
        let update = block_on(table.update(lit(true), [("key", empty)], &options));
        assert_fails(update, ErrorKind::InvalidInput, &words);
        assert_eq!(read(&Table::open_blocking(folder.path()).unwrap()), before);
        assert_eq!(files_on_disk(folder.path()).len(), 2);
    }
}

#[test]
fn every_version_stays_readable() {
    let location = memory();
    let mut table = create(&location, &ids([]), &WriteOptions::new());
    let mut earlier = table.clone();
    for id in [1, 2] {
        table.append_blocking(input(&ids([id])), &WriteOptions::new()).unwrap();
        assert_eq!(read(&table).len(), id as usize);
    }
    assert!(read(&earlier).is_empty());
    photic::block_on(earlier.refresh()).unwrap();
    assert_eq!(read(&earlier), ["1", "2"]);
    let first = photic::block_on(OpenOptions::new().version(1).open(&location)).unwrap();
    assert_eq!(read(&first), ["1"]);
}

#[test]
fn a_blocking_query_can_feed_a_blocking_write() {
    let source = create(memory(), &ids(0..3), &WriteOptions::new());
    let rows = std::iter::once_with(|| source.query_blocking().unwrap())
        .flat_map(|plan| Executor::new().run(&plan).unwrap().blocking());
    let copy = Table::create_blocking(memory(), source.schema(), rows, &WriteOptions::new());
    assert_eq!(read(&copy.unwrap()), ["0", "1", "2"]);
}
