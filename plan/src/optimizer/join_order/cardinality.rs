//! Cardinality estimation: the rows of any set of a region's leaves, in any order of joins.
//!
//! Keys that equalities chain together form an equivalence class. Any two of its members can be
//! joined, though no join between them was written, and each member after the first divides the
//! rows by its number of distinct values.

use photic_expr::TypedExpr;

use super::region::{Leaf, LeafSet, Placed, Region, covers, index};
use crate::JoinKind;
use crate::optimizer::cost_model::{ColumnEstimate, Estimate, Origin};
use crate::optimizer::tree::JoinSpec;

/// The least share of rows taken to pass an anti join, since no one asks for what cannot be.
const UNMATCHED: f64 = 0.2;
/// The share of a key's range below which another key's range is taken to be all that is in use.
const MOSTLY_UNUSED: f64 = 0.25;

/// The most rows that are ever expected. Costs stay finite beyond any real plan's.
const MAX_ROWS: f64 = 1e60;

pub(super) struct JoinGraph<'a> {
    pub region: &'a Region,
    pub classes: Vec<EquivalenceClass>,
    /// For each leaf that is attached, what that does.
    pub attachments: Vec<Option<Attachment>>,
    /// The columns of all the leaves.
    pub joined: Estimate,
    /// The share of rows that pass each of the region's conditions.
    selectivities: Vec<f64>,
    composite_keys: Vec<CompositeKey>,
}

pub(super) struct EquivalenceClass {
    pub members: Vec<Member>,
    /// How many different values the members draw on.
    pub domain: f64,
    /// The leaves whose scans a runtime filter on this class reaches.
    pub reach: LeafSet,
}

pub(super) struct Member {
    pub key: TypedExpr,
    pub needs: LeafSet,
    pub values: ColumnEstimate,
}

pub(super) struct Attachment {
    /// The result's rows for each left row.
    pub growth: f64,
    /// The pairs with equal keys for each left row.
    pub pairs: f64,
    /// The class of each left key, and the share of its values that the leaf holds.
    pub keys: Vec<(usize, f64)>,
}

/// Two leaves that are joined on several columns, which together refer to a row of the smaller.
struct CompositeKey {
    leaves: LeafSet,
    /// How many times more rows match than would if the columns were independent.
    boost: f64,
}

impl<'a> JoinGraph<'a> {
    pub(super) fn new(region: &'a Region) -> Self {
        let mut joined = Estimate::default();
        for Leaf { estimate, .. } in &region.leaves {
            joined.rows = joined.rows.max(estimate.rows);
            joined.columns.extend(&estimate.columns);
        }
        let selectivity = |term: &Placed| joined.selectivity(std::slice::from_ref(&term.expr));
        let selectivities = region.conditions.iter().map(selectivity).collect();
        let (classes, attachments, composite_keys) = Default::default();
        let mut graph =
            Self { region, classes, attachments, joined, selectivities, composite_keys };
        region.equalities.iter().for_each(|equality| graph.add_equality(equality));
        graph.classes.iter_mut().for_each(EquivalenceClass::settle);
        graph.composite_keys = graph.find_composite_keys();
        for (at, leaf) in region.leaves.iter().enumerate() {
            let attachment = leaf.attachment.as_ref().map(|on| graph.attachment(at, on));
            graph.attachments.push(attachment);
        }
        graph
    }

    pub(super) fn all(&self) -> LeafSet {
        LeafSet::MAX >> (LeafSet::BITS as usize - self.region.leaves.len())
    }

    /// The leaf that `set` consists of, if that is an attached one.
    pub(super) fn attached(&self, set: LeafSet) -> Option<(&JoinSpec, &Attachment)> {
        let at = Some(index(set)).filter(|_| set.is_power_of_two())?;
        self.region.leaves[at].attachment.as_ref().zip(self.attachments[at].as_ref())
    }

