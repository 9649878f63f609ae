//! Turns a [`Query`] back into a plan, in which each node returns only what is read above it.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use hashbrown::HashMap;
use photic_expr::TypedExpr;
use photic_kernels::context::{ExecutionOptions, FastPath};

use super::conditions::is_small;
use super::tree::{Columns, Id, IdSet, JoinSpec, Output, Query, Rel, Scan, map_call};
use crate::Result;
use crate::{Aggregate, Join, Node, Plan, SortColumn};

/// Stands in a [`Lowered`] for a column that has no id there.
const UNREAD: Id = Id::MAX;

pub(super) fn lower(query: &Query, options: &ExecutionOptions) -> Result<Plan> {
    let prunes = options.allows(FastPath::ColumnPruning);
    let mut lowerer = Lowerer { columns: &query.columns, shared: Vec::new(), prunes };
    for (id, definition) in query.shared.iter().enumerate() {
        let plan = Plan::new(Node::Shared { id, input: lowerer.output(definition)? })?;
        lowerer.shared.push(Lowered { plan, ids: definition.columns.clone() });
    }
    let result = lowerer.output(&query.result)?;
    query.parameters.iter().try_rfold(result, |input, (id, value)| {
        Plan::new(Node::WithParameter { id: *id, value: lowerer.output(value)?, input })
    })
}

struct Lowerer<'a> {
    columns: &'a Columns,
    shared: Vec<Lowered>,
    prunes: bool,
}

/// A plan, and the id of the column at each position.
struct Lowered {
    plan: Plan,
    ids: Vec<Id>,
}

/// Finds columns by id in a row of them.
struct Positions(HashMap<Id, usize>);

impl Positions {
    fn of(ids: &[Id]) -> Self {
        Self(ids.iter().copied().zip(0..).collect())
    }

    fn expr(&self, expr: &TypedExpr) -> TypedExpr {
        expr.remap(|id| self.0[&id])
    }

    fn all(&self, terms: &[TypedExpr]) -> Option<TypedExpr> {
        TypedExpr::all(terms.iter().map(|term| self.expr(term)))
    }
}

impl Lowerer<'_> {
    fn output(&self, output: &Output) -> Result<Plan> {
        let lowered = self.rel(&output.rel, &output.columns.iter().copied().collect())?;
        Ok(self.pick(lowered, output.columns.clone())?.plan)
    }

    fn rel(&self, rel: &Rel, wanted: &IdSet) -> Result<Lowered> {
        let lowered = self.node(rel, wanted)?;
        let kept = lowered.ids.iter().copied();
        let kept = kept.filter(|id| wanted.contains(id) || !self.prunes && *id != UNREAD).collect();
        self.pick(lowered, kept)
    }

    /// A plan that has at least those of the `wanted` columns that `rel` has.
    fn node(&self, rel: &Rel, wanted: &IdSet) -> Result<Lowered> {
        let mut below = wanted.clone();
        below.extend(rel.reads());
        let lower = |input: &Rel| {
            self.rel(input, &below).map(|Lowered { plan, ids }| (plan, Positions::of(&ids), ids))
        };
        let (node, ids) = match rel {
            Rel::OneRow => return Ok(Lowered { plan: one_row()?, ids: Vec::new() }),
            Rel::Scan(Scan { source, table, columns: ids, terms }) => {
                let position = |id: Id| id - table.start;
                let filter = TypedExpr::all(terms.iter().map(|term| term.remap(position)));
                let columns = ids.iter().copied().map(position).collect();
                (Node::Scan(crate::Scan { source: source.clone(), columns, filter }), ids.clone())
            }
            Rel::Filter { input, terms } => {
                let (input, at, ids) = lower(input)?;
                let predicate = at.all(terms).expect("a filter has terms");
                (Node::Filter { input, predicate }, ids)
            }
            Rel::Compute { input, exprs } => {
                let (input, at, ids) = lower(input)?;
                let passed = ids.into_iter().map(|id| (id, self.columns.read(id)));
                let all = passed.chain(exprs.iter().cloned());
                let kept = all.filter(|(id, _)| wanted.contains(id) || !self.prunes);
                let (ids, exprs) = kept.map(|(id, expr)| (id, at.expr(&expr))).unzip();
                return self.project(input, exprs, ids);
            }
            Rel::Aggregate { input, grouping } => {
                let (input, at, _) = lower(input)?;
                let keys = grouping.keys.iter().map(|(_, key)| at.expr(key)).collect();
                let calls = grouping.calls.iter().map(|(_, call)| map_call(call, |e| at.expr(e)));
                let node = Node::Aggregate(Aggregate { input, keys, calls: calls.collect() });
                return self.named(node, grouping.ids().collect());
            }
            Rel::Join { left, right, on } => {
                join(self.rel(left, &below)?, self.rel(right, &below)?, on)
            }
            Rel::Sort { input, keys, limit } => {
                let (input, at, ids) = lower(input)?;
                let keys = keys.iter().map(|key| SortColumn { column: at.0[&key.column], ..*key });
                (Node::Sort { input, keys: keys.collect(), limit: *limit }, ids)
            }
            Rel::Window { input, window, columns } => {
                let (input, at, ids) = lower(input)?;
                let window = window.remap(|id| at.0[&id]);
                return self.named(Node::Window { input, window }, [&ids[..], columns].concat());
            }
            Rel::Unnest { input, items, empty, .. } => {
                let (input, at, mut ids) = lower(input)?;
                let lists = items.iter().map(|(_, list)| at.0[list]).collect();
                ids.extend(items.iter().map(|(id, _)| id));
                return self.named(Node::Unnest { input, lists, empty: *empty }, ids);
            }
            Rel::Limit { input, skip, fetch } => {
                let (input, _, ids) = lower(input)?;
                (Node::Limit { input, skip: *skip, fetch: *fetch }, ids)
            }
            Rel::Union { inputs, columns } => {
                let inputs =
                    inputs.iter().map(|input| self.output(input)).collect::<Result<_>>()?;
                return self.named(Node::Union(inputs), columns.clone());
            }
            Rel::Opaque { plan, inputs, columns } => {
                let mut node = plan.node().clone();
                for (written, input) in node.inputs_mut().into_iter().zip(inputs) {
                    *written = self.output(input)?.with_schema(written.schema().clone())?;
                }
                return self.named(node, columns.clone());
            }
            Rel::Shared { index, columns } => {
                let Lowered { plan, ids } = &self.shared[*index];
                let copy = |id: &Id| columns.iter().find(|(_, original)| original == id);
                let ids = ids.iter().map(|id| copy(id).map_or(UNREAD, |(copy, _)| *copy)).collect();
                return Ok(Lowered { plan: plan.clone(), ids });
            }
        };
        Ok(Lowered { plan: Plan::new(node)?, ids })
    }

    fn pick(&self, input: Lowered, ids: Vec<Id>) -> Result<Lowered> {
        if ids == input.ids {
            return Ok(input);
        }
        let at = Positions::of(&input.ids);
        let exprs = ids.iter().map(|id| input.plan.column(at.0[id])).collect();
        self.project(input.plan, exprs, ids)
    }

    /// Projects `input`, by changing its own last step where that can do the job.
    fn project(&self, input: Plan, exprs: Vec<TypedExpr>, ids: Vec<Id>) -> Result<Lowered> {
        let bare: Option<Vec<_>> = exprs.iter().map(TypedExpr::as_column).collect();
        let bare = bare.filter(|bare| IdSet::from_iter(bare.iter().copied()).len() == bare.len());
        let picked = |from: &[usize], bare: Vec<usize>| bare.iter().map(|&at| from[at]).collect();
        let node = match (input.node(), bare) {
            _ if !self.prunes => Node::Project { input, exprs },
            (_, Some(bare)) if bare.iter().copied().eq(0..input.width()) => input.node().clone(),
            (Node::Scan(scan), Some(bare)) => {
                Node::Scan(crate::Scan { columns: picked(&scan.columns, bare), ..scan.clone() })
            }
            (Node::Join(join), Some(bare)) => {
                Node::Join(Join { output: picked(&join.output, bare), ..join.clone() })
            }
            (Node::Project { input: below, exprs: inner }, _) => match merged(&exprs, inner) {
                Some(exprs) => return self.project(below.clone(), exprs, ids),
                None => Node::Project { input, exprs },
            },
            _ => Node::Project { input, exprs },
        };
        self.named(node, ids)
    }

    /// Gives a node's columns the names that they had as written, for `EXPLAIN`.
    fn named(&self, node: Node, ids: Vec<Id>) -> Result<Lowered> {
        let field = |&id: &Id| self.columns.field(id).as_ref().clone().with_nullable(true);
        let schema = Schema::new(ids.iter().map(field).collect::<Vec<_>>());
        Ok(Lowered { plan: Plan::new(node)?.with_schema(Arc::new(schema))?, ids })
    }
}

