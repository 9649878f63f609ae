//! Finds the order of rows: by one word of their keys, then each tie by the next.

use arrow::buffer::ScalarBuffer;
use photic_kernels::vector::{Flat, Values};
use photic_plan::SortColumn;

use super::normalized_keys::{Cursor, Keys, Word};
use super::radix::{self, Entry, PARALLEL_ENTRIES, split_front};
use crate::runtime::{Column, MaterializedRows, Query};
use crate::{Error, Result, parallel};

/// The most tied rows that are compared directly instead of word by word.
const COMPARED_ROWS: usize = 4;

/// Words after which ties are compared directly, which bounds the depth of the stack.
const MOST_WORDS: usize = 24;

/// What sorting takes for each row: an entry, its spare, and the rank of a coded string.
pub(super) const ORDER_BYTES_A_ROW: usize = 2 * size_of::<Entry>() + size_of::<u32>();

/// The numbers of the first `limit` rows in the order of `columns`.
pub(super) fn sorted_rows(
    query: &Query,
    rows: &MaterializedRows,
    columns: &[SortColumn],
    limit: Option<usize>,
) -> Result<ScalarBuffer<u32>> {
    let keys = columns.iter().map(|&key| Ok((sortable(query, &rows.columns[key.column])?, key)));
    Ok(order_of(query, &keys.collect::<Result<Vec<_>>>()?, rows.len, limit)?.into())
}

/// Rows in memory are known by numbers of 32 bits.
pub(super) fn check_len(rows: usize) -> Result<()> {
    let too_many =
        |_| Error::InvalidValue(format!("cannot sort {rows} rows, only 2^32; filter them"));
    u32::try_from(rows).map(drop).map_err(too_many)
}

/// A column that sorts as `column` does. Coded strings are sorted once, and stand in by rank.
pub(crate) fn sortable(query: &Query, column: &Column) -> Result<Flat> {
    let Some(codes) = &column.codes else { return Ok(Flat::clone(&column.values)) };
    let entries = Flat::clone(&column.values);
    let mut ranks = vec![0; entries.len()];
    let order = order_of(query, &[(entries, SortColumn::ascending(0))], ranks.len(), None)?;
    order.into_iter().zip(0..).for_each(|(entry, rank)| ranks[entry as usize] = rank);
    let ranks = parallel::tabulate(codes.len(), PARALLEL_ENTRIES, |row| ranks[codes[row] as usize]);
    let validity =
        column.values.validity.as_ref().map(|valid| valid.gather(&query.context(), codes));
    Ok(Flat { values: Values::I32(ranks.into()), validity })
}

/// The numbers of the first `limit` of `len` rows in the order of `keys`.
pub(crate) fn order_of(
    query: &Query,
    keys: &[(Flat, SortColumn)],
    len: usize,
    limit: Option<usize>,
) -> Result<Vec<u32>> {
    check_len(len)?;
    let numbered = |row| Entry { word: 0, row: row as u32 };
    let mut entries = parallel::tabulate(len, PARALLEL_ENTRIES, numbered);
    let mut spare = parallel::tabulate(len, PARALLEL_ENTRIES, |_| Entry::default());

    let sorter = Sorter { query, keys: Keys::new(keys) };
    sorter.sort(&mut entries, &mut spare, Cursor::default(), 0);
    query.check_cancelled()?;
    drop(spare);
    entries.truncate(limit.unwrap_or(usize::MAX));
    Ok(parallel::tabulate(entries.len(), PARALLEL_ENTRIES, |at| entries[at].row))
}

struct Sorter<'a> {
    query: &'a Query,
    keys: Keys<'a>,
}

impl Sorter<'_> {
    /// Sorts entries that tie up to `cursor`, which is `depth` words into the key.
    fn sort(&self, entries: &mut [Entry], spare: &mut [Entry], cursor: Cursor, depth: usize) {
        if entries.len() <= COMPARED_ROWS || depth == MOST_WORDS {
            return entries.sort_unstable_by(|a, b| self.keys.compare(cursor, a.row, b.row));
        }
        let Some(word) = self.keys.word_at(cursor, entries) else { return };
        if entries.len() <= PARALLEL_ENTRIES {
            self.keys.fill(&word, entries);
        } else if self.query.check_cancelled().is_ok() {
            parallel::for_each(entries.chunks_mut(PARALLEL_ENTRIES), |part| {
                self.keys.fill(&word, part)
            });
        } else {
            return;
        }
        radix::sort(entries, spare);
        if !self.keys.goes_on_after(&word) {
            return;
        }
        if entries.len() <= PARALLEL_ENTRIES {
            self.break_ties(entries, spare, &word, depth);
        } else {
            let parts = split_between_ties(entries, spare);
            parallel::for_each(parts, |(entries, spare)| {
                self.break_ties(entries, spare, &word, depth)
            });
        }
    }

    fn break_ties(&self, entries: &mut [Entry], spare: &mut [Entry], word: &Word, depth: usize) {
        for tied in entries.chunk_by_mut(|a, b| a.word == b.word).filter(|tied| tied.len() > 1) {
            if let Some(cursor) = self.keys.after(word, tied[0].word) {
                self.sort(tied, &mut spare[..tied.len()], cursor, depth + 1);
            }
        }
    }
}

/// Cuts sorted entries, and their scratch, into parts that no tie spans.
fn split_between_ties<'a>(
    mut entries: &'a mut [Entry],
    mut spare: &'a mut [Entry],
) -> Vec<(&'a mut [Entry], &'a mut [Entry])> {
    let mut parts = Vec::new();
    while !entries.is_empty() {
        let last = entries[entries.len().min(PARALLEL_ENTRIES) - 1].word;
        let len = entries.partition_point(|entry| entry.word <= last);
        parts.push((split_front(&mut entries, len), split_front(&mut spare, len)));
    }
    parts
}
