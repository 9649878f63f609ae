//! Evaluation on only the rows that are still *live*: AND, OR, CASE, COALESCE and filters.

use bumpalo::collections::Vec as ArenaVec;

use super::compile::{NodeId, Step};
use super::run::{Input, Rows, Run};
use crate::Comparison;
use crate::Result;
use crate::compute::compare::compare;
use crate::compute::merge::{Part, merge};
use crate::function::Arg;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};

// Estimates for one row of one column, in the units of `Function::cost`.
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
        let (must, columns) = (node.expr.can_fail() && !is_remembered, node.columns.len());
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
        let is_one_lookup = !node.expr.can_fail() && self.coded_input(id, rows).is_some();
        match node.step {
            Step::Connective { decider: false } if !is_one_lookup => {
                self.undecided(&node.args, rows, live.clone(), |run, term, open| {
                    Ok(open.and_not(cx, &run.select(term, rows, open)?))
                })
            }
            Step::Connective { decider: true } if !is_one_lookup => {
                let passes = |run: &mut Self, term, open: &Bitmap| run.select(term, rows, open);
                Ok(live.and_not(cx, &self.undecided(&node.args, rows, live.clone(), passes)?))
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
        let (all, mut all_known) = (Bitmap::filled(cx, rows.len, true), None);
        let open = self.undecided(terms, rows, all, |run, term, open| {
            let (bits, validity) = run.guarded(term, rows, open)?.booleans(cx)?;
            all_known = Bitmap::intersect(cx, all_known.as_ref(), validity.as_ref());
            let decided = if decider { bits } else { bits.not(cx) };
            Ok(validity.map(|valid| decided.and(cx, &valid)).unwrap_or(decided))
        })?;
        let validity = all_known.map(|known| known.combine(cx, &open, |known, open| known | !open));
        Ok(Flat { values: Values::Bool(if decider { open.not(cx) } else { open }), validity }
            .into())
    }

    /// Marks the `live` rows on which comparing `value` with a node is TRUE, and is FALSE.
    fn compared(
        &mut self,
        value: &Vector,
        how: Comparison,
        other: NodeId,
        rows: Rows<'_>,
        live: &Bitmap,
    ) -> Result<[Bitmap; 2]> {
        let cx = self.cx;
        if !live.any() {
            return Ok([live.clone(), live.clone()]);
        }
        let other = self.guarded(other, rows, live)?;
        let value = if other.is_compact { value.compact(cx, live)? } else { value.clone() };
        let vector = Arg::with_all(cx, &mut [value, other.vector], |sides| {
            let values = Values::Bool(compare(cx, sides[0], how, sides[1]));
            let validity = Bitmap::intersect(cx, sides[0].validity(), sides[1].validity());
            Ok(Flat { values, validity }.into())
        })?;
        let (bits, validity) = Part { vector, ..other }.booleans(cx)?;
        let known = validity.map_or_else(|| live.clone(), |validity| validity.and(cx, live));
        Ok([known.and(cx, &bits), known.and_not(cx, &bits)])
    }

    pub(super) fn between(&mut self, args: &[NodeId], rows: Rows<'_>) -> Result<Vector> {
        let cx = self.cx;
        let (value, all) = (self.value(args[0], rows)?, Bitmap::filled(cx, rows.len, true));
        let [from_low, below] = self.compared(&value, Comparison::GtEq, args[1], rows, &all)?;
        let [to_high, above] =
            self.compared(&value, Comparison::LtEq, args[2], rows, &below.not(cx))?;
        let within = from_low.and(cx, &to_high);
        let validity = Some(within.or(cx, &below).or(cx, &above)).filter(|known| !known.all());
        Ok(Flat { values: Values::Bool(within), validity }.into())
    }

    pub(super) fn null_if(&mut self, args: &[NodeId], rows: Rows<'_>) -> Result<Vector> {
        let cx = self.cx;
        let (value, all) = (self.value(args[0], rows)?, Bitmap::filled(cx, rows.len, true));
        let [equal, _] = self.compared(&value, Comparison::Eq, args[1], rows, &all)?;
        if !equal.any() {
            return Ok(value);
        }
        let Flat { values, validity } = value.flatten(cx)?;
        Ok(Flat { values, validity: Some(validity.unwrap_or(all).and_not(cx, &equal)) }.into())
    }

    /// A CASE whose `when`s are conditions, or else what `value` is to equal.
    pub(super) fn case(
        &mut self,
        value: Option<&Vector>,
        args: &[NodeId],
        rows: Rows<'_>,
    ) -> Result<Vector> {
        let cx = self.cx;
        let (mut open, mut parts) =
            (Bitmap::filled(cx, rows.len, true), ArenaVec::new_in(cx.arena()));
        for branch in args.chunks(2) {
            let (taken, result) = match (branch, value) {
                (&[when, then], None) => (self.select(when, rows, &open)?, then),
                (&[when, then], Some(value)) => {
                    let [equal, _] = self.compared(value, Comparison::Eq, when, rows, &open)?;
                    (equal, then)
                }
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
