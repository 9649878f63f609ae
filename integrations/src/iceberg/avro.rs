//! Avro files as Iceberg lays them out: each field has an id, and a map of numbers is an array.

use std::collections::HashMap;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::{Codec, DeflateSettings, Schema, Writer};
use serde_json::{Value, json};

use crate::fault::Fault;

/// A file's schema and other metadata, by key.
pub(super) type Header = HashMap<String, Avro>;

/// The library would write a schema without the attributes that it does not know, so it gets ours
/// as metadata under this key.
const SCHEMA: &str = "avro.schema";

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

/// The member of a record with this name, without any union around it.
pub(super) fn member<'a>(record: &'a Avro, name: &str) -> Option<&'a Avro> {
    let Avro::Record(members) = record else { return None };
    match &members.iter().find(|(own, _)| own == name)?.1 {
        Avro::Union(_, value) => Some(value),
        value => Some(value),
    }
}

pub(super) fn header(
    schema: &Value,
    metadata: impl IntoIterator<Item = (&'static str, String)>,
) -> Header {
    let own = [(SCHEMA, schema.to_string()), ("format-version", "2".into())];
    let all = own.into_iter().chain(metadata);
    all.map(|(key, text)| (key.into(), Avro::Bytes(text.into()))).collect()
}

/// A file's header as it was written, which follows four bytes of magic.
pub(super) fn read_header(file: &[u8]) -> Option<Header> {
    let schema = Schema::map(Schema::Bytes).build();
    let reader = GenericDatumReader::builder(&schema).build().ok()?;
    let Avro::Map(header) = reader.read_value(&mut file.get(4..)?).ok()? else { return None };
    Some(header)
}

pub(super) fn encode(
    mut header: Header,
    rows: impl Iterator<Item = Result<Avro, Fault>>,
) -> Result<Vec<u8>, Fault> {
    header.remove("avro.codec");
    let Some(Avro::Bytes(schema)) = header.get(SCHEMA) else { return Err("no schema".into()) };
    let schema = Schema::parse_str(str::from_utf8(schema)?)?;
    let mut writer = Writer::builder()
        .schema(&schema)
        .codec(Codec::Deflate(DeflateSettings::default()))
        .user_metadata(header)
        .writer(Vec::new())
        .build()?;
    for row in rows {
        writer.append_value(row?)?;
    }
    Ok(writer.into_inner()?)
}
