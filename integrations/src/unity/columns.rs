//! A Delta table's columns, as the catalog describes them.

use photic::Snapshot;
use serde_json::{Value, json};

pub(super) fn of(table: &Snapshot) -> Value {
    let schema: Value = serde_json::from_str(&table.metadata().schema_string).unwrap_or_default();
    let column = |(position, field): (usize, &Value)| {
        let partitions = table.partition_columns();
        let (precision, scale) = decimal_digits(&field["type"]).unzip();
        json!({
            "name": field["name"],
            "position": position,
            "nullable": field["nullable"],
            "comment": field["metadata"]["comment"],
            "partition_index": partitions.iter().position(|name| field["name"] == **name),
            "type_name": type_name(&field["type"]),
            "type_text": type_text(&field["type"]),
            "type_precision": precision,
            "type_scale": scale,
            "type_json": field.to_string(),
        })
    };
    members(&schema).enumerate().map(column).collect()
}

fn members(of: &Value) -> impl Iterator<Item = &Value> {
    of["fields"].as_array().into_iter().flatten()
}

fn decimal_digits(of: &Value) -> Option<(u8, i8)> {
    let digits = of.as_str()?.strip_prefix("decimal(")?.strip_suffix(')')?;
    let (precision, scale) = digits.split_once(',')?;
    Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?))
}

fn type_name(of: &Value) -> String {
    let name = of.as_str().or(of["type"].as_str()).unwrap_or_default();
    match name.split('(').next().unwrap_or(name) {
        "integer" => "INT".into(),
        "varchar" => "STRING".into(),
        "void" => "NULL".into(),
        "udt" => "USER_DEFINED_TYPE".into(),
        other => other.to_uppercase(),
    }
}

/// In Spark's SQL.
fn type_text(of: &Value) -> String {
    match of.as_str().or(of["type"].as_str()).unwrap_or_default() {
        "byte" => "tinyint".into(),
        "short" => "smallint".into(),
        "integer" => "int".into(),
        "long" => "bigint".into(),
        "udt" => type_text(&of["sqlType"]),
        "array" => format!("array<{}>", type_text(&of["elementType"])),
        "map" => format!("map<{},{}>", type_text(&of["keyType"]), type_text(&of["valueType"])),
        "struct" => {
            let member = |field: &Value| {
                let name = field["name"].as_str().unwrap_or_default().replace('`', "``");
                format!("`{name}`:{}", type_text(&field["type"]))
            };
            format!("struct<{}>", members(of).map(member).collect::<Vec<_>>().join(","))
        }
        other => other.into(),
    }
}
