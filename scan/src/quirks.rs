//! Parses footers that the `parquet` crate refuses or misreads, though their rows are sound.

use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetStatisticsPolicy::SkipAll;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
};
use photic_parquet::thrift::{Input, LIST, STRUCT};

/// The Thrift fields that lead from a footer to its row groups, their chunks, and their metadata.
const PATH_TO_CHUNKS: [i32; 3] = [4, 1, 3];

/// Dremio kept a list in this field of a chunk before the format gave the number to an integer.
const BLOOM_FILTER_LENGTH: i32 = 15;

/// The footer's metadata, without its statistics if they are what cannot be read.
pub(crate) fn parse_footer(encoded: &[u8]) -> Result<ParquetMetaData, ParquetError> {
    let metadata = ParquetMetaDataReader::decode_metadata(encoded).or_else(|first_error| {
        let encoded = without_private_lists(encoded);
        let bare = ParquetMetaDataOptions::new()
            .with_column_stats_policy(SkipAll)
            .with_encoding_stats_policy(SkipAll)
            .with_size_stats_policy(SkipAll);
        ParquetMetaDataReader::decode_metadata(&encoded)
            .or_else(|_| ParquetMetaDataReader::decode_metadata_with_options(&encoded, Some(&bare)))
            .map_err(|_| first_error)
    })?;
    without_zero_offsets(metadata)
}

/// The crate reads a field by its number, whatever its type, but skips a number that it does not
/// know. A field's number is a step from the last one's, so the longest step hides it and the
/// optional fields after it.
fn without_private_lists(encoded: &[u8]) -> Vec<u8> {
    fn visit(input: &mut Input, path: &[i32], patched: &mut [u8]) -> Option<()> {
        input.fields(|input, number, kind| match (path, kind) {
            ([next, rest @ ..], STRUCT) if number == *next => visit(input, rest, patched),
            ([next, rest @ ..], LIST) if number == *next => {
                let (len, _) = input.list()?;
                (0..len).try_for_each(|_| visit(input, rest, patched))
            }
            ([], LIST) if number == BLOOM_FILTER_LENGTH => {
                patched[input.at - 1] |= 0xf0;
                input.skip(kind, 0)
            }
            _ => input.skip(kind, 0),
        })
    }
    let mut patched = encoded.to_vec();
    // A footer that cannot be walked is left for the crate to describe.
    visit(&mut Input { bytes: encoded, at: 0 }, &PATH_TO_CHUNKS, &mut patched);
    patched
}

/// A writer may give the offset of an absent dictionary as zero, where no page can start.
fn without_zero_offsets(metadata: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let is_zero = |chunk: &ColumnChunkMetaData| chunk.dictionary_page_offset() == Some(0);
    if !metadata.row_groups().iter().flat_map(|group| group.columns()).any(is_zero) {
        return Ok(metadata);
    }
    let mut metadata = metadata.into_builder();
    let mut groups = metadata.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if is_zero(chunk) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(metadata.set_row_groups(groups).build())
}
