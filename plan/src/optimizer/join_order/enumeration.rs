//! Join enumeration: dynamic programming over all connected sets of leaves where they are few, and
//! otherwise greedy operator ordering, which always makes the join with the fewest rows.
//!
//! A tree is costed as it would run. Each build side hands a filter on its keys down the probe
//! side, where it shrinks every scan of those keys and all the work above. So the cost of a subtree
//! depends on the joins above it, and each candidate is costed from its root.

use hashbrown::HashMap;

use super::cardinality::{EquivalenceClass, JoinGraph};
use super::region::{LeafSet, Region, covers, index};
use crate::optimizer::conditions::terms_of;
use crate::optimizer::cost_model::{Estimate, probing, storing};
use crate::optimizer::tree::{JoinSpec, Rel, Terms};
use crate::{JoinKind, Side};

/// The most leaves for which every set is tried. There are 3^n ways to split them all.
const MAX_EXHAUSTIVE_LEAVES: usize = 12;
/// The most joins that are costed in trying every set: enough for a star of ten tables.
const MAX_CANDIDATES: usize = 5000;

/// The cheapest tree of the region's joins that was found.
pub(in crate::optimizer) fn order_joins(mut region: Region) -> (Rel, Estimate) {
    let mut rels: Vec<_> = region.leaves.iter_mut().map(|leaf| leaf.rel.take()).collect();
    let graph = JoinGraph::new(&region);
    let best = Enumerator::run(&graph);
    (best.tree(graph.all(), &mut rels), best.estimate())
}

struct Enumerator<'a> {
    graph: &'a JoinGraph<'a>,
    best: HashMap<LeafSet, Tree>,
    candidates: usize,
}

/// The best way found to join a set of leaves.
#[derive(Clone, Copy)]
struct Tree {
    rows: f64,
    width: f64,
    /// Its cost with no filter from above.
    cost: f64,
    /// None for a single leaf.
    root: Option<Split>,
}

#[derive(Clone, Copy)]
struct Split {
    left: LeafSet,
    right: LeafSet,
    build: Side,
}

/// A runtime filter: a class, and the share of its values that pass.
type Filter = (usize, f64);

impl<'a> Enumerator<'a> {
    fn run(graph: &'a JoinGraph<'a>) -> Self {
        let leaves = graph.region.leaves.iter().enumerate().map(|(at, leaf)| {
            let Estimate { rows, width, cost, .. } = leaf.estimate;
            (1 << at, Tree { rows, width, cost, root: None })
        });
        let mut search = Self { graph, best: leaves.collect(), candidates: 0 };
        if graph.region.leaves.len() <= MAX_EXHAUSTIVE_LEAVES {
            search.try_every_set();
        }
        if !search.best.contains_key(&graph.all()) {
            search.join_greedily();
        }
        search
    }

    fn try_every_set(&mut self) {
        for set in 1..=self.graph.all() {
            // Each subset without the first leaf, so that a split is met once.
            let others = set & (set - 1);
            let mut part = others;
            while part != 0 {
                if self.best.contains_key(&part)
                    && self.best.contains_key(&(set ^ part))
                    && let Some((left, right)) = self.sides(set ^ part, part)
                    && self.are_linked(left, right)
                {
                    self.try_join(left, right);
                }
                part = (part - 1) & others;
            }
            if self.candidates > MAX_CANDIDATES {
                return;
            }
        }
    }

    /// Also joins the parts of a region that no condition links, each by the best tree known.
    fn join_greedily(&mut self) {
        let mut parts: Vec<LeafSet> =
            (0..self.graph.region.leaves.len()).map(|at| 1 << at).collect();
        let mut rows = HashMap::new();
        while parts.len() > 1 {
            let pairs = (0..parts.len()).flat_map(|a| (0..a).map(move |b| (b, a)));
            let joins = pairs.filter_map(|(a, b)| self.sides(parts[a], parts[b])).map(|(a, b)| {
                let rows = *rows.entry(a | b).or_insert_with(|| self.graph.rows(a | b));
                (!self.are_linked(a, b), rows, a, b)
            });
            let smallest = joins.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let (.., left, right) = smallest.expect("the written order is always possible");
            self.try_join(left, right);
            parts.retain(|&part| part != left && part != right);
            parts.push(left | right);
        }
    }

