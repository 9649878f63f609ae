//! Keeps the first `k` rows of an order without keeping the rest.
//!
//! A worker buffers rows, and now and then sorts them and keeps `k`. The first key of the last
//! row kept is a *cutoff*: no row beyond it can win. Workers share the tightest one, drop rows by
//! it before they copy anything, and pass it to the scan.

use std::cmp::Ordering;
use std::sync::Arc;

use parking_lot::RwLock;
use photic_kernels::context::{Context, Shortcut};
use photic_kernels::expr::Value;
use photic_kernels::source::{Bounds, RuntimeFilter};
use photic_kernels::vector::{Batch, Bitmap, Flat, Int, Values, float_order};

use super::order::sorted_rows;
use crate::Result;
use crate::plan::{Plan, SortColumn};
use crate::run::{Query, RowBuffer, Sink};

/// The first key of a row that at least `k` rows are known to precede or tie.
#[derive(Debug)]
pub(super) struct Cutoff {
    key: SortColumn,
    value: RwLock<Option<Value>>,
}

impl Cutoff {
    pub(super) fn new(key: SortColumn) -> Self {
        Self { key, value: RwLock::new(None) }
    }

    /// How a value compares with one that it comes after.
    fn later(&self) -> Ordering {
        if self.key.descending { Ordering::Less } else { Ordering::Greater }
    }

    fn tighten(&self, candidate: Value) {
        let mut value = self.value.write();
        let is_tighter = match (&*value, &candidate) {
            (None, _) => true,
            (Some(Value::Null), _) => !self.key.nulls_first,
            (_, Value::Null) => self.key.nulls_first,
            (Some(value), _) => value.compare(&candidate) == Some(self.later()),
        };
        if is_tighter {
            *value = Some(candidate);
        }
    }

    /// Marks the slots that do not come after `cutoff`.
    fn within<T: Copy, R: Ord + Copy>(
        &self,
        cx: &Context,
        slots: &[T],
        cutoff: R,
        rank: impl Fn(T) -> R,
    ) -> Bitmap {
        match self.key.descending {
            true => Bitmap::mark(cx, slots, |slot| rank(slot) >= cutoff),
            false => Bitmap::mark(cx, slots, |slot| rank(slot) <= cutoff),
        }
    }
}

impl RuntimeFilter for Cutoff {
    fn bounds(&self) -> Bounds {
        match self.value.read().clone() {
            None | Some(Value::Null) => Bounds { min: None, max: None, nulls: true },
            min if self.key.descending => Bounds { min, max: None, nulls: self.key.nulls_first },
            max => Bounds { min: None, max, nulls: self.key.nulls_first },
        }
    }

    fn matches(&self, cx: &Context, values: &Flat) -> Bitmap {
        let (cutoff, len) = (self.value.read().clone(), values.len());
        let within = match (&values.values, &cutoff) {
            (_, Some(Value::Null)) if self.key.nulls_first => Bitmap::filled(cx, len, false),
            (_, None | Some(Value::Null)) => return Bitmap::filled(cx, len, true),
            // A cutoff too wide for these slots is clamped, which can only let more through.
            (Values::I32(ints), Some(Value::Int(cutoff))) => {
                let cutoff = (*cutoff).clamp(i32::MIN.into(), i32::MAX.into());
                self.within(cx, ints, cutoff as i32, |int| int)
            }
            (Values::I64(ints), Some(Value::Int(cutoff))) => {
                let cutoff = (*cutoff).clamp(i64::MIN.into(), i64::MAX.into());
                self.within(cx, ints, cutoff as i64, |int| int)
            }
            (Values::I128(ints), Some(Value::Int(cutoff))) => {
                self.within(cx, ints, *cutoff, Int::wide)
            }
            (Values::F64(floats), Some(Value::Float(cutoff))) => {
                self.within(cx, floats, float_order(*cutoff), float_order)
            }
            (Values::Bytes(strings), Some(Value::Bytes(cutoff))) => {
                Bitmap::from_fn(cx, len, |row| strings.get(row).cmp(cutoff) != self.later())
            }
            _ => Bitmap::filled(cx, len, true),
        };
        match &values.validity {
            None => within,
            Some(valid) if self.key.nulls_first => within.combine(cx, valid, |w, valid| w | !valid),
            Some(valid) => within.and(cx, valid),
        }
    }
}

/// One worker's best rows.
pub(super) struct TopK {
    query: Arc<Query>,
    plan: Plan,
    keys: Vec<SortColumn>,
    k: usize,
    cutoff: Arc<Cutoff>,
    rows: RowBuffer,
}

impl TopK {
    /// The fewest rows beyond `k` that are worth a sort.
    const SLACK_ROWS: usize = 64;

    pub(super) fn new(
        query: &Arc<Query>,
        plan: &Plan,
        keys: &[SortColumn],
        k: usize,
        cutoff: &Arc<Cutoff>,
    ) -> Self {
        let (query, plan, cutoff) = (query.clone(), plan.clone(), cutoff.clone());
        Self {
            rows: RowBuffer::new(plan.data_types()),
            query,
            plan,
            keys: keys.to_vec(),
            k,
            cutoff,
        }
    }

    pub(super) fn into_rows(self) -> RowBuffer {
        self.rows
    }

    fn keep_best(&mut self, cx: &Context) -> Result<()> {
        let full = std::mem::replace(&mut self.rows, RowBuffer::new(self.plan.data_types()));
        let rows = RowBuffer::concat(&self.query, [full])?;
        let best = sorted_rows(&self.query, &rows, &self.keys, Some(self.k))?;
        self.cutoff.tighten(rows.columns[self.keys[0].column].value(best[self.k - 1] as usize));
        let columns: Vec<_> = rows.columns.iter().map(|column| column.rows(cx, &best)).collect();
        self.rows.extend(cx, &columns, self.k)
    }
}

impl Sink for TopK {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        if cx.allows(Shortcut::TopKBound) {
            let within = self.cutoff.matches(cx, &input.columns[self.keys[0].column].flatten(cx)?);
            input.selection = Bitmap::intersect(cx, input.selection.as_ref(), Some(&within));
        }
        if input.selected() > 0 {
            self.rows.absorb(cx, input)?;
        }
        let slack = self.k.max(Self::SLACK_ROWS.min(cx.switches().batch_rows));
        if self.rows.len() >= self.k.saturating_add(slack) {
            self.keep_best(cx)?;
        }
        Ok(())
    }
}
