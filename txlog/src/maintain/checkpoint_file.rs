//! Encodes one Parquet file of a checkpoint, and hands its bytes on as they come.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use photic_parquet::declare_type_order;

use crate::error::Cause;

/// A row group ends at either limit. It is what a writer holds, what a reader fetches at once, and
/// what a later checkpoint keeps or rewrites.
pub(super) const ROW_GROUP_ROWS: usize = 64 * 1024;
pub(super) const ROW_GROUP_BYTES: usize = 16 << 20;

pub(super) struct Encoder(ArrowWriter<Vec<u8>>);

impl Encoder {
    pub(super) fn new(schema: &SchemaRef) -> Result<Self, Cause> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            // Paths and statistics, which are most of the bytes, never repeat.
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            // A row group that is copied brings none.
            .set_offset_index_disabled(true);
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        Ok(Self(ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?))
    }

    pub(super) fn push(&mut self, rows: &RecordBatch) -> Result<(), Cause> {
        Ok(self.0.write(rows)?)
    }

    /// The rows of the row group that is under way.
    pub(super) fn rows(&self) -> usize {
        self.0.in_progress_rows()
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows() >= ROW_GROUP_ROWS || self.0.in_progress_size() >= ROW_GROUP_BYTES
    }

    /// Ends the row group, and gives the file's next bytes for the caller to take.
    pub(super) fn end_group(&mut self) -> Result<&mut Vec<u8>, Cause> {
        self.0.flush()?;
        Ok(self.0.inner_mut())
    }

    /// The file, to which only whole row groups can still be added.
    pub(super) fn into_file(self) -> Result<SerializedFileWriter<Vec<u8>>, Cause> {
        Ok(self.0.into_serialized_writer()?.0)
    }
}

/// Ends `file`, and gives the bytes that have not been taken.
pub(super) fn finish(mut file: SerializedFileWriter<Vec<u8>>) -> Result<Vec<u8>, Cause> {
    let leaves = file.finish()?.file_metadata().schema_descr().num_columns();
    let mut rest = std::mem::take(file.inner_mut());
    declare_type_order(&mut rest, leaves)?;
    Ok(rest)
}
