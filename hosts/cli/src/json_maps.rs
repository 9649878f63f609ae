//! Prints a map as a JSON object, whatever the type of its keys. Arrow takes only text.

use photic::arrow::array::{Array, AsArray};
use photic::arrow::datatypes::FieldRef;
use photic::arrow::error::ArrowError;
use photic::arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder,
};

#[derive(Debug)]
pub(crate) struct AnyKeys;

impl EncoderFactory for AnyKeys {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let Some(maps) = array.as_map_opt().filter(|maps| !maps.key_type().is_string()) else {
            return Ok(None);
        };
        let keys = make_encoder(field, maps.keys(), options)?;
        let values = make_encoder(field, maps.values(), options)?;
        let encoder = Maps { offsets: maps.value_offsets(), keys, values };
        Ok(Some(NullableEncoder::new(Box::new(encoder), maps.nulls().cloned())))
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
