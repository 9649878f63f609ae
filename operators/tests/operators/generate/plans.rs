//! Plans, a step at a time.
//!
//! A step that others build on must have one right answer. So only a plan's last step may cut
//! among ties, collect a list, or round a float in an order of its own choosing.

use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use photic_expr::aggregates::built_in;
use photic_expr::{Dialect, Flavor, Op, TypedExpr};
use photic_plan::{Aggregate, AggregateCall, Join, JoinKind, Node, Plan, Side, SortColumn};
use photic_reference::{Row, Value};
use rand::prelude::*;

use super::{Generator, Relation, plain};

/// Candidates to try for a step before going without it.
const ATTEMPTS: usize = 12;

/// A kind of node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Filter,
    Project,
    Aggregate,
    Join,
    Sort,
    Limit,
    Union,
    Share,
    Window,
    Unnest,
    /// A join on inequalities alone.
    RangeJoin,
}

impl Generator {
    /// A plan of up to `depth` levels above its scans.
    pub(crate) fn relation(&mut self, depth: usize) -> Relation {
        if self.chance(0.15)
            && let Some(earlier) = self.earlier.choose(&mut self.rng)
        {
            return earlier.clone();
        }
        let relation = match depth.checked_sub(1) {
            None => self.table(),
            Some(below) => {
                let (input, step) = (self.relation(below), self.any_step());
                self.step(step, input, below, false)
            }
        };
        // A parameter's id may appear in a plan only once.
        if !has_parameter(&relation.plan) {
            self.earlier.push(relation.clone());
        }
        relation
    }

    pub(crate) fn any_step(&mut self) -> Step {
        use Step::*;
        let common = self.pick(&[Filter, Filter, Project, Aggregate, Join, Join, Join]);
        let rare = self.pick(&[Sort, Limit, Union, Share, Window, Window, Unnest, RangeJoin]);
        if self.chance(0.65) { common } else { rare }
    }

    /// `input` under one more node. Any second input has up to `depth` levels.
    pub(crate) fn step(
        &mut self,
        step: Step,
        input: Relation,
        depth: usize,
        is_last: bool,
    ) -> Relation {
        let depth = self.below(depth + 1);
        let other = matches!(step, Step::Join | Step::RangeJoin | Step::Union)
            .then(|| self.relation(depth));
        let other = other.as_ref().unwrap_or(&input);
        self.parameter = if self.chance(0.1) { self.subquery() } else { None };
        let mut best = None;
        for _ in 0..ATTEMPTS {
            let Some(candidate) = self.candidate(step, &input, other, is_last) else { continue };
            // Most plans would otherwise end up testing empty inputs.
            let is_good = !candidate.rows.is_empty() || input.rows.is_empty() || self.chance(0.2);
            best = Some(candidate);
            if is_good {
                break;
            }
        }
        self.parameter = None;
        best.unwrap_or(input)
    }

    fn candidate(
        &mut self,
        step: Step,
        input: &Relation,
        other: &Relation,
        is_last: bool,
    ) -> Option<Relation> {
        let (plan, depth) = (input.plan.clone(), self.pick(&[1, 1, 2, 2, 3]));
        let (node, is_ordered) = match step {
            Step::Filter => {
                let predicate = self.condition(&plan, depth)?;
                (Node::Filter { input: plan, predicate }, input.is_ordered)
            }
            Step::Project => {
                let mut exprs: Vec<_> =
                    self.some_columns(plan.width()).into_iter().map(|c| plan.column(c)).collect();
                exprs.extend((0..3).filter_map(|_| self.expr(&plan, depth)));
                (Node::Project { input: plan, exprs }, input.is_ordered)
            }
            Step::Aggregate => (Node::Aggregate(self.aggregate(&plan, is_last)?), false),
            Step::Join => (Node::Join(self.join(input, other)?), false),
            // The row executor takes quadratic time for these.
            Step::Window if input.rows.len() > 700 => return None,
            Step::RangeJoin if input.rows.len() * other.rows.len() > 30_000 => return None,
            Step::Window => (self.window(&plan, is_last)?, false),
            Step::Unnest => (self.unnest(&plan)?, input.is_ordered),
            Step::RangeJoin => (Node::Join(self.range_join(&plan, &other.plan)?), false),
            Step::Sort => self.sort(input, is_last)?,
            Step::Limit if input.is_ordered || is_last => {
                let skip = if self.chance(0.5) { self.row_count(input) / 2 } else { 0 };
                let fetch = self.chance(0.85).then(|| self.row_count(input));
                (Node::Limit { input: plan, skip, fetch }, input.is_ordered)
            }
            Step::Limit => return None,
            Step::Union => (self.union(&plan, &other.plan)?, false),
            Step::Share if has_parameter(&plan) => return None,
            Step::Share => (Node::Shared { id: self.new_id(), input: plan }, false),
        };
        let (plan, rows) = self.evaluate(node)?;
        Some(Relation { plan, rows, is_ordered })
    }

