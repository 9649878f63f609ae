//! States that fold values into one of their own kind, such as sums and minima.

use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Vector};

use super::accumulator::{Accumulator, GroupIds};

/// A state that merges as it updates.
pub(super) trait Fold: Send {
    /// Adds one value a row. None is NULL.
    fn add(&mut self, cx: &Context, groups: &GroupIds, values: &Flat) -> Result<()>;

    /// The result for each of `groups` groups, arbitrary for those without values.
    fn finish(self, cx: &Context, groups: usize) -> Result<Flat>;

    /// As [`Accumulator::heap_bytes`].
    fn heap_bytes(&self) -> usize {
        0
    }
}

/// Makes a fold skip NULLs, and give NULL for a group without values.
#[derive(Default)]
pub(super) struct Nullable<F> {
    pub(super) fold: F,
    /// The groups that updates have reached.
    reached: usize,
    /// Which of them have a value. None while all do, which costs no work a row.
    seen: Option<Vec<u8>>,
}

impl<F: Fold> Nullable<F> {
    pub(super) fn new(fold: F) -> Self {
        Self { fold, reached: 0, seen: None }
    }

    fn add(&mut self, cx: &Context, groups: &GroupIds, values: Flat) -> Result<()> {
        let (groups, values) = groups.without_nulls(cx, values)?;
        if self.seen.is_none() && !groups.complete && groups.count() > self.reached {
            self.seen = Some(vec![1; self.reached]);
        }
        if let Some(seen) = &mut self.seen {
            seen.resize(groups.count(), 0);
            let telling =
                if groups.count() == 1 { groups.ids().len().min(1) } else { groups.ids().len() };
            groups.ids()[..telling].iter().for_each(|&id| seen[id as usize] = 1);
        }
        self.reached = groups.count();
        self.fold.add(cx, &groups, &values)
    }
}

impl<F: Fold> Accumulator for Nullable<F> {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        self.add(cx, groups, arguments[0].flatten(cx)?)
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        self.add(cx, groups, state[0].clone())
    }

    fn into_state(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        let seen = self.seen.or_else(|| (self.reached < groups).then(|| vec![1; self.reached]));
        let validity = seen.map(|mut seen| {
            seen.resize(groups, 0);
            Bitmap::mark(cx, &seen, |seen| seen != 0)
        });
        out.push(Flat { validity, ..self.fold.finish(cx, groups)? });
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.fold.heap_bytes()
    }
}