    /// The left and right inputs of a join of two sets, unless they cannot be joined.
    fn sides(&self, a: LeafSet, b: LeafSet) -> Option<(LeafSet, LeafSet)> {
        let is_ready = |left, right| covers(left, self.graph.region.leaves[index(right)].needs);
        match (self.graph.attached(a), self.graph.attached(b)) {
            (None, None) => Some((a, b)),
            (None, Some(_)) => is_ready(a, b).then_some((a, b)),
            (Some(_), None) => is_ready(b, a).then_some((b, a)),
            (Some(_), Some(_)) => None,
        }
    }

    fn are_linked(&self, left: LeafSet, right: LeafSet) -> bool {
        self.graph.attached(right).is_some()
            || self.graph.classes.iter().any(|class| links(class, left, right))
            || self.graph.region.conditions.iter().any(|term| spans(term.needs, left, right))
    }

    fn try_join(&mut self, left: LeafSet, right: LeafSet) {
        let set = left | right;
        let rows = self.best.get(&set).map_or_else(|| self.graph.rows(set), |tree| tree.rows);
        let attached = self.graph.attached(right).map(|(on, _)| on);
        let keeps_right = attached.is_none_or(|on| on.kind.returns_pairs());
        let width =
            self.best[&left].width + if keeps_right { self.best[&right].width } else { 0.0 };
        let required = match attached {
            Some(on) if self.graph.region.is_fixed => Some(on.build),
            // Without keys, a probe row can stop at its first match, and a build row cannot.
            Some(on) if on.keys.is_empty() && !on.kind.returns_pairs() => {
                self.hinted_side(left, right).or(Some(Side::Right))
            }
            _ => self.hinted_side(left, right),
        };
        for build in [Side::Right, Side::Left] {
            if required.is_some_and(|side| side != build) {
                continue;
            }
            let split = Split { left, right, build };
            let cost = self.join_cost(split, rows, &mut Vec::new());
            if self.best.get(&set).is_none_or(|best| cost < best.cost) {
                self.best.insert(set, Tree { rows, width, cost, root: Some(split) });
            }
            self.candidates += 1;
        }
    }

    /// The side that hints say to build, unless they are silent or disagree.
    fn hinted_side(&self, left: LeafSet, right: LeafSet) -> Option<Side> {
        let is_asked =
            |build, probe| self.graph.region.hints.iter().any(|it| it.asks_for(build, probe));
        match (is_asked(left, right), is_asked(right, left)) {
            (true, false) => Some(Side::Left),
            (false, true) => Some(Side::Right),
            _ => None,
        }
    }

