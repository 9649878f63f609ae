//! Decodes a leaf that is inside one list.
//!
//! A page has a *slot* for each item, and one for each list without any. The repetition level says
//! whether a slot starts a row, and the definition level how much of it is there:
//!
//! ```text
//! rows         [a, NULL, b]   []   NULL   [c]
//! repetition    0  1     1    0    0       0      ->   offsets   0 3 3 3 4
//! definition    3  2     3    1    0       3           items     a NULL b c
//! ```
//!
//! Levels are turned into bitmaps a block at a time, so that offsets come from counting bits.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::slice::set_bits;
use photic_kernels::vector::{Bitmap, BitmapBuilder, Flat, Vector};

use super::chunk::Chunk;
use super::concat::concat;
use super::page::{Page, read_bits};
use super::rows::WantedRows;
use crate::error::Fault;
use crate::row_group::Fetched;

/// The slots whose levels are unpacked at once: 32 KiB of them, which the L1 cache holds.
const BLOCK_SLOTS: usize = 8192;

/// The lists of some rows.
pub(super) struct Lists {
    /// Where each row's items start, and where the last one's end.
    pub(super) offsets: Vec<i32>,
    pub(super) validity: Bitmap,
    pub(super) items: Flat,
}

pub(super) struct RepeatedReader {
    chunk: Chunk,
    /// The least definition level of a slot that holds an item.
    item_level: u32,
    /// The row that the next slot to start one starts.
    row: usize,
    /// The open page, and how many of its slots are in no block yet.
    page: Option<(Page, usize)>,
    page_bytes: usize,
    next_page: u64,
    /// The slots of the pages from `next_page` on, and of any that were jumped over.
    later_slots: usize,
    /// The unpacked slots that come next.
    ahead: Option<Slots>,
}

/// Consecutive slots of one page.
struct Slots {
    starts_row: Bitmap,
    has_list: Bitmap,
    has_item: Bitmap,
    has_value: Bitmap,
}

impl RepeatedReader {
    /// None if the leaf needs the Arrow reader.
    pub(super) fn new(
        fetched: &Arc<Fetched>,
        leaf: usize,
        stored: &DataType,
        wanted: &DataType,
    ) -> Option<Self> {
        let chunk = Chunk::new(fetched, leaf, stored, wanted).filter(|it| it.format.is_repeated)?;
        let metadata = fetched.file.footer.chunk(fetched.group, leaf);
        Some(Self {
            item_level: metadata.column_descr().repeated_ancestor_def_level().try_into().ok()?,
            row: 0,
            page: None,
            page_bytes: 0,
            next_page: chunk.start(),
            later_slots: metadata.num_values().try_into().ok()?,
            ahead: None,
            chunk,
        })
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.page_bytes + self.chunk.dictionary_bytes()
    }

    /// The lists of the wanted `rows`, whose items are of `item_type`.
    pub(super) fn read(
        &mut self,
        cx: &Context,
        rows: &WantedRows,
        item_type: &DataType,
    ) -> Result<Lists, Fault> {
        let Range { start, end } = rows.span();
        self.jump_towards(start);
        if self.row < start {
            while let Some(slots) = self.slots_before(cx, start)? {
                let (page, _) = self.page.as_mut().expect("slots are of a page");
                page.values.skip(slots.has_value.count())?;
            }
        }
        let (mut offsets, mut validity) =
            (Vec::with_capacity(rows.len() + 1), BitmapBuilder::default());
        let (mut pieces, mut items) = (Vec::new(), 0);
        while let Some(slots) = self.slots_before(cx, end)? {
            if offsets.is_empty() && !slots.starts_row.get(0) {
                return Err(Fault::corrupt("a list's items come before its start"));
            }
            let count = slots.has_item.count();
            if i32::try_from(items + count).is_err() {
                return Err(Fault::corrupt("a few thousand lists hold over 2^31 items"));
            }
            slots.push_offsets(cx, items as i32, &mut offsets);
            validity.extend(&slots.has_list.compact(cx, &slots.starts_row));
            if count > 0 {
                let values = &mut self.page.as_mut().expect("slots are of a page").0.values;
                let valid =
                    Some(slots.has_value.compact(cx, &slots.has_item)).filter(|it| !it.all());
                let all = WantedRows::all(0..count);
                pieces.push(values.read(cx, &all, valid, self.chunk.dictionary.as_mut())?);
            }
            items += count;
        }
        offsets.push(items as i32);
        let (mut validity, none) = (validity.finish(), || Flat::nulls(item_type, 0).into());
        let mut items: Vector = if pieces.is_empty() { none() } else { concat(cx, &mut pieces)? };
        if let Some(mask) = rows.mask() {
            items = items.gather(cx, &keep_lists(&mut offsets, mask))?;
            validity = validity.compact(cx, mask);
        }
        Ok(Lists { offsets, validity, items: items.flatten(cx)? })
    }