    /// A node as a plan, and its rows. None if it is refused or it fails.
    fn evaluate(&self, node: Node) -> Option<(Plan, Vec<Row>)> {
        let is_cut = matches!(node, Node::Sort { .. } | Node::Limit { .. } | Node::Shared { .. });
        let mut plan = Plan::new(node).ok()?;
        if let Some((id, value)) = self.parameter.clone().filter(|_| !is_cut) {
            plan = Plan::new(Node::WithParameter { id, value, input: plan }).unwrap();
        }
        let rows = photic_reference::run(&plan).ok()?;
        Some((plan, rows))
    }

    fn values(&self, input: &Plan, exprs: Vec<TypedExpr>) -> Option<Vec<Row>> {
        Some(self.evaluate(Node::Project { input: input.clone(), exprs })?.1)
    }

    fn subquery(&mut self) -> Option<(usize, Plan)> {
        let input = self.relation(0).plan;
        let input = if has_parameter(&input) { return None } else { input };
        let column = self.flat_column(&input)?;
        let node = if self.chance(0.5) {
            let function = Dialect::default().aggregate(self.pick(&["min", "max"])).ok()?.clone();
            let call = AggregateCall::new(&function, vec![column], false, None).ok()?;
            Node::Aggregate(Aggregate { input, keys: Vec::new(), calls: vec![call] })
        } else {
            let input = Plan::new(Node::Project { input, exprs: vec![column] }).ok()?;
            let keys = vec![SortColumn { column: 0, descending: true, nulls_first: false }];
            Node::Sort { input, keys, limit: Some(1) }
        };
        Some((self.new_id(), Plan::new(node).ok()?))
    }

    fn new_id(&mut self) -> usize {
        self.next_id += 1;
        self.next_id - 1
    }

    fn some_columns(&mut self, width: usize) -> Vec<usize> {
        let count = self.pick(&[1, 2, 3, 4, 6]).min(width);
        match self.chance(0.2) {
            true => (0..count).map(|_| self.below(width)).collect(),
            false => (0..width).sample(&mut self.rng, count),
        }
    }

    fn row_count(&mut self, input: &Relation) -> usize {
        let (rows, any) = (input.rows.len(), self.below(input.rows.len() + 1));
        self.pick(&[0, 1, 2, 10, 10, 100, any, any, any, rows, rows + 1])
    }

    /// Mostly a bare column, which is what operators have fast paths for.
    fn operand(&mut self, input: &Plan) -> Option<TypedExpr> {
        let depth = self.pick(&[0, 0, 0, 0, 1, 2]);
        self.expr(input, depth)
    }

    fn aggregate(&mut self, input: &Plan, is_last: bool) -> Option<Aggregate> {
        let key_count = self.pick(&[0, 1, 1, 1, 2, 2, 3, 5]);
        let keys: Vec<_> = (0..key_count).filter_map(|_| self.operand(input)).collect();
        let call_count = self.pick(&[0, 1, 2, 3, 6]);
        let calls: Vec<_> = (0..call_count).filter_map(|_| self.call(input, is_last)).collect();
        (keys.len() + calls.len() > 0).then(|| Aggregate { input: input.clone(), keys, calls })
    }

