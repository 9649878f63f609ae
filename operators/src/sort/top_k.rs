//! Keeps the first `k` rows of an order without keeping the rest.
//!
//! A worker buffers rows, and now and then sorts them and keeps `k`. The first key of the last
//! row kept is a *cutoff*: no row beyond it can win. Workers share the tightest one, drop rows by
//! it before they copy anything, and pass it to the scan.

use std::cmp::Ordering;

use parking_lot::RwLock;
use photic_expr::Value;
use photic_expr::source::{Bounds, RuntimeFilter};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Int, Values, float_order};
use photic_plan::SortColumn;

/// The first key of a row that at least `k` rows are known to precede or tie.
#[derive(Debug)]
pub(crate) struct Cutoff {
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

    pub(super) fn tighten(&self, candidate: Value) {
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
