//! JSON Lines: one object a line.

use std::sync::Arc;

use photic::arrow::array::{AsArray, RecordBatch};
use photic::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use photic::arrow::error::ArrowError;
use photic::arrow::json::reader::{ReaderBuilder, infer_json_schema_from_iterator};
use serde_json::Value;

use super::values::{known_type, typed};
use super::{BATCH_ROWS, Batches, Fault, Layout, Text};

pub(super) struct JsonLines {
    schema: SchemaRef,
    /// The same, with text for each column whose type was known, and each of floats: Arrow's reader
    /// would take 1.9 for the integer 1, and round a whole number of 20 digits.
    decoded: SchemaRef,
}

impl JsonLines {
    pub(super) fn survey(text: Text, known: &Fields) -> Result<Self, Fault> {
        let mut fault = None;
        let lines = std::io::BufRead::split(text, b'\n').zip(1..);
        let objects = lines.map(|(line, number)| object(&line?, number));
        let objects = objects.map_while(|object| object.map_err(|ours| fault = Some(ours)).ok());
        let inferred = infer_json_schema_from_iterator(objects.flatten().map(Ok::<_, ArrowError>));
        let inferred = fault.map_or(inferred.map_err(Fault::from), Err)?;
        if inferred.fields().is_empty() {
            return Err(Fault("it has no object with a key; check what wrote it".into()));
        }
        let column = |field: &FieldRef| {
            let as_type = |data_type| Field::new(field.name(), data_type, true);
            let float = Some(DataType::Float64).filter(|float| float == field.data_type());
            let known = known_type(known, field.name()).filter(|_| !field.data_type().is_nested());
            match known.or(float) {
                Some(known) => (as_type(known), as_type(DataType::Utf8)),
                None => (Field::clone(field), Field::clone(field)),
            }
        };
        let (fields, decoded): (Vec<_>, Vec<_>) = inferred.fields().iter().map(column).unzip();
        Ok(Self { schema: Arc::new(Schema::new(fields)), decoded: Arc::new(Schema::new(decoded)) })
    }
}

/// None if the line is blank.
fn object(line: &[u8], number: u64) -> Result<Option<Value>, Fault> {
    let cause = match serde_json::from_slice(line) {
        Ok(object @ Value::Object(_)) => return Ok(Some(object)),
        Err(_) if line.trim_ascii().is_empty() => return Ok(None),
        Err(_) if str::from_utf8(line).is_err() => {
            return Err(Fault(format!("line {number} is not UTF-8; save the file as UTF-8")));
        }
        _ if line.trim_ascii().starts_with(b"[") => "starts an array".into(),
        Err(cause) => format!("is not JSON from column {}", cause.column()),
        Ok(_) => "is not an object".into(),
    };
    Err(Fault(format!("line {number} {cause}; write one whole JSON object on each line")))
}

impl Layout for JsonLines {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn notes(&self) -> &[String] {
        &[]
    }

    fn batches(&self, text: Text) -> Result<Batches, Fault> {
        let reader = ReaderBuilder::new(self.decoded.clone()).with_coerce_primitive(true);
        let (schema, mut before) = (self.schema.clone(), 0);
        Ok(Box::new(reader.with_batch_size(BATCH_ROWS).build(text)?.map(move |decoded| {
            let decoded = decoded?;
            let columns = decoded.columns().iter().zip(schema.fields()).map(|(values, field)| {
                if values.data_type() == field.data_type() {
                    return Ok(values.clone());
                }
                let place = |row| format!("object {}", before + row + 1);
                typed(values.as_string::<i32>().iter(), field, place)
            });
            let columns = columns.collect::<Result<_, _>>()?;
            before += decoded.num_rows();
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        })))
    }
}