    pub(super) fn call(&mut self, input: &Plan, is_last: bool) -> Option<AggregateCall> {
        let flavor = if self.chance(0.6) { Flavor::DataFusion } else { self.pick(Flavor::ALL) };
        let name = self.pick(&["count", "count", "sum", "sum", "min", "max", "avg"]);
        let function = match is_last && self.chance(0.4) {
            true => self.pick(built_in(flavor)),
            false => Dialect::of(flavor).aggregate(name).unwrap().clone(),
        };
        let arguments = match function.name() {
            "count" if self.chance(0.4) => Vec::new(),
            "count" if self.chance(0.2) => vec![self.operand(input)?, self.operand(input)?],
            "count" | "array_agg" if self.chance(0.3) => {
                vec![input.column(self.below(input.width()))]
            }
            // The row executor lacks these. `spark_aggregates.rs` and SQL scripts test them.
            "skewness"
            | "kurtosis"
            | "bitmap_construct_agg"
            | "bitmap_or_agg"
            | "bitmap_and_agg" => return None,
            "mode" => vec![self.operand(input)?, TypedExpr::literal(true.into())],
            name if name.starts_with("percentile") => {
                vec![
                    self.operand(input)?,
                    TypedExpr::literal(self.pick(&[0.0, 0.25, 0.9, 1.0]).into()),
                ]
            }
            // Rows that tie on the key must have the same value.
            "min_by" | "max_by" => vec![self.operand(input)?; 2],
            "covar_samp" | "covar_pop" | "corr" | "regr_slope" | "regr_intercept" => {
                vec![self.operand(input)?, self.operand(input)?]
            }
            "bool_and" | "bool_or" => vec![self.condition(input, 1)?],
            _ => vec![self.operand(input)?],
        };
        let distinct = !arguments.is_empty() && self.chance(0.2);
        let filter = if self.chance(0.2) { self.condition(input, 1) } else { None };
        let call = AggregateCall::new(&function, arguments, distinct, filter).ok()?;
        // The row executor picks among intervals, but does not compute with them.
        let computes =
            ["sum", "avg", "median", "percentile"].iter().any(|it| call.name().contains(it));
        if computes && matches!(call.data_type(), DataType::Duration(_) | DataType::Interval(_)) {
            return None;
        }
        if *call.data_type() == DataType::Float64 && !function.properties().ignores_duplicates {
            let values = self.values(input, call.arguments.clone())?;
            return values
                .iter()
                .all(|row| {
                    row.iter().take(2).all(adds_exactly)
                        || function.name().starts_with("percentile") && adds_exactly(&row[0])
                })
                .then_some(call);
        }
        Some(call)
    }