fn join(left: Lowered, right: Lowered, on: &JoinSpec) -> (Node, Vec<Id>) {
    let (in_left, in_right) = (Positions::of(&left.ids), Positions::of(&right.ids));
    let keys = on.keys.iter().map(|(a, b)| (in_left.expr(a), in_right.expr(b))).collect();
    let both = [&left.ids[..], &right.ids[..]].concat();
    let join = Join {
        nulls_equal: on.nulls_equal,
        residual: Positions::of(&both).all(&on.residual),
        build: on.build,
        has_build_hint: on.has_build_hint,
        ..Join::new(left.plan, right.plan, on.kind, keys)
    };
    let ids =
        if on.kind.returns_pairs() { both } else { left.ids.into_iter().chain(on.mark).collect() };
    (Node::Join(join), ids)
}

/// One projection that does the work of two, unless it would compute something twice or hide an error.
fn merged(outer: &[TypedExpr], inner: &[TypedExpr]) -> Option<Vec<TypedExpr>> {
    let mut uses = vec![0; inner.len()];
    for expr in outer {
        expr.contains(&mut |node| {
            node.as_column().inspect(|&column| uses[column] += 1);
            false
        });
    }
    let only_picks = outer.iter().all(|expr| expr.as_column().is_some());
    let can_move = |(expr, uses): (&TypedExpr, usize)| {
        let is_free = expr.as_column().is_some() || expr.as_literal().is_some();
        is_free || uses <= 1 && (only_picks || !expr.is_volatile())
    };
    let is_hidden = |(at, expr): (usize, &TypedExpr)| {
        expr.can_fail() && outer.iter().any(|reader| reader.tries_column(at))
    };
    if !inner.iter().zip(uses).all(can_move) || inner.iter().enumerate().any(is_hidden) {
        return None;
    }
    let inline = |expr: &TypedExpr| expr.replace(&mut |e| e.as_column().map(|c| inner[c].clone()));
    let exprs: Vec<_> = outer.iter().map(inline).collect();
    (only_picks || exprs.iter().all(is_small)).then_some(exprs)
}

fn one_row() -> Result<Plan> {
    let (schema, one) =
        (Arc::new(Schema::empty()), RecordBatchOptions::new().with_row_count(Some(1)));
    let batch = RecordBatch::try_new_with_options(schema.clone(), Vec::new(), &one)?;
    Plan::from_batches(schema, vec![batch])
}
