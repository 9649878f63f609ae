//! Finds each row's group by the cheapest means that the batch allows.
//!
//! The hash table alone decides what the groups are. Two shortcuts spare most rows the trip there:
//! a row in a run of equal keys takes the group of the row before it, and a row whose keys make a
//! small code finds its group remembered under that code.

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use photic_kernels::context::{Context, Shortcut};
use photic_kernels::keys::hash_keys;
use photic_kernels::match_ints;
use photic_kernels::pool::Draft;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};

use super::codes::CodeCache;
use super::state::Groups;
use super::table::GroupTable;
use crate::Result;

/// Rows at the start of a batch that show whether it has runs.
const RUN_SAMPLE_ROWS: usize = 64;

pub(super) struct Grouper {
    /// None when there are no keys, and so exactly one group.
    table: Option<GroupTable>,
    codes: CodeCache,
    lookups: usize,
    heads: Vec<Vector>,
    flat_keys: Vec<Flat>,
}

impl Grouper {
    pub(super) fn new(key_types: &[DataType]) -> Self {
        Self {
            table: (!key_types.is_empty()).then(|| GroupTable::new(key_types)),
            codes: CodeCache::default(),
            lookups: 0,
            heads: Vec::new(),
            flat_keys: Vec::new(),
        }
    }

    /// The number of groups.
    pub(super) fn len(&self) -> usize {
        self.table.as_ref().map_or(1, GroupTable::len)
    }

    /// The rows looked up since the table was last empty. A run counts once.
    pub(super) fn lookups(&self) -> usize {
        self.lookups
    }

    pub(super) fn reserve(&mut self, groups: usize) {
        self.table.iter_mut().for_each(|table| table.reserve(groups));
    }

    /// Finds or makes the group of each row.
    pub(super) fn assign(&mut self, cx: &Context, keys: &[Vector], rows: usize) -> Result<Groups> {
        if self.table.is_none() {
            return Ok(Groups::single(cx, rows));
        }
        let ids = match run_heads(cx, keys, rows) {
            None => self.look_up(cx, keys, rows)?,
            Some(is_head) => {
                let mut heads = std::mem::take(&mut self.heads);
                for key in keys {
                    heads.push(key.compact(cx, &is_head)?);
                }
                let ids = self.look_up(cx, &heads, is_head.count())?;
                heads.clear();
                self.heads = heads;
                repeat_over_runs(cx, &ids, &is_head)
            }
        };
        Ok(Groups::new(ids.freeze(), self.len()))
    }

    /// As [`Self::assign`], for groups of another table, whose hashes are known.
    pub(super) fn assign_hashed(
        &mut self,
        cx: &Context,
        keys: &[Flat],
        hashes: &[u32],
    ) -> Result<Groups> {
        let Some(table) = &mut self.table else { return Ok(Groups::single(cx, hashes.len())) };
        Ok(Groups::new(table.assign(cx, keys, hashes)?.freeze(), table.len()))
    }

    fn look_up(&mut self, cx: &Context, keys: &[Vector], rows: usize) -> Result<Draft<u32>> {
        self.lookups += rows;
        let Some(codes) = self.codes.encode(cx, keys, rows) else {
            return self.look_up_by_hash(cx, keys, None, rows);
        };
        let (ids, strangers) = self.codes.recall(cx, &codes);
        if strangers.is_empty() {
            return Ok(ids);
        }
        let found = self.look_up_by_hash(cx, keys, Some(&strangers), strangers.len())?;
        Ok(self.codes.learn(&codes, ids, &strangers, &found))
    }

    /// Takes `count` rows to the table: the given ones, or else all.
    fn look_up_by_hash(
        &mut self,
        cx: &Context,
        keys: &[Vector],
        rows: Option<&[u32]>,
        count: usize,
    ) -> Result<Draft<u32>> {
        for key in keys {
            self.flat_keys.push(match rows {
                Some(rows) => key.gather(cx, rows)?.flatten(cx)?,
                None => key.flatten(cx)?,
            });
        }
        let hashes = cx.map(&hash_keys(cx, &self.flat_keys, count), |hash| (hash >> 32) as u32);
        let table = self.table.as_mut().expect("rows with keys have a table");
        let ids = table.assign(cx, &self.flat_keys, &hashes);
        self.flat_keys.clear();
        ids
    }

    /// Forgets every group, and returns their keys and hashes.
    pub(super) fn take(&mut self) -> Result<(Vec<Flat>, Vec<u32>)> {
        (self.codes, self.lookups) = (CodeCache::default(), 0);
        self.table.as_mut().map_or_else(|| Ok((Vec::new(), vec![0])), GroupTable::take)
    }
}

/// Marks the rows whose keys may differ from the row before, if at most half do.
fn run_heads(cx: &Context, keys: &[Vector], rows: usize) -> Option<Bitmap> {
    let sample = rows.min(RUN_SAMPLE_ROWS);
    // A tiny dictionary is quicker to recall by code than to scan for runs.
    let is_tiny = |key: &Vector| match key {
        Vector::Dictionary { entries, .. } => entries.len() <= RUN_SAMPLE_ROWS,
        Vector::Constant { .. } => true,
        Vector::Flat(_) => false,
    };
    if !cx.allows(Shortcut::GroupByRun) || rows == 0 || keys.iter().all(is_tiny) {
        return None;
    }
    let changes_in = |rows: usize| {
        let mut any = Bitmap::filled(cx, rows, false);
        for key in keys {
            any = any.or(cx, &changes(cx, key, rows)?);
        }
        Some(any)
    };
    changes_in(sample).filter(|heads| heads.count() * 2 <= sample).and_then(|_| changes_in(rows))
}

/// Marks the first row, and each of the first `rows` whose slot differs from the one before.
fn changes(cx: &Context, key: &Vector, rows: usize) -> Option<Bitmap> {
    match key {
        Vector::Constant { .. } => Some(Bitmap::from_fn(cx, rows, |row| row == 0)),
        Vector::Dictionary { codes, .. } => Some(slot_changes(cx, codes, rows)),
        Vector::Flat(Flat { validity: Some(_), .. }) => None,
        Vector::Flat(Flat { values, .. }) => {
            match_ints!(values, ints => Some(slot_changes(cx, ints, rows)),
                Values::Bytes(strings) => Some(slot_changes(cx, &strings.views, rows)),
                _ => None,
            )
        }
    }
}

fn slot_changes<T>(cx: &Context, slots: &ScalarBuffer<T>, rows: usize) -> Bitmap
where
    T: arrow::datatypes::ArrowNativeType,
{
    let mut changed = cx.draft::<u8>(rows);
    changed[0] = 1;
    let pairs = changed[1..].iter_mut().zip(&slots[1..]).zip(slots.iter());
    cx.simd().run(
        #[inline(always)]
        || pairs.for_each(|((changed, slot), before)| *changed = u8::from(slot != before)),
    );
    Bitmap::mark(cx, &changed, |changed| changed != 0)
}

/// The group of every row, from those of the rows that start runs.
fn repeat_over_runs(cx: &Context, head_ids: &[u32], is_head: &Bitmap) -> Draft<u32> {
    let mut ids = cx.draft(is_head.len());
    let mut heads_seen = 0;
    for (ids, &word) in ids.chunks_mut(64).zip(is_head.words()) {
        for (bit, id) in ids.iter_mut().enumerate() {
            heads_seen += (word >> bit & 1) as usize;
            *id = head_ids[heads_seen - 1];
        }
    }
    ids
}
