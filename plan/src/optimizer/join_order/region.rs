//! Adjacent joins, taken apart into the leaves that they join and the conditions between those.

use photic_expr::TypedExpr;

use crate::optimizer::cost_model::Estimate;
use crate::optimizer::tree::{IdSet, JoinSpec, Rel};
use crate::{JoinKind, Result, Side};

/// Some of a region's leaves, one bit each.
pub(super) type LeafSet = u64;

/// The most joins in a region. Any further down form regions of their own.
const MAX_JOINS: usize = LeafSet::BITS as usize - 1;

#[derive(Clone, Debug, Default)]
pub(in crate::optimizer) struct Region {
    pub leaves: Vec<Leaf>,
    /// The keys of the inner joins.
    pub(super) equalities: Vec<[Placed; 2]>,
    /// Their other conditions. Each comes after those that guard it.
    pub(super) conditions: Vec<Placed>,
    pub(super) hints: Vec<BuildHint>,
    /// Whether build sides stay as written.
    pub(super) is_fixed: bool,
}

#[derive(Clone, Debug)]
pub(in crate::optimizer) struct Leaf {
    pub rel: Rel,
    pub estimate: Estimate,
    /// The columns that come from this leaf, or from the join that attaches it.
    pub columns: IdSet,
    /// The join that attaches this leaf, unless that is a plain inner join.
    pub attachment: Option<JoinSpec>,
    /// The leaves that must be joined before it is attached.
    pub(super) needs: LeafSet,
}

/// An expression, and the leaves that must be joined before it runs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Placed {
    pub expr: TypedExpr,
    pub needs: LeafSet,
}

/// The leaves on each side of a join with a build-side hint. They may be joined in another order,
/// and the hint then holds wherever some of one side meet some of the other.
#[derive(Clone, Copy, Debug)]
pub(super) struct BuildHint {
    build: LeafSet,
    probe: LeafSet,
}

impl BuildHint {
    fn of(on: &JoinSpec, left: LeafSet, right: LeafSet) -> Option<Self> {
        let (build, probe) = if on.build == Side::Left { (left, right) } else { (right, left) };
        on.has_build_hint.then_some(Self { build, probe })
    }

    pub(super) fn asks_for(self, build: LeafSet, probe: LeafSet) -> bool {
        build & self.build != 0 && build & self.probe == 0 && probe & self.probe != 0
    }
}

/// Plans and estimates a leaf.
type PlanLeaf<'a> = &'a mut dyn FnMut(&mut Rel) -> Result<Estimate>;

