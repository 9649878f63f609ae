//! A table's columns as an Avro schema, which is how Hudi describes them.

use photic::arrow::datatypes::{DataType, Field, Fields};
use serde_json::{Value, json};

use crate::fault::Fault;

pub(super) fn of(columns: &Fields) -> Result<Value, Fault> {
    record("row", columns)
}

/// Each record needs a `name` of its own, so it is named after its path.
fn record(name: &str, fields: &Fields) -> Result<Value, Fault> {
    let field = |field: &Field| {
        let mut member = json!({"name": field.name(), "type": type_of(&format!("{name}.{}_", field.name()), field)?});
        if field.is_nullable() {
            member["default"] = Value::Null;
        }
        Ok::<_, Fault>(member)
    };
    let fields: Result<Value, _> = fields.iter().map(|it| field(it)).collect();
    Ok(json!({"type": "record", "name": name, "fields": fields?}))
}

fn type_of(name: &str, field: &Field) -> Result<Value, Fault> {
    use DataType::*;
    let logical = |of: &str, meaning: &str| json!({"type": of, "logicalType": meaning});
    let own = match field.data_type() {
        Boolean => "boolean".into(),
        Int8 | Int16 | Int32 => "int".into(),
        Int64 => "long".into(),
        Float32 => "float".into(),
        Float64 => "double".into(),
        Utf8 | Utf8View => "string".into(),
        Binary | BinaryView => "bytes".into(),
        Date32 => logical("int", "date"),
        Timestamp(_, Some(_)) => logical("long", "timestamp-micros"),
        Decimal128(precision, scale) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        Struct(fields) => record(name, fields)?,
        List(element) => json!({"type": "array", "items": type_of(name, element)?}),
        Map(entries, _) if let Struct(pair) = entries.data_type() => {
            json!({"type": "map", "values": type_of(name, &pair[1])?})
        }
        other => {
            return Err(format!("Hudi lacks `{}`'s type, {other}; drop it", field.name()).into());
        }
    };
    Ok(if field.is_nullable() { json!(["null", own]) } else { own })
}
