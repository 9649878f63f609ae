//! Avro files as Iceberg lays them out: each field has an id, and a map of numbers is an array.

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, DeflateSettings, Schema, Writer};
use serde_json::{Value, json};

use super::Fault;

pub(super) fn record_type(name: &str, fields: impl IntoIterator<Item = Value>) -> Value {
    json!({"type": "record", "name": name, "fields": Value::from_iter(fields)})
}

pub(super) fn required(id: usize, name: &str, of: impl Into<Value>) -> Value {
    json!({"field-id": id, "name": name, "type": of.into()})
}

pub(super) fn optional(id: usize, name: &str, of: impl Into<Value>) -> Value {
    json!({"field-id": id, "name": name, "type": ["null", of.into()], "default": null})
}

/// A map from columns' ids. Its keys have the field id `key`, and its values the next.
pub(super) fn by_column_type(key: usize, of: &str) -> Value {
    let fields = [required(key, "key", "int"), required(key + 1, "value", of)];
    let pair = record_type(&format!("k{key}_v{}", key + 1), fields);
    json!({"type": "array", "logicalType": "map", "items": pair})
}

pub(super) fn record<N: Into<String>>(fields: impl IntoIterator<Item = (N, Avro)>) -> Avro {
    Avro::Record(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

pub(super) fn maybe(value: Option<Avro>) -> Avro {
    Avro::Union(value.is_some().into(), Box::new(value.unwrap_or(Avro::Null)))
}

pub(super) fn by_column(pairs: impl Iterator<Item = (i32, Avro)>) -> Avro {
    let pair = |(id, value)| record([("key", Avro::Int(id)), ("value", value)]);
    maybe(Some(Avro::Array(pairs.map(pair).collect())))
}

pub(super) fn encode(
    schema: &Value,
    metadata: &[(&str, String)],
    rows: impl Iterator<Item = Result<Avro, Fault>>,
) -> Result<Vec<u8>, Fault> {
    // The library would write the schema without the attributes that it does not know.
    let own = [("avro.schema", schema.to_string()), ("format-version", "2".into())];
    let entry = |(key, text): &(&str, String)| ((*key).into(), Avro::Bytes(text.clone().into()));
    let parsed = Schema::parse_str(&own[0].1)?;
    let mut writer = Writer::builder()
        .schema(&parsed)
        .codec(Codec::Deflate(DeflateSettings::default()))
        .user_metadata(own.iter().chain(metadata).map(entry).collect())
        .writer(Vec::new())
        .build()?;
    for row in rows {
        writer.append_value(row?)?;
    }
    Ok(writer.into_inner()?)
}
