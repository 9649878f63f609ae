//! Runs of equal keys, of which only the first row needs looking up.

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use photic_kernels::context::{Context, FastPath};
use photic_kernels::match_ints;
use photic_kernels::pool::Draft;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};

/// Rows at the start of a batch that show whether it has runs.
const RUN_SAMPLE_ROWS: usize = 64;

/// Marks the rows whose keys may differ from the row before, if at most half do.
pub(super) fn run_heads(cx: &Context, keys: &[Vector], rows: usize) -> Option<Bitmap> {
    let sample = rows.min(RUN_SAMPLE_ROWS);
    // A tiny dictionary is quicker to recall by code than to scan for runs.
    let is_tiny = |key: &Vector| match key {
        Vector::Dictionary { entries, .. } => entries.len() <= RUN_SAMPLE_ROWS,
        Vector::Constant { .. } => true,
        Vector::Flat(_) => false,
    };
    if !cx.allows(FastPath::GroupByRun) || rows == 0 || keys.iter().all(is_tiny) {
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

pub(super) fn slot_changes<T>(cx: &Context, slots: &ScalarBuffer<T>, rows: usize) -> Bitmap
where
    T: ArrowNativeType,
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
pub(super) fn repeat_over_runs(cx: &Context, head_ids: &[u32], is_head: &Bitmap) -> Draft<u32> {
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
