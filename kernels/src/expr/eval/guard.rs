//! Evaluation on only the rows that are still *live*: AND, OR, CASE, COALESCE and filters.

use bumpalo::collections::Vec as ArenaVec;

use super::compile::{NodeId, Step};
use super::merge::{Part, merge};
use super::run::{Input, Rows, Run};
use crate::Result;
use crate::vector::{Bitmap, Flat, Values, Vector};

// Estimates for one row of one column, in the units of `Kernel::cost`.
/// Fetching a dictionary's entry.
const LOOKUP_COST: usize = 4;
/// Passing over a row while compacting, kept or not.
const SKIP_COST: usize = 1;
/// Moving a row that is kept.
const MOVE_COST: usize = 6;

impl Run<'_> {
    /// The node's value on at least the `live` rows. No other row can make it fail.
    fn guarded(&mut self, id: NodeId, rows: Rows<'_>, live: &Bitmap) -> Result<Part> {
        let Some(len) = self.worth_compacting(id, rows, live) else {
            return Ok(Part {
                vector: self.value(id, rows)?,
                rows: live.clone(),
                is_compact: false,
            });
        };
        let picked = rows.picked.map_or_else(|| live.clone(), |outer| live.expand(self.cx, outer));
        let fewer = Rows { picked: Some(&picked), len, serial: self.next_serial(), ..rows };
        Ok(Part { vector: self.value(id, fewer)?, rows: live.clone(), is_compact: true })
    }

    /// The number of live rows, if the node must or had better run on those alone.
    fn worth_compacting(&self, id: NodeId, rows: Rows<'_>, live: &Bitmap) -> Option<usize> {
        let (node, is_remembered) = (&self.nodes[id], self.is_remembered(id, rows));
        let is_coded = |&&index: &&usize| matches!(rows.input, Input::Batch(all) if matches!(all[index], Vector::Dictionary { .. }));
        let lookups = node.columns.iter().filter(is_coded).count() * LOOKUP_COST;
        let cost = lookups.saturating_add(if is_remembered { 0 } else { node.cost });
        let (must, columns) = (node.can_fail && !is_remembered, node.columns.len());
        if !must && cost <= columns * SKIP_COST {
            return None;
        }
        let kept = live.count();
        let overhead = columns * (SKIP_COST * rows.len + MOVE_COST * kept);
        (kept < rows.len && (must || overhead < cost.saturating_mul(rows.len - kept)))
            .then_some(kept)
    }

    /// Marks the `live` rows for which the node is TRUE. Here NULL rules a row out, as FALSE does.
    pub(super) fn select(&mut self, id: NodeId, rows: Rows<'_>, live: &Bitmap) -> Result<Bitmap> {
        let (cx, node) = (self.cx, &self.nodes[id]);
        if !live.any() {
            return Ok(live.clone());
        }
        let is_one_lookup = !node.can_fail && self.coded_input(id, rows).is_some();
        match node.step {
            Step::Connective { decider: false } if !is_one_lookup => {
                let mut live = live.clone();
                for &term in &node.args {
                    live = self.select(term, rows, &live)?;
                }
                Ok(live)
            }
            Step::Connective { decider: true } if !is_one_lookup => {
                let mut open = live.clone();
                for &term in &node.args {
                    open = open.and_not(cx, &self.select(term, rows, &open)?);
                }
                Ok(live.and_not(cx, &open))
            }
            _ => {
                let (bits, validity) = self.guarded(id, rows, live)?.booleans(cx)?;
                let bits = bits.and(cx, live);
                Ok(validity.map(|validity| bits.and(cx, &validity)).unwrap_or(bits))
            }
        }
    }

    /// AND or OR in three-valued logic. A row stays open until some term gives the `decider`.
    pub(super) fn connective(
        &mut self,
        terms: &[NodeId],
        decider: bool,
        rows: Rows<'_>,
    ) -> Result<Vector> {
        let cx = self.cx;
        let (mut open, mut all_known) = (Bitmap::filled(cx, rows.len, true), None);
        for &term in terms {
            let (bits, validity) = self.guarded(term, rows, &open)?.booleans(cx)?;
            let decided = if decider { bits } else { bits.not(cx) };
            let decided = validity.as_ref().map(|valid| decided.and(cx, valid)).unwrap_or(decided);
            open = open.and_not(cx, &decided);
            all_known = Bitmap::intersect(cx, all_known.as_ref(), validity.as_ref());
            if !open.any() {
                break;
            }
        }
        let validity = all_known.map(|known| known.combine(cx, &open, |known, open| known | !open));
        Ok(Flat { values: Values::Bool(if decider { open.not(cx) } else { open }), validity }
            .into())
    }

    pub(super) fn case(&mut self, args: &[NodeId], rows: Rows<'_>) -> Result<Vector> {
        let cx = self.cx;
        let (mut open, mut parts) =
            (Bitmap::filled(cx, rows.len, true), ArenaVec::new_in(cx.arena()));
        for branch in args.chunks(2) {
            let (taken, result) = match *branch {
                [when, then] => (self.select(when, rows, &open)?, then),
                _ => (open.clone(), branch[0]),
            };
            if taken.any() {
                parts.push(self.guarded(result, rows, &taken)?);
                open = open.and_not(cx, &taken);
            }
        }
        // The last branch tends to have the most rows, and the first part is the cheapest to write.
        parts.reverse();
        merge(cx, &mut parts)
    }

    pub(super) fn coalesce(&mut self, args: &[NodeId], rows: Rows<'_>) -> Result<Vector> {
        let cx = self.cx;
        let (mut open, mut parts) =
            (Bitmap::filled(cx, rows.len, true), ArenaVec::new_in(cx.arena()));
        for &arg in args {
            let part = self.guarded(arg, rows, &open)?;
            let nulls = part.validity(cx).map(|validity| open.and_not(cx, &validity));
            parts.push(part);
            match nulls.filter(Bitmap::any) {
                Some(nulls) => open = nulls,
                None => break,
            }
        }
        merge(cx, &mut parts)
    }
}
