//! Writes JSON Lines, with the values that Arrow's writer loses or refuses, at any depth.
//!
//! NaN and the infinities are strings, as Spark writes them, where Arrow has `null`. A map is an
//! object whatever the type of its keys, where Arrow takes only text. A variant is the JSON that it holds.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, Float64Array, RecordBatch, StringArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder,
    make_encoder,
};
use photic::kernels::is_variant;

use crate::display::legible;

/// Options that lead to Arrow's own encoders.
static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);

pub(crate) fn encode(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let builder = WriterBuilder::new().with_explicit_nulls(true);
    let builder = builder.with_encoder_factory(Arc::new(Lossless));
    let mut writer = builder.build::<_, LineDelimited>(Vec::new());
    writer.write(batch)?;
    Ok(writer.into_inner())
}

#[derive(Debug)]
struct Lossless;

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        if is_variant(array.data_type()) {
            let texts = legible(&make_array(array.to_data()))?.as_string().clone();
            return Ok(Some(NullableEncoder::new(
                Box::new(Verbatim(texts)),
                array.nulls().cloned(),
            )));
        }
        if array.data_type().is_floating() {
            let values = cast(array, &DataType::Float64)?.as_primitive().clone();
            let encoder = Floats { values, finite: make_encoder(field, array, &PLAIN)? };
            return Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())));
        }
        let Some(maps) = array.as_map_opt().filter(|maps| !maps.key_type().is_string()) else {
            return Ok(None);
        };
        let keys = make_encoder(field, maps.keys(), options)?;
        let values = make_encoder(field, maps.values(), options)?;
        let encoder = Maps { offsets: maps.value_offsets(), keys, values };
        Ok(Some(NullableEncoder::new(Box::new(encoder), maps.nulls().cloned())))
    }
}

/// Values that are JSON already.
struct Verbatim(StringArray);

impl Encoder for Verbatim {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.extend(self.0.value(row).as_bytes());
    }
}

struct Floats<'a> {
    values: Float64Array,
    /// It prints the digits of the column's own width.
    finite: NullableEncoder<'a>,
}

impl Encoder for Floats<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.values.value(row) {
            f64::INFINITY => out.extend(br#""Infinity""#),
            f64::NEG_INFINITY => out.extend(br#""-Infinity""#),
            value if value.is_nan() => out.extend(br#""NaN""#),
            _ => self.finite.encode(row, out),
        }
    }
}

struct Maps<'a> {
    offsets: &'a [i32],
    keys: NullableEncoder<'a>,
    values: NullableEncoder<'a>,
}

impl Encoder for Maps<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        let entries = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        for entry in entries.clone() {
            if entry > entries.start {
                out.push(b',');
            }
            let mut key = Vec::new();
            self.keys.encode(entry, &mut key);
            if !key.starts_with(b"\"") {
                key = serde_json::Value::from(String::from_utf8_lossy(&key)).to_string().into();
            }
            out.extend(key);
            out.push(b':');
            match self.values.is_null(entry) {
                true => out.extend(b"null"),
                false => self.values.encode(entry, out),
            }
        }
        out.push(b'}');
    }
}
