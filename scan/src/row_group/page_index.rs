//! Rules out rows by the page index.
//!
//! Columns break their pages at different rows. Between any two breaks each column is within one
//! page, so each such range is tested as a whole:
//!
//! ```text
//! a   | 1..4    | 5..9        |       a > 4 AND b = 'x'
//! b   | 'x'..'y'     | 'z'    |
//!     |   no    |yes |   no   |
//! ```

use std::ops::Range;

use bytes::Bytes;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::page_index::offset_index::PageLocation;

use crate::error::{Fault, guarded};
use crate::footer::chunk_bytes;
use crate::open_file::OpenFile;
use crate::prune::Zone;
use crate::storage::merge_touching;

/// The ranges of a row group that may hold a match.
pub(crate) async fn matching_rows(
    file: &OpenFile,
    group: usize,
) -> Result<Vec<Range<usize>>, Fault> {
    let group_rows = file.footer.rows_in(group);
    let locate = |&column: &usize| {
        let stored = file.stored_column(column)?;
        let chunk = file.footer.chunk(group, stored.flat_leaf()?);
        let ranges = [chunk.offset_index_range()?, chunk.column_index_range()?];
        ranges
            .iter()
            .all(|range| file.stored.holds(range))
            .then_some(((column, stored, chunk), ranges))
    };
    let (indexed, ranges): (Vec<_>, Vec<_>) =
        file.scan.pruned_columns.iter().filter_map(locate).unzip();
    let bytes = file.stored.read(ranges.as_flattened()).await?;

    // For each column with a sound index: the first row and the zone of each page.
    let mut columns: Vec<(usize, Vec<(usize, Zone)>)> = Vec::new();
    for ((column, stored, chunk), [offsets, bounds]) in indexed.into_iter().zip(bytes.as_chunks().0)
    {
        let Some(locations) = decode_locations(offsets, chunk, group_rows) else { continue };
        let index = guarded(|| Ok(decode_column_index(bounds, chunk.column_type())?)).ok();
        let Some(index) = index.filter(|index| index.num_pages() == locations.len() as u64) else {
            continue;
        };
        let page = |(page, rows): (usize, Range<usize>)| {
            let wanted = file.scan.data_type(column);
            (rows.start, Zone::of_page(&file.footer, stored, wanted, (&index, page), rows.len()))
        };
        columns.push((column, page_rows(&locations, group_rows).enumerate().map(page).collect()));
    }

    let starts = columns.iter().flat_map(|(_, pages)| pages).map(|(start, _)| *start);
    let mut breaks: Vec<_> =
        starts.filter(|&row| row < group_rows).chain([0, group_rows]).collect();
    breaks.sort_unstable();
    breaks.dedup();
    let may_match = |range: &Range<usize>| {
        file.scan.condition.may_hold(&|column| match columns.iter().find(|(at, _)| *at == column) {
            Some((_, pages)) => {
                pages[pages.partition_point(|page| page.0 <= range.start) - 1].1.clone()
            }
            None => file.zone(group, column),
        })
    };
    Ok(merge_touching(breaks.windows(2).map(|ends| ends[0]..ends[1]).filter(may_match).collect()))
}

/// Where the pages of each of `leaves` are, for those whose index says.
pub(crate) async fn page_locations(
    file: &OpenFile,
    group: usize,
    leaves: &[usize],
) -> Result<Vec<(usize, Vec<PageLocation>)>, Fault> {
    let locate = |&leaf: &usize| {
        let range = file.footer.chunk(group, leaf).offset_index_range()?;
        file.stored.holds(&range).then_some((leaf, range))
    };
    let (leaves, ranges): (Vec<_>, Vec<_>) = leaves.iter().filter_map(locate).unzip();
    let decode = |(leaf, bytes): (usize, Bytes)| {
        let chunk = file.footer.chunk(group, leaf);
        Some((leaf, decode_locations(&bytes, chunk, file.footer.rows_in(group))?))
    };
    Ok(leaves.into_iter().zip(file.stored.read(&ranges).await?).filter_map(decode).collect())
}

/// The rows of each page.
pub(crate) fn page_rows(
    locations: &[PageLocation],
    group_rows: usize,
) -> impl Iterator<Item = Range<usize>> {
    let starts = locations.iter().map(|page| page.first_row_index as usize);
    starts.clone().zip(starts.skip(1).chain([group_rows])).map(|(start, end)| start..end)
}

/// An offset index, if its pages start at row zero, ascend, and stay within their chunk.
fn decode_locations(
    bytes: &[u8],
    chunk: &ColumnChunkMetaData,
    rows: usize,
) -> Option<Vec<PageLocation>> {
    let pages = guarded(|| Ok(decode_offset_index(bytes)?)).ok()?.page_locations().clone();
    let chunk = chunk_bytes(chunk).ok()?;
    let mut end = chunk.start;
    for page in &pages {
        let start = u64::try_from(page.offset).ok().filter(|&start| start >= end)?;
        end = start + u64::try_from(page.compressed_page_size).ok()?;
    }
    let is_sound = end <= chunk.end
        && pages.first()?.first_row_index == 0
        && pages.is_sorted_by(|a, b| a.first_row_index < b.first_row_index)
        && pages.last()?.first_row_index < rows as i64;
    is_sound.then_some(pages)
}
