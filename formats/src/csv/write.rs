//! Writes CSV.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::csv::WriterBuilder;
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::display::legible;

pub(crate) fn encode(
    batch: &RecordBatch,
    delimiter: u8,
    has_header: bool,
) -> Result<Vec<u8>, ArrowError> {
    let builder = WriterBuilder::new().with_delimiter(delimiter).with_header(has_header);
    let mut writer = builder.build(Vec::new());
    writer.write(&flattened(batch)?)?;
    Ok(writer.into_inner())
}

/// `batch` with each list, map and struct as the text that a table shows, since CSV has no nesting.
fn flattened(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let mut columns = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let mut array = legible(array)?;
        if array.data_type().is_nested() {
            let formatter =
                ArrayFormatter::try_new(&array, &FormatOptions::new().with_null("NULL"))?;
            let text = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string());
            let texts = (0..array.len()).map(|row| text(row).transpose());
            let texts = texts.collect::<Result<StringArray, _>>()?;
            drop(formatter);
            array = Arc::new(texts);
        }
        columns.push((field.name(), array));
    }
    RecordBatch::try_from_iter(columns)
}
