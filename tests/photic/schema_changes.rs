//! Columns that are merged or replaced, and the names that mapped columns have in files.

use std::fs::File;

use futures::stream;
use parquet::file::metadata::ParquetMetaDataReader;
use photic::arrow::array::{ListArray, StringArray, StructArray};
use photic::arrow::buffer::OffsetBuffer;
use photic::arrow::datatypes::Field;
use photic::{OpenOptions, WriteMode, block_on};

use super::*;

const MAPPINGS: [&str; 3] = ["none", "name", "id"];

fn mapped(mode: &str) -> WriteOptions {
    WriteOptions::new().property("delta.columnMapping.mode", mode)
}

/// One row, with `members` both in a struct and in a list's struct.
fn nested<const N: usize>(members: [(&str, ArrayRef); N]) -> RecordBatch {
    let members: ArrayRef = Arc::new(StructArray::from(batch(members)));
    let element = Field::new_list_field(members.data_type().clone(), true);
    let lists =
        ListArray::new(element.into(), OffsetBuffer::from_lengths([1]), members.clone(), None);
    batch([("s", members), ("l", Arc::new(lists))])
}

#[test]
fn new_columns_are_merged_only_on_request_and_at_any_depth() {
    for mode in MAPPINGS {
        let mut table = create(memory(), &nested([("a", longs([1]))]), &mapped(mode));
        let wider = nested([("b", longs([3])), ("A", longs([2]))]);
        let refused = table.append_blocking(input(&wider), &WriteOptions::new());
        assert_fails(refused, ErrorKind::InvalidInput, &["no column `s.b`", "merge"]);

        let merging = WriteOptions::new().merge_schema(true);
        table.append_blocking([wider], &merging).unwrap();
        let required = RecordBatch::try_from_iter([("id", longs([4]))]).unwrap();
        table.append_blocking([required], &merging).unwrap();
        let expected = [
            "{a: 1, b: NULL}|[{a: 1, b: NULL}]|NULL",
            "{a: 2, b: 3}|[{a: 2, b: 3}]|NULL",
            "NULL|NULL|4",
        ];
        assert_eq!(read(&Table::open_blocking(table.snapshot().location()).unwrap()), expected);
    }
}

#[test]
fn a_merge_changes_no_type_and_a_failed_one_adds_no_column() {
    let mut table = create(memory(), &ids([1]), &WriteOptions::new());
    let rows = batch([("new", longs([1])), ("id", Arc::new(StringArray::from(vec!["1"])))]);
    let outcome = table.append_blocking([rows], &WriteOptions::new().merge_schema(true));
    assert_fails(outcome, ErrorKind::InvalidInput, &["`id`", "Utf8", "Int64"]);
    block_on(table.refresh()).unwrap();
    assert_eq!((table.version(), table.schema().fields().len()), (0, 1));
}

#[test]
fn rows_that_an_overwrite_keeps_get_the_merged_columns() {
    let mut table = create(memory(), &ids([1, 2]), &WriteOptions::new());
    let options = WriteOptions::new().merge_schema(true).replace_where(col("id").eq(lit(2)));
    let rows = batch([("new", longs([7])), ("id", longs([2]))]);
    table.overwrite_blocking([rows], &options).unwrap();
    assert_eq!(read(&table), ["2|7", "1|NULL"]);
}

#[test]
fn a_replaced_table_has_only_its_new_definition_and_keeps_its_history() {
    for mode in MAPPINGS {
        let location = memory();
        let mut table = create(&location, &ids([1]), &mapped(mode).property("old", "yes"));
        read(&table);
        let rows = batch([("key", longs([5])), ("id", Arc::new(StringArray::from(vec!["x"])))]);
        let options = WriteOptions::new().partition_by(["key"]).property("new", "yes");
        let mut write = |mode| {
            block_on(table.write(mode, &rows.schema(), stream::iter(input(&rows)), &options))
        };
        assert_fails(write(WriteMode::Overwrite), ErrorKind::InvalidInput, &["replace the table"]);
        write(WriteMode::Replace).unwrap();

        assert_eq!(read(&table), ["5|x"]);
        assert_eq!(table.snapshot().partition_columns(), ["key"]);
        let properties = &table.snapshot().metadata().configuration;
        assert!(properties.contains_key("new") && !properties.contains_key("old"));
        assert_eq!(read(&block_on(OpenOptions::new().version(0).open(&location)).unwrap()), ["1"]);
    }
}

#[test]
fn a_mapped_table_uses_physical_names_and_field_ids_in_its_files_and_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let inner = nested([("my member", longs([1]))]);
    let (s, l) = (inner.column(0).clone(), inner.column(1).clone());
    let rows = batch([("my key", longs([5])), ("my id", longs([6])), ("my s", s), ("my l", l)]);
    let table = create(folder.path(), &rows, &mapped("id").partition_by(["my key"]));
    assert_eq!(read(&table), text(&[rows]));

    let file = File::open(&files_on_disk(folder.path())[0]).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let leaves = footer.file_metadata().schema_descr().columns();
    assert_eq!(leaves.len(), 3);
    for leaf in leaves {
        assert!(leaf.self_type().get_basic_info().has_id(), "{leaf:?}");
        assert!(leaf.path().parts()[0].starts_with("col-") && leaf.name().starts_with("col-"));
    }
    let commit = folder.path().join("_delta_log/00000000000000000000.json");
    let commit = std::fs::read_to_string(commit).unwrap();
    let add = commit.lines().find(|line| line.starts_with(r#"{"add""#)).unwrap();
    assert!(add.contains(leaves[1].name()) && !add.contains("my"), "{add}");
}

#[test]
fn a_table_whose_names_need_column_mapping_is_written_converted_and_read() {
    let rows = batch([("Order ID", longs([1, 2])), ("a=b", longs([3, 4]))]);
    let folder = tempfile::tempdir().unwrap();
    let mut table = create(folder.path(), &rows, &WriteOptions::new().partition_by(["a=b"]));
    table.append_blocking([rows.slice(0, 1)], &WriteOptions::new()).unwrap();
    assert_eq!(table.snapshot().metadata().configuration["delta.columnMapping.mode"], "name");
    assert_eq!(sorted(read(&table)), ["1|3", "1|3", "2|4"]);

    let folder = tempfile::tempdir().unwrap();
    for (name, rows) in [("a.parquet", ids([7])), ("b.parquet", rows)] {
        let file = File::create(folder.path().join(name)).unwrap();
        let mut writer = parquet::arrow::ArrowWriter::try_new(file, rows.schema(), None).unwrap();
        writer.write(&rows).unwrap();
        writer.close().unwrap();
    }
    for (options, mode) in [(WriteOptions::new(), "name"), (mapped("none"), "none")] {
        let table = block_on(Table::convert(folder.path(), &[], &options)).unwrap().into_table();
        assert_eq!(table.snapshot().metadata().configuration["delta.columnMapping.mode"], mode);
        assert_eq!(sorted(read(&table)), ["7|NULL|NULL", "NULL|1|3", "NULL|2|4"]);
        std::fs::remove_dir_all(folder.path().join("_delta_log")).unwrap();
    }
}