    /// The share of a set's rows that pass the filters which reach it.
    fn passing<'f>(&self, set: LeafSet, filters: impl IntoIterator<Item = &'f Filter>) -> f64 {
        let reaching =
            filters.into_iter().filter(|(at, _)| self.graph.classes[*at].reach & set != 0);
        reaching.map(|(_, share)| share).product()
    }

    fn cost(&self, set: LeafSet, filters: &mut Vec<Filter>) -> f64 {
        let (tree, passing) = (&self.best[&set], self.passing(set, &*filters));
        match tree.root {
            _ if passing == 1.0 => tree.cost,
            None => self.graph.region.leaves[index(set)].estimate.cost_keeping(passing),
            Some(split) => self.join_cost(split, tree.rows, filters),
        }
    }

    fn join_cost(&self, split: Split, rows: f64, filters: &mut Vec<Filter>) -> f64 {
        let Split { left, right, build } = split;
        let (build, probe) = if build == Side::Left { (left, right) } else { (right, left) };
        let rows_of = |set, filters: &[Filter]| self.best[&set].rows * self.passing(set, filters);
        let build_rows = rows_of(build, filters);
        let pairs = match self.graph.attached(right) {
            // Without a residual, a row's first match settles a semi, anti or mark join.
            Some((on, _)) if on.residual.is_empty() && !on.kind.returns_pairs() => 0.0,
            Some((_, attachment)) => rows_of(left, filters) * attachment.pairs,
            None if self.graph.classes.iter().any(|class| links(class, left, right)) => {
                rows * self.passing(left | right, &*filters)
            }
            None => build_rows * rows_of(probe, filters),
        };
        let building = self.cost(build, filters) + storing(build_rows, self.best[&build].width);

        let inherited = filters.len();
        self.add_filters(split, filters);
        let probing =
            self.cost(probe, filters) + probing(rows_of(probe, filters), build_rows, pairs);
        filters.truncate(inherited);
        building + probing
    }

    /// Adds the filters that a join's build side hands to its probe side.
    fn add_filters(&self, Split { left, right, build }: Split, filters: &mut Vec<Filter>) {
        let inherited = filters.len();
        let mut add = |at: usize, set: LeafSet, held: f64| {
            // A filter from above on the same class thins both sides alike.
            let others = filters[..inherited].iter().filter(|(other, _)| *other != at);
            let rows = self.best[&set].rows * self.passing(set, others);
            filters.push((at, held.min(rows / self.graph.classes[at].domain)));
        };
        let held = |at: usize, set: LeafSet| -> f64 {
            let class = &self.graph.classes[at];
            class
                .within(set)
                .map(|member| (member.values.distinct / class.domain).min(1.0))
                .product()
        };
        match self.graph.attached(right) {
            None => {
                let set = if build == Side::Left { left } else { right };
                let classes = self.graph.classes.iter().enumerate();
                for (at, _) in classes.filter(|(_, class)| links(class, left, right)) {
                    add(at, set, held(at, set));
                }
            }
            Some((_, attachment)) if build == Side::Left => {
                attachment.keys.iter().for_each(|&(at, _)| add(at, left, held(at, left)));
            }
            Some((on, attachment)) if matches!(on.kind, JoinKind::Inner | JoinKind::Semi) => {
                attachment.keys.iter().for_each(|&(at, share)| add(at, right, share));
            }
            Some(_) => {}
        }
    }

    /// The best tree for `set`, made of the leaves in `rels`.
    fn tree(&self, set: LeafSet, rels: &mut [Rel]) -> Rel {
        let Some(Split { left, right, build }) = self.best[&set].root else {
            return rels[index(set)].take();
        };
        let (mut keys, mut terms) = (Vec::new(), Terms::new());
        for class in &self.graph.classes {
            match (class.within(left).next(), class.within(right).next(), &class.members[..]) {
                (Some(a), Some(b), _) => keys.push((a.key.clone(), b.key.clone())),
                (.., [a, b]) if spans(a.needs | b.needs, left, right) => {
                    terms.push(a.key.equals(&b.key));
                }
                _ => {}
            }
        }
        let due = self.graph.region.conditions.iter().filter(|term| spans(term.needs, left, right));
        terms.extend(due.map(|term| term.expr.clone()));

        let has_build_hint = self.hinted_side(left, right).is_some();
        let attached = self.graph.attached(right).map(|(on, _)| JoinSpec { build, ..on.clone() });
        let (left, right) = (self.tree(left, rels), self.tree(right, rels));
        if let Some(on) = attached {
            let equalities = keys.iter().map(|(a, b)| a.equals(b));
            return left.join(right, on).filter(terms_of(equalities.chain(terms)));
        }
        let (kind, residual) = (JoinKind::Inner, terms_of(terms));
        let on = JoinSpec {
            kind,
            keys,
            nulls_equal: false,
            residual,
            build,
            has_build_hint,
            mark: None,
        };
        // An inner join always builds its right side, which makes plans easier to read.
        if build == Side::Left { right.join(left, on.swapped()) } else { left.join(right, on) }
    }

    /// What is expected of the join of all the leaves.
    fn estimate(&self) -> Estimate {
        let Tree { rows, width, cost, .. } = self.best[&self.graph.all()];
        let floor: f64 = self.graph.region.leaves.iter().map(|leaf| leaf.estimate.floor).sum();
        let mut columns = self.graph.joined.columns.clone();
        for class in &self.graph.classes {
            let members = class.members.iter();
            let fewest = members.clone().map(|m| m.values.distinct).fold(f64::MAX, f64::min);
            for id in members.filter_map(|member| member.key.as_column()) {
                columns.entry(id).and_modify(|values| values.distinct = fewest);
            }
        }
        Estimate { rows, cost, floor, width, columns }.with_rows(rows)
    }
}

/// Whether a class has a member on each side.
fn links(class: &EquivalenceClass, left: LeafSet, right: LeafSet) -> bool {
    class.within(left).next().is_some() && class.within(right).next().is_some()
}

/// Whether the join of two sets is the first to have all of `needs`.
fn spans(needs: LeafSet, left: LeafSet, right: LeafSet) -> bool {
    covers(left | right, needs) && !covers(left, needs) && !covers(right, needs)
}
