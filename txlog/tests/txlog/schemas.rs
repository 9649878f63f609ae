//! Column mapping, and the types that are more than their Arrow counterparts.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use photic_txlog::ColumnMapping;

use super::*;

fn typed(name: &str, data_type: Value) -> Value {
    json!({"name": name, "type": data_type, "nullable": true})
}

fn mapped(mut column: Value, id: i32, name: &str) -> Value {
    column["metadata"] =
        json!({"delta.columnMapping.id": id, "delta.columnMapping.physicalName": name});
    column
}

fn changed(from: &str, to: &str) -> Value {
    let mut column = column("a", to);
    column["metadata"]["delta.typeChanges"] = json!([{"fromType": from, "toType": to}]);
    column
}

async fn open(columns: &[Value], actions: &[Value]) -> Result<Snapshot> {
    log_with(&[&[metadata(columns, &[])], actions].concat()).await.latest().await
}

#[tokio::test]
async fn the_log_knows_mapped_columns_by_their_physical_names() {
    let inner = json!({"type": "struct", "fields": [mapped(column("x", "long"), 4, "col-x")]});
    let columns = [
        // These two have swapped names.
        mapped(column("a", "long"), 1, "p"),
        mapped(column("p", "long"), 2, "a"),
        mapped(typed("l", json!({"type": "array", "elementType": inner})), 3, "col-l"),
    ];
    let mut file = add("f");
    file["add"]["partitionValues"] = json!({"a": "7"});
    file["add"]["stats"] = r#"{"minValues":{"a":1,"p":2}}"#.into();
    let open = async |mode: &str, reader_version: u32| {
        let mut definition = metadata(&columns, &["p"]);
        definition["metaData"]["configuration"]["delta.columnMapping.mode"] = mode.into();
        let protocol =
            json!({"protocol": {"minReaderVersion": reader_version, "minWriterVersion": 5}});
        log_with(&[protocol, definition, file.clone()]).await.latest().await
    };
    for (mode, mapping) in [("name", ColumnMapping::Name), ("ID", ColumnMapping::Id)] {
        let snapshot = open(mode, 2).await.unwrap();
        assert_eq!(snapshot.column_mapping(), mapping);
        let fields = snapshot.physical_schema().flattened_fields();
        let id = |field: &Field| field.metadata().get("PARQUET:field_id").cloned();
        let named = fields.iter().filter_map(|it| Some(format!("{} {}", id(it)?, it.name())));
        assert_eq!(named.collect::<Vec<_>>(), ["1 p", "2 a", "3 col-l", "4 col-x"]);

        let files = snapshot.files().await.unwrap();
        assert_eq!(files.statistics(0).min.as_primitive::<Int64Type>().value(0), 2);
        assert_eq!(
            files.partition_values(1).unwrap().unwrap().as_primitive::<Int64Type>().value(0),
            7
        );
    }
    let unmapped = open("name", 1).await.unwrap();
    assert_eq!(unmapped.physical_schema(), unmapped.schema(), "the protocol does not allow it");
    let mut definition = metadata(&columns, &[]);
    definition["metaData"]["configuration"]["delta.columnMapping.mode"] = "name".into();
    let for_writers = json!({"protocol": {
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": [], "writerFeatures": ["columnMapping"],
    }});
    let snapshot = log_with(&[for_writers, definition]).await.latest().await.unwrap();
    assert_eq!(snapshot.column_mapping(), ColumnMapping::Name);
    assert_fails(open("hash", 2).await, &["needs the column mapping mode `hash`"]);
}

#[tokio::test]
async fn types_may_nest_32_deep() {
    let nested = |depth| {
        let wrap = |inner, _| json!({"type": "struct", "fields": [typed("s", inner)]});
        [typed("a", (0..depth).fold("long".into(), wrap))]
    };
    assert_eq!(open(&nested(32), &[]).await.unwrap().schema().flattened_fields().len(), 33);
    for depth in [33, 100] {
        assert_fails(open(&nested(depth), &[]).await, &["types nested over 32 deep"]);
    }
}

#[tokio::test]
async fn sparks_own_types_are_read_or_refused_by_name() {
    let vector = json!({"type": "udt", "class": "Vector", "sqlType": "double"});
    let columns = [typed("u", vector), column("c", "varchar(3)"), column("v", "variant")];
    let snapshot = open(&columns, &[]).await.unwrap();
    let variant = photic_kernels::variant_type();
    let types = snapshot.schema().fields().iter().map(|field| field.data_type().clone());
    assert_eq!(types.collect::<Vec<_>>(), [DataType::Float64, DataType::Utf8View, variant]);

    for name in ["interval day to second", "interval year", "geometry(srid:4326)"] {
        let needs = format!("needs the type `{name}` for column `i`");
        assert_fails(open(&[column("i", name)], &[]).await, &[&needs]);
    }
}

#[tokio::test]
async fn only_changes_of_type_that_keep_values_are_read() {
    for (from, to) in [("byte", "long"), ("integer", "decimal(11,1)"), ("date", "timestamp_ntz")] {
        open(&[changed(from, to)], &[]).await.unwrap();
    }
    for (from, to) in [("long", "double"), ("string", "long"), ("decimal(5,1)", "decimal(5,2)")] {
        assert_fails(open(&[changed(from, to)], &[]).await, &["needs", "`a`", from, to]);
    }
}

#[tokio::test]
async fn the_bounds_of_floats_hold_once_they_are_doubles() {
    let mut file = add("f");
    file["add"]["stats"] = r#"{"minValues":{"a":-0.1},"maxValues":{"a":0.1}}"#.into();
    let files = open(&[changed("float", "double")], &[file]).await.unwrap().files().await.unwrap();
    let found = files.statistics(0);
    let bounds = [&found.min, &found.max].map(|it| it.as_primitive::<Float64Type>().value(0));
    assert_eq!(bounds, [-0.1_f32, 0.1].map(f64::from));
}
