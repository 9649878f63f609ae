//! Chooses the order of joins, and the side that each one builds.
//!
//! Adjacent joins are taken apart into a [`Region`]: the *leaves* that they join, and the
//! conditions between those. A [`graph`] over the region estimates the rows of any set of leaves,
//! and a [`search`] finds the cheapest tree.
//!
//! Inner joins combine in any order. The right input of a left, semi, anti or mark join is an
//! *attached* leaf: it joins alone, as the right input, to any set that has the columns it tests.

mod graph;
mod search;

use photic_expr::TypedExpr;

use super::cost::Estimate;
use super::tree::{IdSet, Matching, Rel};
use crate::JoinKind;
use crate::Result;

/// Some of a region's leaves, one bit each.
type Set = u64;

/// The most joins in a region. Any further down form regions of their own.
const MAX_JOINS: usize = Set::BITS as usize - 1;

#[derive(Clone, Debug, Default)]
pub(super) struct Region {
    pub leaves: Vec<Leaf>,
    /// The keys of the inner joins.
    equalities: Vec<[Placed; 2]>,
    /// Their other conditions. Each comes after those that guard it.
    conditions: Vec<Placed>,
    /// Whether build sides stay as written.
    is_fixed: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Leaf {
    pub rel: Rel,
    pub estimate: Estimate,
    /// The columns that come from this leaf, or from the join that attaches it.
    pub columns: IdSet,
    /// The join that attaches this leaf, unless that is a plain inner join.
    pub attachment: Option<Matching>,
    /// The leaves that must be joined before it is attached.
    needs: Set,
}

/// An expression, and the leaves that must be joined before it runs.
#[derive(Clone, Debug, PartialEq)]
struct Placed {
    expr: TypedExpr,
    needs: Set,
}

/// Plans and estimates a leaf.
type PlanLeaf<'a> = &'a mut dyn FnMut(&mut Rel) -> Result<Estimate>;

impl Region {
    /// Takes apart the join at the root of `rel` and, if it `reorders`, those next to it.
    pub(super) fn new(rel: Rel, reorders: bool, plan: PlanLeaf) -> Result<Self> {
        let mut region = Self { is_fixed: !reorders, ..Self::default() };
        let is_open = reorders && is_movable_join(&rel);
        match rel {
            Rel::Join { left, right, on } if !is_open => {
                let left = region.add_leaf(*left, plan)?;
                region.attach(*right, on, left, plan)?;
            }
            rel => _ = region.add(rel, &mut { MAX_JOINS }, plan)?,
        }
        Ok(region)
    }

    /// The cheapest tree of joins that was found.
    pub(super) fn solve(self) -> (Rel, Estimate) {
        let (mut region, mut rels) = (self, Vec::new());
        rels.extend(region.leaves.iter_mut().map(|leaf| leaf.rel.take()));
        let graph = graph::Graph::new(&region);
        let best = search::Search::run(&graph);
        (best.tree(graph.all(), &mut rels), best.estimate())
    }

    /// Every expression that joins leaves.
    pub(super) fn exprs(&self) -> impl Iterator<Item = &TypedExpr> {
        let attaching =
            self.leaves.iter().flat_map(|leaf| &leaf.attachment).flat_map(Matching::exprs);
        let inner = self.equalities.iter().flatten().chain(&self.conditions);
        inner.map(|placed| &placed.expr).chain(attaching)
    }

    fn add(&mut self, rel: Rel, room: &mut usize, plan: PlanLeaf) -> Result<Set> {
        let is_open = *room > 0
            && match &rel {
                Rel::Filter { input, .. } => !rel.is_volatile() && is_movable_join(input),
                rel => is_movable_join(rel),
            };
        match rel {
            Rel::Filter { input, terms } if is_open => {
                let all = self.add(*input, room, plan)?;
                self.add_conditions(terms, all);
                Ok(all)
            }
            Rel::Join { left, right, on } if is_open => {
                *room -= 1;
                let left = self.add(*left, room, plan)?;
                if on.kind != JoinKind::Inner || on.nulls_equal {
                    return Ok(left | self.attach(*right, on, left, plan)?);
                }
                let right = self.add(*right, room, plan)?;
                for (a, b) in on.keys {
                    self.equalities.push([self.place(a, left), self.place(b, right)]);
                }
                self.add_conditions(on.residual, left | right);
                Ok(left | right)
            }
            rel => self.add_leaf(rel, plan),
        }
    }

    fn add_leaf(&mut self, mut rel: Rel, plan: PlanLeaf) -> Result<Set> {
        let (columns, estimate) = (rel.columns(), plan(&mut rel)?);
        self.leaves.push(Leaf { rel, estimate, columns, attachment: None, needs: 0 });
        Ok(1 << (self.leaves.len() - 1))
    }

    fn attach(&mut self, rel: Rel, on: Matching, left: Set, plan: PlanLeaf) -> Result<Set> {
        let read = on.exprs().fold(0, |read, expr| read | self.leaves_of(expr)) & left;
        let is_pinned = read == 0 || on.exprs().any(TypedExpr::can_fail);
        let set = self.add_leaf(rel, plan)?;
        let leaf = &mut self.leaves[index(set)];
        leaf.columns.extend(on.mark);
        (leaf.attachment, leaf.needs) = (Some(on), if is_pinned { left } else { read });
        Ok(set)
    }

    /// Adds terms that were written over the join of `all`. One that can fail waits for all that.
    fn add_conditions(&mut self, terms: Vec<TypedExpr>, all: Set) {
        for expr in terms {
            let read = self.leaves_of(&expr);
            let needs = if expr.can_fail() || read.count_ones() < 2 { all } else { read };
            self.conditions.push(Placed { expr, needs });
        }
    }

    /// Places a key that was written over the join of `side`.
    fn place(&self, expr: TypedExpr, side: Set) -> Placed {
        let read = self.leaves_of(&expr);
        Placed { expr, needs: if read == 0 { side } else { read } }
    }

    fn leaves_of(&self, expr: &TypedExpr) -> Set {
        let ids = expr.columns();
        let is_read = |leaf: &Leaf| ids.iter().any(|id| leaf.columns.contains(id));
        self.leaves.iter().enumerate().map(|(at, leaf)| Set::from(is_read(leaf)) << at).sum()
    }
}

fn is_movable_join(rel: &Rel) -> bool {
    matches!(rel, Rel::Join { on, .. } if on.kind != JoinKind::Full) && !rel.is_volatile()
}

/// The number of a set's first leaf.
fn index(set: Set) -> usize {
    set.trailing_zeros() as usize
}

fn covers(set: Set, part: Set) -> bool {
    part & !set == 0
}
