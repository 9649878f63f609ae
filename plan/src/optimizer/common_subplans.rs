//! Common subplan elimination: runs a repeated aggregate or join once, where that costs less.
//!
//! It does not always: the rows must be kept, and runtime filters stop at a shared subplan. So the
//! query is costed both ways.

use std::sync::Arc;

use hashbrown::HashMap;
use photic_expr::TypedExpr;
use photic_kernels::context::{ExecutionOptions, FastPath};

use super::tree::{Id, IdSet, Output, Query, Rel, map_call};
use super::{column_pruning, cost_based};
use crate::Result;
use crate::SortColumn;

/// The most subplans that are tried. Each trial plans the whole query.
const MAX_TRIALS: usize = 6;

pub(super) fn share_repeats(mut query: Query, options: &ExecutionOptions) -> Result<Query> {
    let cost_of = |query: &Query| cost_based::plan(&mut query.clone(), options);
    let (mut tried, mut known_cost) = (Vec::new(), None);
    while tried.len() < MAX_TRIALS
        && let Some(model) = find_repeat(&query, &tried).cloned()
    {
        let mut trial = with_shared(query.clone(), &model);
        if options.allows(FastPath::ColumnPruning) {
            column_pruning::prune(&mut trial);
        }
        let (before, after) = (known_cost.map_or_else(|| cost_of(&query), Ok)?, cost_of(&trial)?);
        if after < before {
            query = trial;
        }
        known_cost = Some(before.min(after));
        tried.push(model);
    }
    Ok(query)
}

/// The first subplan from the top that occurs twice and is not among those `tried`.
fn find_repeat<'a>(query: &'a Query, tried: &[Rel]) -> Option<&'a Rel> {
    let is_costly = |rel: &&Rel| match rel {
        // Far fewer rows are kept after a HAVING.
        Rel::Filter { input, .. } => matches!(**input, Rel::Aggregate { .. }),
        _ => matches!(rel, Rel::Aggregate { .. } | Rel::Join { .. } | Rel::Window { .. }),
    };
    let candidates: Vec<_> = query.nodes().filter(is_costly).collect();
    let mut with_later =
        candidates.iter().enumerate().map(|(at, rel)| (*rel, &candidates[at + 1..]));
    let repeat = with_later.find(|(rel, later)| {
        let is_same = |other: &Rel| Renaming::between(other, rel).is_some();
        later.iter().copied().any(is_same) && !tried.iter().any(is_same)
    });
    repeat.map(|(rel, _)| rel)
}

/// The query with each copy of `model` replaced by a read of one shared subplan.
fn with_shared(mut query: Query, model: &Rel) -> Query {
    let (index, mut read) = (query.shared.len(), IdSet::new());
    let mut pending: Vec<_> = query.trees_mut().collect();
    while let Some(rel) = pending.pop() {
        if let Some(Renaming(originals)) = Renaming::between(rel, model) {
            let columns: Vec<_> =
                rel.columns().into_iter().map(|id| (id, originals[&id])).collect();
            read.extend(columns.iter().map(|(_, original)| original));
            *rel = Rel::Shared { index, columns };
        } else {
            pending.extend(rel.inputs_mut());
        }
    }
    let mut rel = model.clone();
    widen_scans(&mut rel, &read);
    query.shared.push(Output { rel, columns: read.into_iter().collect() });
    query.order_shared();
    query
}

/// Makes the scans also return the columns that only other copies read.
fn widen_scans(rel: &mut Rel, read: &IdSet) {
    if let Rel::Scan(scan) = rel {
        let all = read.range(scan.table.clone()).chain(&scan.columns).copied();
        scan.columns = all.collect::<IdSet>().into_iter().collect();
    }
    rel.inputs_mut().into_iter().for_each(|input| widen_scans(input, read));
}

/// For each column of a subplan, its twin in a model that is the same but for its ids.
#[derive(Default)]
struct Renaming(HashMap<Id, Id>);

impl Renaming {
    fn between(rel: &Rel, model: &Rel) -> Option<Self> {
        let mut renaming = Self::default();
        renaming.matches(rel, model).then_some(renaming)
    }

    fn matches(&mut self, rel: &Rel, model: &Rel) -> bool {
        if std::mem::discriminant(rel) != std::mem::discriminant(model)
            || !same(&rel.inputs(), &model.inputs(), |a, b| self.matches(a, b))
        {
            return false;
        }
        match (rel, model) {
            (Rel::Scan(a), Rel::Scan(b)) if Arc::ptr_eq(&a.source, &b.source) => {
                self.0.extend(a.table.clone().zip(b.table.clone()));
                self.same_exprs(rel, model)
            }
            (Rel::Filter { .. }, _) => self.same_exprs(rel, model),
            (Rel::Compute { exprs: a, .. }, Rel::Compute { exprs: b, .. }) => self.define(a, b),
            (Rel::Aggregate { grouping: a, .. }, Rel::Aggregate { grouping: b, .. }) => {
                self.define(&a.keys, &b.keys)
                    && same(&a.calls, &b.calls, |(id, call), (twin, other)| {
                        self.0.insert(*id, *twin);
                        map_call(call, |expr| self.expr(expr)) == *other
                    })
            }
            (Rel::Join { on: a, .. }, Rel::Join { on: b, .. }) => {
                self.0.extend(a.mark.zip(b.mark));
                (a.kind, a.nulls_equal, a.keys.len()) == (b.kind, b.nulls_equal, b.keys.len())
                    && self.same_exprs(rel, model)
            }
            (Rel::Sort { keys: a, limit, .. }, Rel::Sort { keys: b, limit: other, .. }) => {
                let renamed = |key: &SortColumn| SortColumn { column: self.0[&key.column], ..*key };
                limit == other && same(a, b, |a, b| renamed(a) == *b)
            }
            (
                Rel::Window { window, columns: a, .. },
                Rel::Window { window: other, columns: b, .. },
            ) => {
                self.0.extend(a.iter().copied().zip(b.iter().copied()));
                window.remap(|id| self.0[&id]) == *other
            }
            (Rel::Limit { skip, fetch, .. }, Rel::Limit { skip: from, fetch: count, .. }) => {
                (skip, fetch) == (from, count)
            }
            (Rel::Union { columns: a, .. }, Rel::Union { columns: b, .. }) => {
                self.0.extend(a.iter().copied().zip(b.iter().copied()));
                same(&rel.reads(), &model.reads(), |a, b| self.0[a] == *b)
            }
            (Rel::Shared { index, columns: a }, Rel::Shared { index: other, columns: b }) => {
                self.0.extend(a.iter().zip(b).map(|(a, b)| (a.0, b.0)));
                index == other && same(a, b, |a, b| a.1 == b.1)
            }
            _ => false,
        }
    }

    fn expr(&self, expr: &TypedExpr) -> TypedExpr {
        expr.remap(|id| self.0[&id])
    }

    /// A volatile expression is equal to no other.
    fn same_exprs(&self, rel: &Rel, model: &Rel) -> bool {
        same(&rel.exprs(), &model.exprs(), |a, b| self.expr(a) == **b)
    }

    fn define(&mut self, exprs: &[(Id, TypedExpr)], model: &[(Id, TypedExpr)]) -> bool {
        same(exprs, model, |(id, expr), (twin, other)| {
            let is_same = self.expr(expr) == *other;
            self.0.insert(*id, *twin);
            is_same
        })
    }
}

fn same<T>(a: &[T], b: &[T], mut is_same: impl FnMut(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
}
