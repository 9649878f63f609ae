//! Applies a file's deletion vector: the reading half of merge-on-read.
//!
//! A vector counts rows from the start of the file, whatever has been pruned or handed to another
//! worker. It narrows each window before the filter does, so deleted rows are never decoded for
//! their own sake, and no expression can fail on one.

use std::ops::Range;

use photic_kernels::context::Context;
use photic_kernels::vector::Bitmap;
use roaring::RoaringTreemap;

use crate::error::Fault;
use crate::footer::Footer;

/// The deleted rows of one file.
#[derive(Debug)]
pub(crate) struct DeletedRows {
    positions: RoaringTreemap,
    /// The position of each row group's first row.
    group_starts: Vec<u64>,
}

impl DeletedRows {
    pub(crate) fn new(positions: RoaringTreemap, footer: &Footer) -> Result<Self, Fault> {
        let (mut group_starts, mut rows) = (Vec::new(), 0_u64);
        for group in footer.groups() {
            group_starts.push(rows);
            rows = rows.saturating_add(footer.rows_in(group) as u64);
        }
        match positions.max().filter(|&last| last >= rows) {
            Some(last) => Err(Fault::corrupt(format!(
                "it has {rows} rows, but its deletion vector deletes row {last}"
            ))),
            None => Ok(Self { positions, group_starts }),
        }
    }

    /// Whether every one of these `rows` of a row group is deleted.
    pub(crate) fn covers(&self, group: usize, rows: Range<usize>) -> bool {
        self.positions.contains_range(self.in_file(group, rows))
    }

    /// Marks those of a row group's `rows` that are not deleted. None marks them all.
    pub(crate) fn live(&self, cx: &Context, group: usize, rows: Range<usize>) -> Option<Bitmap> {
        let (len, Range { start, end }) = (rows.len(), self.in_file(group, rows));
        let mut deleted = self.positions.iter();
        deleted.advance_to(start);
        let mut deleted = deleted.take_while(|&position| position < end).peekable();
        deleted.peek()?;
        Some(Bitmap::build(cx, len, |words| {
            words.fill(!0);
            for row in deleted.map(|position| (position - start) as usize) {
                words[row / 64] &= !(1 << (row % 64));
            }
        }))
    }

    fn in_file(&self, group: usize, rows: Range<usize>) -> Range<u64> {
        let first = self.group_starts[group];
        first + rows.start as u64..first + rows.end as u64
    }
}