impl Region {
    /// Takes apart the join at the root of `rel` and, if it `reorders`, those next to it.
    pub(in crate::optimizer) fn new(rel: Rel, reorders: bool, plan: PlanLeaf) -> Result<Self> {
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

    /// Every expression that joins leaves.
    pub(in crate::optimizer) fn exprs(&self) -> impl Iterator<Item = &TypedExpr> {
        let attaching =
            self.leaves.iter().flat_map(|leaf| &leaf.attachment).flat_map(JoinSpec::exprs);
        let inner = self.equalities.iter().flatten().chain(&self.conditions);
        inner.map(|placed| &placed.expr).chain(attaching)
    }

    /// The same joins, once `join` has made one leaf of the inner ones, unless they cannot go first.
    pub(in crate::optimizer) fn nested(
        &self,
        is_inner: impl Fn(&Leaf) -> bool,
        join: impl FnOnce(Self) -> (Rel, Estimate),
    ) -> Option<Self> {
        let (inside, outside): (Vec<_>, Vec<_>) =
            (0..self.leaves.len()).partition(|&at| is_inner(&self.leaves[at]));
        let inner: LeafSet = inside.iter().map(|at| 1 << at).sum();
        let is_settled = |leaf: &Leaf| {
            if is_inner(leaf) { covers(inner, leaf.needs) } else { leaf.attachment.is_none() }
        };
        if inside.len() < 2
            || outside.is_empty()
            || self.is_fixed
            || !self.hints.is_empty()
            || !self.leaves.iter().all(is_settled)
        {
            return None;
        }
        let (rel, estimate) = join(self.part(&inside, 0, |needs| covers(inner, needs)));
        let mut outer = self.part(&outside, inner, |needs| !covers(inner, needs));
        outer.leaves.push(Leaf {
            columns: rel.columns(),
            rel,
            estimate,
            attachment: None,
            needs: 0,
        });
        Some(outer)
    }

    /// The leaves at `kept`, and the terms that are `its`. The `merged` leaves count as one more.
    fn part(&self, kept: &[usize], merged: LeafSet, its: impl Fn(LeafSet) -> bool) -> Self {
        let moved = |set: LeafSet| {
            let own: LeafSet = kept.iter().enumerate().map(|(to, at)| (set >> at & 1) << to).sum();
            own | LeafSet::from(set & merged != 0) << kept.len()
        };
        let placed = |it: &Placed| Placed { expr: it.expr.clone(), needs: moved(it.needs) };
        let leaves = kept.iter().map(|&at| &self.leaves[at]);
        let equalities = self.equalities.iter().filter(|[a, b]| its(a.needs | b.needs));
        Self {
            leaves: leaves.map(|leaf| Leaf { needs: moved(leaf.needs), ..leaf.clone() }).collect(),
            equalities: equalities.map(|sides| sides.each_ref().map(placed)).collect(),
            conditions: self.conditions.iter().filter(|it| its(it.needs)).map(placed).collect(),
            ..Self::default()
        }
    }

    fn add(&mut self, rel: Rel, room: &mut usize, plan: PlanLeaf) -> Result<LeafSet> {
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
                self.hints.extend(BuildHint::of(&on, left, right));
                for (a, b) in on.keys {
                    self.equalities.push([self.place(a, left), self.place(b, right)]);
                }
                self.add_conditions(on.residual, left | right);
                Ok(left | right)
            }
            rel => self.add_leaf(rel, plan),
        }
    }

    fn add_leaf(&mut self, mut rel: Rel, plan: PlanLeaf) -> Result<LeafSet> {
        let (columns, estimate) = (rel.columns(), plan(&mut rel)?);
        self.leaves.push(Leaf { rel, estimate, columns, attachment: None, needs: 0 });
        Ok(1 << (self.leaves.len() - 1))
    }

    fn attach(&mut self, rel: Rel, on: JoinSpec, left: LeafSet, plan: PlanLeaf) -> Result<LeafSet> {
        let read = on.exprs().fold(0, |read, expr| read | self.leaves_of(expr)) & left;
        let is_pinned = read == 0 || on.exprs().any(TypedExpr::can_fail);
        let set = self.add_leaf(rel, plan)?;
        self.hints.extend(BuildHint::of(&on, left, set));
        let leaf = &mut self.leaves[index(set)];
        leaf.columns.extend(on.mark);
        (leaf.attachment, leaf.needs) = (Some(on), if is_pinned { left } else { read });
        Ok(set)
    }

    /// Adds terms that were written over the join of `all`. One that can fail waits for all that.
    fn add_conditions(&mut self, terms: Vec<TypedExpr>, all: LeafSet) {
        for expr in terms {
            let read = self.leaves_of(&expr);
            let needs = if expr.can_fail() || read.count_ones() < 2 { all } else { read };
            self.conditions.push(Placed { expr, needs });
        }
    }

    /// Places a key that was written over the join of `side`.
    pub(super) fn place(&self, expr: TypedExpr, side: LeafSet) -> Placed {
        let read = self.leaves_of(&expr);
        Placed { expr, needs: if read == 0 { side } else { read } }
    }

    fn leaves_of(&self, expr: &TypedExpr) -> LeafSet {
        let ids = expr.columns();
        let is_read = |leaf: &Leaf| ids.iter().any(|id| leaf.columns.contains(id));
        self.leaves.iter().enumerate().map(|(at, leaf)| LeafSet::from(is_read(leaf)) << at).sum()
    }
}

fn is_movable_join(rel: &Rel) -> bool {
    matches!(rel, Rel::Join { on, .. } if on.kind != JoinKind::Full) && !rel.is_volatile()
}

/// The number of a set's first leaf.
pub(super) fn index(set: LeafSet) -> usize {
    set.trailing_zeros() as usize
}

pub(super) fn covers(set: LeafSet, part: LeafSet) -> bool {
    part & !set == 0
}
