//! Ends a file with a page index and a footer that older readers can parse.

use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::writer::SerializedFileWriter;
use photic_parquet::declare_type_order;
use photic_parquet::thrift::{FALSE, LIST, TRUE};

/// A column index starts with its field 1, a list of booleans.
const NULL_PAGES: u8 = (1 << 4) | LIST;

/// Writes the page index and the footer.
pub fn finish_file(file: &mut FileWriter) -> Result<ParquetMetaData> {
    let (footer, leaves) = (file.finish()?, file.schema_descr().num_columns());
    let (size, tail) = (file.bytes_written(), file.inner_mut());
    let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    for offset in chunks.filter_map(|chunk| chunk.column_index_offset()) {
        let start = tail.len().checked_sub(size - offset as usize);
        respell_booleans(start.map_or(&mut [], |start| &mut tail[start..]))?;
    }
    declare_type_order(tail, leaves).map(|()| footer)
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

/// A file whose bytes wait in memory until they are taken.
pub type FileWriter = SerializedFileWriter<Vec<u8>>;
