//! From batches to text.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;

use crate::format::TextFormat;
use crate::{csv, json};

/// Turns the batches of one result into the bytes of one file.
///
/// In CSV a NULL is an empty field, and a list, map or struct is its text. In JSON the floats that
/// are not finite are the strings `"NaN"`, `"Infinity"` and `"-Infinity"`.
#[derive(Debug)]
pub struct TextEncoder {
    format: TextFormat,
    is_started: bool,
}

impl TextEncoder {
    /// An encoder at the start of a file.
    pub fn new(format: TextFormat) -> Self {
        Self { format, is_started: false }
    }

    /// The file's next bytes. Any header comes with the first batch, which may have no rows.
    pub fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
        let is_first = !std::mem::replace(&mut self.is_started, true);
        match self.format {
            TextFormat::Csv => csv::encode(batch, b',', is_first),
            TextFormat::Tsv => csv::encode(batch, b'\t', is_first),
            TextFormat::JsonLines => json::encode(batch),
        }
    }
}
