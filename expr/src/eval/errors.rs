//! Errors by row.
//!
//! Mostly the first row that fails ends the query. But `TRY` makes such a row NULL, `MAY_HOLD` keeps
//! it, and an AND or OR forgets its error if a later term decides it. Under those, a kernel's failed
//! rows are *noted* in a bitmap and go on as NULL, so a batch without any costs nothing extra.

use std::panic::{AssertUnwindSafe, catch_unwind};

use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, FlatBuilder, Values, Vector};
use photic_kernels::{Error, Result};

use super::compile::{KernelStep, NodeId};
use super::run::{Notes, Rows, Run};
use crate::function::{Outcome, is_about_a_row, with_nulls};
use crate::typed::TypedExpr;

impl Run<'_> {
    /// Does `work` on `rows`, and also gives those of them that failed, if any did.
    fn noting<T>(
        &mut self,
        rows: Rows<'_>,
        finds_rows: bool,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Option<Bitmap>)> {
        let outer = self.notes.replace(Notes { failed: None, count: 0, finds_rows });
        let result = work(self);
        let failed = std::mem::replace(&mut self.notes, outer).and_then(|notes| notes.failed);
        let among_rows = |failed: Bitmap| match rows.picked {
            Some(picked) => failed.compact(self.cx, picked),
            None => failed,
        };
        Ok((result?, failed.map(among_rows)))
    }

    /// Notes that the `failed` ones of `rows` have. Returns false if nothing takes notes.
    fn note(&mut self, rows: Rows<'_>, failed: &Bitmap) -> bool {
        let Some(notes) = &mut self.notes else { return false };
        let failed = rows.picked.map_or_else(|| failed.clone(), |all| failed.expand(self.cx, all));
        notes.failed =
            Some(notes.failed.as_ref().map(|it| it.or(self.cx, &failed)).unwrap_or(failed));
        notes.count += 1;
        true
    }

    pub(super) fn apply(
        &mut self,
        step: &KernelStep,
        expr: &TypedExpr,
        args: &mut [Vector],
        rows: Rows<'_>,
    ) -> Result<Vector> {
        let (cx, len) = (self.cx, rows.len);
        let Outcome { values, failed } = match &self.notes {
            _ if step.fails_to_null => by_halves(cx, step, expr, args, len)?,
            Some(Notes { finds_rows: true, .. }) => by_halves(cx, step, expr, args, len)?,
            notes => step.kernel.run(cx, args, len, step.is_strict, notes.is_some())?,
        };
        if failed.is_empty() {
            return Ok(values.into());
        }
        let failed = Bitmap::of_rows(cx, len, &failed);
        if !step.fails_to_null {
            self.note(rows, &failed);
        }
        Ok(with_nulls(cx, values, &failed.not(cx))?.into())
    }

    pub(super) fn or_null(&mut self, arg: NodeId, rows: Rows<'_>) -> Result<Vector> {
        let cx = self.cx;
        match self.noting(rows, true, |run| run.value(arg, rows))? {
            (value, None) => Ok(value),
            (value, Some(failed)) => {
                Ok(with_nulls(cx, value.flatten(cx)?, &failed.not(cx))?.into())
            }
        }
    }

    pub(super) fn or_handled(
        &mut self,
        value: NodeId,
        handler: NodeId,
        rows: Rows<'_>,
    ) -> Result<Vector> {
        let outer = self.notes.take();
        let outcome = self.value(value, rows);
        self.notes = outer;
        match outcome {
            Ok(_) | Err(Error::OutOfMemory { .. } | Error::Internal(_)) => outcome,
            Err(_) => self.value(handler, rows),
        }
    }

    /// If the fault is no one row's, every row is kept: the later test raises it if it must.
    pub(super) fn may_hold(&mut self, condition: NodeId, rows: Rows<'_>) -> Vector {
        let all = Bitmap::filled(self.cx, rows.len, true);
        let outcome = self.noting(rows, false, |run| {
            // A UDF may even panic on values that the query as written would have kept from it.
            let select = AssertUnwindSafe(|| run.select(condition, rows, &all));
            catch_unwind(select).unwrap_or_else(|_| Ok(all.clone()))
        });
        Flat::from(Values::Bool(match outcome {
            Ok((passed, None)) => passed,
            Ok((passed, Some(failed))) => passed.or(self.cx, &failed),
            Err(_) => all,
        }))
        .into()
    }

    /// Runs the terms of an AND or OR, each on the rows that are still `open`, and returns the rows
    /// that none decided. `decide` marks those that a term decides. Only an undecided row can fail.
    pub(super) fn undecided(
        &mut self,
        terms: &[NodeId],
        rows: Rows<'_>,
        mut open: Bitmap,
        mut decide: impl FnMut(&mut Self, NodeId, &Bitmap) -> Result<Bitmap>,
    ) -> Result<Bitmap> {
        let (cx, mut deferred) = (self.cx, Vec::new());
        for (at, &term) in terms.iter().enumerate() {
            if !open.any() {
                break;
            }
            let expr = &self.nodes[term].expr;
            // The last term has nothing to wait for, and a volatile one must not be run again.
            let raises = self.notes.is_none() && (at + 1 == terms.len() || expr.is_volatile());
            let (decided, failed) = if expr.can_fail() && !raises {
                let finds_rows = self.notes.as_ref().is_none_or(|notes| notes.finds_rows);
                self.noting(rows, finds_rows, |run| decide(run, term, &open))?
            } else {
                (decide(self, term, &open)?, None)
            };
            let decided = failed.as_ref().map(|it| decided.and_not(cx, it)).unwrap_or(decided);
            open = open.and_not(cx, &decided);
            deferred.extend(failed.map(|failed| (term, failed)));
        }
        for (term, failed) in deferred {
            let failed = failed.and(cx, &open);
            if failed.any() && !self.note(rows, &failed) {
                // Errors are not kept, since most are dropped. Running the term again raises one.
                decide(self, term, &failed)?;
                let cause = "a function failed for a row, and then did not";
                return Err(Error::InvalidValue(format!("{cause}; declare it volatile")));
            }
        }
        Ok(open)
    }
}

/// Runs a kernel, noting its failed rows. If it fails the whole batch, halving that finds them.
fn by_halves(
    cx: &Context,
    step: &KernelStep,
    expr: &TypedExpr,
    args: &mut [Vector],
    len: usize,
) -> Result<Outcome> {
    match step.kernel.run(cx, args, len, step.is_strict, true) {
        Err(error) if is_about_a_row(&error) => {}
        outcome => return outcome,
    }
    if len == 1 {
        return Ok(Outcome { values: Flat::nulls(expr.data_type(), 1), failed: vec![0] });
    }
    let (mut values, mut failed) = (FlatBuilder::new(expr.data_type()), Vec::new());
    for (start, len) in [(0, len / 2), (len / 2, len - len / 2)] {
        let mut args: Vec<_> = args.iter().map(|arg| arg.slice(cx, start, len)).collect();
        let half = by_halves(cx, step, expr, &mut args, len)?;
        values.extend(&half.values);
        failed.extend(half.failed.iter().map(|row| start + row));
    }
    Ok(Outcome { values: values.finish()?, failed })
}