    /// Moves to the page that holds `row`, if the index says that it is a later one.
    fn jump_towards(&mut self, row: usize) {
        let Some(pages) = self.chunk.locations() else { return };
        let page = &pages[pages.partition_point(|page| page.first_row_index as usize <= row) - 1];
        if page.offset as u64 >= self.next_page {
            (self.next_page, self.row) = (page.offset as u64, page.first_row_index as usize);
            (self.page, self.ahead) = (None, None);
        }
    }

    /// Takes some of the slots that come before row `end` starts. None if there are no more.
    fn slots_before(&mut self, cx: &Context, end: usize) -> Result<Option<Slots>, Fault> {
        let slots = match self.ahead.take() {
            Some(slots) => slots,
            None if self.has_slots(cx, end)? => self.unpack(cx)?,
            None => return Ok(None),
        };
        let Some(cut) = nth_one(&slots.starts_row, end - self.row) else {
            self.row += slots.starts_row.count();
            return Ok(Some(slots));
        };
        self.row = end;
        self.ahead = Some(slots.slice(cx, cut..slots.starts_row.len()));
        Ok((cut > 0).then(|| slots.slice(cx, 0..cut)))
    }

    /// Opens a page with slots left, unless none of them could come before row `end`.
    fn has_slots(&mut self, cx: &Context, end: usize) -> Result<bool, Fault> {
        while self.page.as_ref().is_none_or(|(_, slots)| *slots == 0) {
            self.page = None;
            // Indexed pages start rows, and the next may not be at hand. Others may split a row.
            let is_over = match self.chunk.locations() {
                Some(pages) => {
                    let next = pages.partition_point(|it| (it.offset as u64) < self.next_page);
                    if pages.get(next).is_some_and(|it| it.first_row_index as usize != self.row) {
                        return Err(Fault::corrupt("a page disagrees with the page index"));
                    }
                    self.row == end
                }
                None => {
                    self.row == end && self.later_slots == 0 && self.chunk.ends_at(self.next_page)
                }
            };
            if is_over {
                return Ok(false);
            }
            let (header, offset) = (self.chunk.header(cx, self.next_page)?, self.next_page);
            self.next_page += (header.len + header.stored_bytes) as u64;
            if header.rows() > 0 {
                let too_many = || Fault::corrupt("a column has more values than the footer says");
                self.later_slots =
                    self.later_slots.checked_sub(header.values).ok_or_else(too_many)?;
                self.page = Some((self.chunk.open(cx, &header, offset)?, header.values));
                self.page_bytes = header.decoded_bytes;
            }
        }
        Ok(true)
    }

    fn unpack(&mut self, cx: &Context) -> Result<Slots, Fault> {
        let (page, left) = self.page.as_mut().expect("a page has been opened");
        let mut levels = cx.draft::<u32>(BLOCK_SLOTS.min(*left));
        *left -= levels.len();
        page.definition.read(cx.simd(), &mut levels)?;
        let from = |least: u32| Bitmap::mark(cx, &levels, |level| level >= least);
        Ok(Slots {
            starts_row: read_bits(cx, &mut page.repetition, levels.len())?.not(cx),
            has_list: from(self.item_level.saturating_sub(1)),
            has_item: from(self.item_level),
            has_value: from(self.chunk.format.full_level),
        })
    }
}

impl Slots {
    fn slice(&self, cx: &Context, slots: Range<usize>) -> Self {
        let slice = |bits: &Bitmap| bits.slice(cx, slots.start, slots.len());
        Self {
            starts_row: slice(&self.starts_row),
            has_list: slice(&self.has_list),
            has_item: slice(&self.has_item),
            has_value: slice(&self.has_value),
        }
    }

    /// For each row that starts here, the number of items before it, given those `before` these slots.
    fn push_offsets(&self, cx: &Context, mut before: i32, offsets: &mut Vec<i32>) {
        cx.simd().run(
            #[inline(always)]
            || {
                for (&starts, &items) in self.starts_row.words().iter().zip(self.has_item.words()) {
                    for slot in set_bits(starts) {
                        offsets.push(before + (items & ((1 << slot) - 1)).count_ones() as i32);
                    }
                    before += items.count_ones() as i32;
                }
            },
        );
    }
}

/// Where the set bit is that has `before` others before it.
fn nth_one(bits: &Bitmap, mut before: usize) -> Option<usize> {
    bits.words().iter().zip((0..).step_by(64)).find_map(|(&word, first)| {
        match before.checked_sub(word.count_ones() as usize) {
            Some(left) => {
                before = left;
                None
            }
            None => set_bits(word).nth(before).map(|bit| first + bit),
        }
    })
}

/// Leaves the `offsets` of the lists that `mask` marks, and returns where their items were.
fn keep_lists(offsets: &mut Vec<i32>, mask: &Bitmap) -> Vec<u32> {
    let (all, mut items) = (std::mem::replace(offsets, vec![0]), Vec::new());
    for row in mask.ones() {
        items.extend(all[row] as u32..all[row + 1] as u32);
        offsets.push(items.len() as i32);
    }
    items
}