    /// The rows of the join of two or more leaves.
    pub(super) fn rows(&self, set: LeafSet) -> f64 {
        // Logarithms, since the product of many tables' rows would overflow before it is divided.
        let mut log = 0.0;
        for (at, leaf) in self.region.leaves.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1)
        {
            log += self.attachments[at].as_ref().map_or(leaf.estimate.rows, |a| a.growth).ln();
            let keys = self.composite_keys.iter();
            let own = keys.filter(|key| covers(set, key.leaves) && key.leaves >> at == 1);
            log += own.map(|key| key.boost).fold(1.0, f64::max).ln();
        }
        for class in &self.classes {
            let domains = || class.within(set).map(|member| member.values.domain.ln());
            log -= domains().sum::<f64>() - domains().reduce(f64::min).unwrap_or(0.0);
        }
        let conditions = self.region.conditions.iter().zip(&self.selectivities);
        let applied = conditions.filter(|(condition, _)| covers(set, condition.needs));
        log += applied.map(|(_, share)| share.ln()).sum::<f64>();
        log.exp().clamp(1.0, MAX_ROWS)
    }

    fn member(&self, Placed { expr, needs }: &Placed) -> Member {
        let leaf = &self.region.leaves[index(*needs)];
        let input = if needs.is_power_of_two() { &leaf.estimate } else { &self.joined };
        Member { key: expr.clone(), needs: *needs, values: input.values(expr) }
    }

    /// Classes merge only while each member has a leaf to itself that can join any other, since
    /// then one key for each join enforces all of a class's equalities.
    fn add_equality(&mut self, sides: &[Placed; 2]) {
        let is_simple = |member: &Member| {
            let leaf = &self.region.leaves[index(member.needs)];
            member.needs.is_power_of_two() && leaf.attachment.is_none()
        };
        let mut members = Vec::from(sides.each_ref().map(|side| self.member(side)));
        if members.iter().all(is_simple) {
            while let Some(at) = self.classes.iter().position(|class| {
                let pairs =
                    || class.members.iter().flat_map(|a| members.iter().map(move |b| (a, b)));
                let mut on_one_leaf = pairs().filter(|(a, b)| a.needs == b.needs).peekable();
                let overlaps =
                    on_one_leaf.peek().is_some() && on_one_leaf.all(|(a, b)| a.key == b.key);
                overlaps && class.members.iter().all(is_simple)
            }) {
                let mut merged = self.classes.remove(at).members;
                members.retain(|member| merged.iter().all(|known| known.needs != member.needs));
                merged.append(&mut members);
                members = merged;
            }
        }
        self.classes.push(EquivalenceClass { members, domain: 1.0, reach: 0 });
    }

    fn find_composite_keys(&self) -> Vec<CompositeKey> {
        let leaves = self.region.leaves.len();
        let pairs = (0..leaves).flat_map(|a| (0..a).map(move |b| 1 << a | 1 << b));
        let keys = pairs.filter_map(|leaves: LeafSet| {
            let (mut independent, mut widest, mut smaller_table) = (1.0, 1.0f64, f64::MAX);
            for class in self.classes.iter().filter(|class| class.within(leaves).count() == 2) {
                let values = || class.within(leaves).map(|member| member.values);
                let domain = values().map(|values| values.domain).fold(1.0, f64::max);
                (independent, widest) = (independent * domain, widest.max(domain));
                smaller_table = values().map(|v| v.table_rows).fold(smaller_table, f64::min);
            }
            let boost = f64::min(independent, MAX_ROWS) / smaller_table.max(widest);
            (boost > 1.0).then_some(CompositeKey { leaves, boost })
        });
        keys.collect()
    }

    fn attachment(&mut self, at: usize, on: &JoinSpec) -> Attachment {
        let leaf = &self.region.leaves[at];
        let (mut keys, mut independent, mut widest) = (Vec::new(), 1.0, 1.0f64);
        for (left, right) in &on.keys {
            let left = self.member(&self.region.place(left.clone(), leaf.needs));
            let (own, other) = (leaf.estimate.values(right), left.values);
            let domain = (own.domain.max(other.domain) * own.share.max(other.share)).max(1.0);
            (independent, widest) = (independent * domain, widest.max(domain).max(own.table_rows));
            let class = self.class_of(left, domain);
            if own.origin == Origin::Scan
                && !matches!(on.kind, JoinKind::Full | JoinKind::NullAwareAnti)
            {
                self.classes[class].reach |= 1 << at;
            }
            keys.push((class, (own.distinct / domain).min(1.0)));
        }
        let pairs = leaf.estimate.rows / f64::min(independent, widest);
        let passing = self.joined.selectivity(&on.residual);
        let matched = keys.iter().map(|(_, share)| *share).fold(pairs * passing, f64::min).min(1.0);
        let growth = match on.kind {
            JoinKind::Inner => pairs * passing,
            JoinKind::Semi => matched,
            JoinKind::Anti | JoinKind::NullAwareAnti => (1.0 - matched).max(UNMATCHED),
            JoinKind::Mark => 1.0,
            JoinKind::Left | JoinKind::Right => (pairs * passing).max(1.0),
            JoinKind::Full => {
                let each = leaf.estimate.rows / self.region.leaves[index(leaf.needs)].estimate.rows;
                (pairs * passing).max(1.0).max(each)
            }
        };
        Attachment { growth, pairs, keys }
    }

    /// The class of an attachment's left key, which may be one of its own.
    fn class_of(&mut self, member: Member, domain: f64) -> usize {
        let has_key =
            |class: &EquivalenceClass| class.members.iter().any(|known| known.key == member.key);
        self.classes.iter().position(has_key).unwrap_or_else(|| {
            let mut class = EquivalenceClass { members: vec![member], domain: 1.0, reach: 0 };
            class.settle();
            self.classes.push(EquivalenceClass { domain, ..class });
            self.classes.len() - 1
        })
    }
}

impl EquivalenceClass {
    /// The members that the join of `set` has.
    pub(super) fn within(&self, set: LeafSet) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| covers(set, member.needs))
    }

    /// Sums up the members. A condition that all of them have passed narrows the domain itself.
    fn settle(&mut self) {
        let share = self.members.iter().map(|member| member.values.share).fold(0.0, f64::max);
        let span = |values: &ColumnEstimate| values.range.map(|(min, max)| max - min + 1.0);
        let narrowest = self.members.iter().filter_map(|it| span(&it.values)).reduce(f64::min);
        for Member { needs, values, .. } in &mut self.members {
            // A calendar has centuries of days, but a query picks among those that have sales.
            if let Some(in_use) = narrowest.zip(span(values)).map(|(used, own)| used / own)
                && in_use < MOSTLY_UNUSED
            {
                values.domain =
                    (values.domain * in_use).max(values.distinct / values.share).min(values.domain);
            }
            values.domain = (values.domain * share).max(1.0);
            self.domain = self.domain.max(values.domain);
            if values.origin == Origin::Scan {
                self.reach |= *needs;
            }
        }
    }
}
