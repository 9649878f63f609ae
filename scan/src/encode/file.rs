//! Lays chunks out as a file, and ends it with a page index and a footer that older readers can parse.

use std::io::{self, Write};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;
use photic_parquet::declare_type_order;
use photic_parquet::thrift::{FALSE, LIST, TRUE};

use super::chunk::Chunk;

/// A column index starts with its field 1, a list of booleans.
const NULL_PAGES: u8 = (1 << 4) | LIST;

/// A row group that is ready to go into a file: the chunks of each column.
pub struct EncodedRowGroup(pub(super) Vec<Vec<Chunk>>);

/// A Parquet file in the making. Each call gives its next bytes, for the caller to store.
pub struct FileWriter(SerializedFileWriter<Sink>);

/// Keeps what the `parquet` crate writes, except its copies of chunks that we hand on as they are.
#[derive(Default)]
struct Sink {
    bytes: Vec<u8>,
    to_skip: usize,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let skipped = self.to_skip.min(bytes.len());
        self.to_skip -= skipped;
        self.bytes.extend_from_slice(&bytes[skipped..]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter {
    pub(super) fn new(schema: TypePtr, properties: WriterPropertiesPtr) -> Result<Self> {
        SerializedFileWriter::new(Sink::default(), schema, properties).map(Self)
    }

    /// The size of the file so far.
    pub fn bytes_written(&self) -> usize {
        self.0.bytes_written()
    }

    /// How many column chunks it has, each of which the footer must describe.
    pub fn chunks(&self) -> usize {
        self.0.flushed_row_groups().len() * self.0.schema_descr().num_columns()
    }

    /// Adds a row group. Its bytes come in pieces, so that each can be freed once it is stored.
    pub fn append(&mut self, group: EncodedRowGroup) -> Result<Vec<Bytes>> {
        self.0.flush()?;
        let sink = self.0.inner_mut();
        let mut pieces = vec![Bytes::from(std::mem::take(&mut sink.bytes))];
        sink.to_skip = group.0.iter().flatten().map(|chunk| chunk.bytes.len()).sum();
        let mut writer = self.0.next_row_group()?;
        for chunk in group.0.into_iter().flatten() {
            writer.append_column(&chunk.bytes, chunk.summary)?;
            pieces.push(chunk.bytes);
        }
        writer.close().map(|_| pieces)
    }

    /// Ends the file with its page index and footer, and also gives that footer as it is in memory.
    pub fn finish(&mut self) -> Result<(Bytes, ParquetMetaData)> {
        let (footer, size) = (self.0.finish()?, self.0.bytes_written());
        let mut tail = std::mem::take(&mut self.0.inner_mut().bytes);
        let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
        for offset in chunks.filter_map(|chunk| chunk.column_index_offset()) {
            let start = tail.len().checked_sub(size - offset as usize);
            respell_booleans(start.map_or(&mut [], |start| &mut tail[start..]))?;
        }
        declare_type_order(&mut tail, self.0.schema_descr().num_columns())?;
        Ok((tail.into(), footer))
    }
}

/// Thrift has two codes for a list of booleans. The `parquet` crate writes one that its own versions
/// from before 2025 refuse, which fails any filter in deltalake 0.24. Java writes the other.
fn respell_booleans(column_index: &mut [u8]) -> Result<()> {
    match column_index {
        [NULL_PAGES, list, ..] if matches!(*list & 0xf, TRUE | FALSE) => {
            *list = (*list & 0xf0) | TRUE;
            Ok(())
        }
        _ => Err(ParquetError::General("a column index does not start with its null pages".into())),
    }
}