    fn join(&mut self, left: &Relation, right: &Relation) -> Option<Join> {
        use JoinKind::*;
        let kinds =
            [Inner, Inner, Inner, Inner, Left, Right, Full, Semi, Anti, NullAwareAnti, Mark];
        let kind = self.pick(&kinds);
        let is_not_in = kind == NullAwareAnti;
        let key_count = if is_not_in { 1 } else { self.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 3]) };
        let keys = (0..key_count).map(|_| self.key_pair(&left.plan, &right.plan));
        let keys = keys.collect::<Option<_>>()?;
        let mut join = Join::new(left.plan.clone(), right.plan.clone(), kind, keys);
        join.build = self.pick(&[Side::Left, Side::Right]);
        join.has_build_hint = self.chance(0.2);
        join.nulls_equal = !is_not_in && self.chance(0.25);
        if self.equal_pairs(&join)? > 2000 + 2 * self.scale {
            return None;
        }
        if !is_not_in && self.chance(0.3) {
            join.residual = Some(self.residual(&join)?);
        }
        if join.output.len() > 8 || self.chance(0.5) {
            join.output = self.some_columns(join.output.len());
        }
        Some(join)
    }

    fn range_join(&mut self, left: &Plan, right: &Plan) -> Option<Join> {
        use JoinKind::*;
        let kind = self.pick(&[Inner, Inner, Left, Right, Full, Semi, Anti, Mark]);
        let mut join = Join::new(left.clone(), right.clone(), kind, Vec::new());
        let terms = (0..self.pick(&[1, 2, 2, 3])).map(|_| {
            let (a, b) = self.key_pair(left, right)?;
            TypedExpr::call(self.comparison(), vec![a, b.remap(|c| c + left.width())]).ok()
        });
        join.residual = TypedExpr::all(terms.collect::<Option<Vec<_>>>()?);
        join.build = self.pick(&[Side::Left, Side::Right]);
        join.output = self.some_columns(join.output.len());
        let (_, rows) = self.evaluate(Node::Join(join.clone()))?;
        (rows.len() <= 2000 + 2 * self.scale).then_some(join)
    }

    fn key_pair(&mut self, left: &Plan, right: &Plan) -> Option<(TypedExpr, TypedExpr)> {
        let attempt = |_| {
            let (left, right) = (self.operand(left)?, self.operand(right)?);
            let common = plain(left.data_type()).clone();
            let decoded = |key| TypedExpr::call(Op::Cast(common.clone()), vec![key]).ok();
            match (left.data_type(), right.data_type()) {
                (a, b) if a == b => Some((left, right)),
                (_, b) if plain(b) == &common => Some((decoded(left)?, decoded(right)?)),
                _ => None,
            }
        };
        (0..ATTEMPTS).find_map(attempt)
    }

    fn residual(&mut self, join: &Join) -> Option<TypedExpr> {
        let (left, right) = (&join.left, &join.right);
        if self.chance(0.5) {
            let (a, b) = self.key_pair(left, right)?;
            return TypedExpr::call(self.comparison(), vec![a, b.remap(|c| c + left.width())]).ok();
        }
        let pairs = Join::new(left.clone(), right.clone(), JoinKind::Inner, Vec::new());
        self.condition(&Plan::new(Node::Join(pairs)).unwrap(), 2)
    }

    /// How many pairs of rows have equal keys.
    fn equal_pairs(&self, join: &Join) -> Option<usize> {
        let (left, right) = join.keys.iter().cloned().unzip();
        let mut counts = BTreeMap::<Row, usize>::new();
        for key in self.values(&join.left, left)? {
            if join.nulls_equal || !key.iter().any(Value::is_null) {
                *counts.entry(key).or_default() += 1;
            }
        }
        Some(self.values(&join.right, right)?.iter().filter_map(|key| counts.get(key)).sum())
    }

    fn sort(&mut self, input: &Relation, is_last: bool) -> Option<(Node, bool)> {
        let plan = input.plan.clone();
        let mut columns: Vec<_> = (0..plan.width()).collect();
        columns.retain(|&column| !plain(plan.data_type(column)).is_nested());
        columns.shuffle(&mut self.rng);
        if self.chance(if is_last { 0.8 } else { 0.2 }) {
            columns.truncate(self.pick(&[1, 1, 2, 3]));
        }
        let has_no_ties = columns.len() == plan.width();
        let limit = ((has_no_ties || is_last) && self.chance(0.5)).then(|| self.row_count(input));
        let key = |column| SortColumn {
            column,
            descending: self.chance(0.5),
            nulls_first: self.chance(0.5),
        };
        let keys: Vec<_> = columns.into_iter().map(key).collect();
        (!keys.is_empty()).then_some((Node::Sort { input: plan, keys, limit }, has_no_ties))
    }

    fn union(&mut self, first: &Plan, second: &Plan) -> Option<Node> {
        let pairs: Vec<_> = (0..3).filter_map(|_| self.key_pair(first, second)).collect();
        let (first_exprs, second_exprs): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let project =
            |input: &Plan, exprs| Plan::new(Node::Project { input: input.clone(), exprs });
        let inputs = match first_exprs.is_empty() || self.chance(0.2) {
            true if has_parameter(first) => vec![first.clone()],
            true => vec![first.clone(); self.pick(&[1, 2, 3])],
            false => vec![project(first, first_exprs).ok()?, project(second, second_exprs).ok()?],
        };
        Some(Node::Union(inputs))
    }
}

/// Whether a sum of such values is the same in any order, and their variance nearly so.
fn adds_exactly(value: &Value) -> bool {
    match *value {
        Value::Int(int) => int.abs() < 1 << 18,
        Value::Float(float) => {
            !float.is_finite() || (float.abs() < 3e5 && (float * 64.0).fract() == 0.0)
        }
        _ => true,
    }
}

fn has_parameter(plan: &Plan) -> bool {
    matches!(plan.node(), Node::WithParameter { .. })
        || plan.node().inputs().into_iter().any(has_parameter)
}
