//! Columns that a file names differently from its table, and variants.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int32Array, ListArray, RecordBatch, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;
use arrow::util::display::array_value_to_string;
use parquet::file::properties::WriterProperties;
use photic_expr::{col, lit};
use serde_json::{Value, json};

use crate::harness::{Folder, encode, request, scan, table};

fn mapped(name: &str, data_type: Value, id: i32, physical_name: &str) -> Value {
    let metadata =
        json!({"delta.columnMapping.id": id, "delta.columnMapping.physicalName": physical_name});
    json!({"name": name, "type": data_type, "metadata": metadata})
}

fn with_ids(members: Vec<(&str, i32, ArrayRef)>) -> StructArray {
    let member = |(name, id, array): (&str, i32, ArrayRef)| {
        let id = HashMap::from([("PARQUET:field_id".to_owned(), id.to_string())]);
        (Arc::new(Field::new(name, array.data_type().clone(), true).with_metadata(id)), array)
    };
    StructArray::from(members.into_iter().map(member).collect::<Vec<_>>())
}

fn in_list(items: StructArray) -> ArrayRef {
    let items: ArrayRef = Arc::new(items);
    let field = Arc::new(Field::new("element", items.data_type().clone(), true));
    Arc::new(ListArray::new(field, OffsetBuffer::from_lengths([1]), items, None))
}

fn first_row(rows: &RecordBatch) -> Vec<String> {
    rows.columns().iter().map(|column| array_value_to_string(column, 0).unwrap()).collect()
}

#[test]
fn columns_are_found_by_physical_name_or_by_id_at_every_depth() {
    let int = |value| Arc::new(Int32Array::from(vec![value])) as ArrayRef;
    // Names and ids disagree, so each mode gives its own answer.
    let inner = with_ids(vec![("x", 6, int(3)), ("y", 5, int(4)), ("again", 9, int(0))]);
    let stored = with_ids(vec![
        ("p", 2, int(1)),
        ("q", 1, int(2)),
        ("added", 8, int(0)),
        ("l", 4, in_list(inner)),
    ]);
    let members = [
        mapped("y", json!("long"), 5, "x"),
        mapped("x", json!("integer"), 6, "y"),
        mapped("again", json!("integer"), 7, "col-7"),
    ];
    let list = json!({"type": "array", "elementType": {"type": "struct", "fields": members}});
    let columns = json!([
        mapped("q", json!("integer"), 1, "p"),
        mapped("p", json!("integer"), 2, "q"),
        mapped("added", json!("integer"), 3, "col-3"),
        mapped("list", list, 4, "l"),
    ]);
    for (mode, q, expected) in [
        ("name", 1, ["1", "2", "", "[{y: 3, x: 4, again: }]"]),
        ("id", 2, ["2", "1", "", "[{y: 4, x: 3, again: }]"]),
    ] {
        let folder = Folder::new(true);
        let file = encode(&RecordBatch::from(stored.clone()), WriterProperties::default());
        folder.log(columns.clone(), mode, &[folder.add("a.parquet", file)]);
        let source = folder.open_table();
        let found = scan(&source, &request(&source, Some(&col("q").eq(lit(q))))).unwrap();
        assert_eq!(first_row(&found), expected, "{mode}");
    }
}

#[test]
fn a_variant_is_its_two_binaries_even_if_it_is_shredded() {
    let binary = |byte: u8| Arc::new(BinaryArray::from_iter_values([[byte]])) as ArrayRef;
    let read = |members: Vec<(&str, ArrayRef)>| {
        let rows = table([("v", in_list(StructArray::try_from(members).unwrap()))]);
        let folder = Folder::new(false);
        let columns = json!([{"name": "v", "type": {"type": "array", "elementType": "variant"}}]);
        folder.log(columns, "none", &[folder.add("a", encode(&rows, WriterProperties::default()))]);
        let source = folder.open_table();
        scan(&source, &request(&source, None))
    };
    let mut members = vec![("value", binary(2)), ("metadata", binary(1))];
    assert_eq!(first_row(&read(members.clone()).unwrap()), ["[{metadata: 01, value: 02}]"]);
    let no_names = Arc::new(BinaryArray::from_iter_values([[1, 0, 0]])) as ArrayRef;
    let text = Arc::new(arrow::array::StringArray::from(vec!["x"])) as ArrayRef;
    let shredded = read(vec![("metadata", no_names), ("typed_value", text)]).unwrap();
    assert_eq!(first_row(&shredded), ["[{metadata: 010000, value: 0578}]"]);
    members.push(("typed_value", binary(3)));
    let error = read(members).unwrap_err().to_string();
    assert!(error.contains("`v`") && error.contains("damaged"), "{error}");
}
