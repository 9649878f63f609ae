//! Turns a plan into a [`Query`]: positions become ids, and scalar subqueries rise to the top.

use hashbrown::HashMap;
use photic_expr::TypedExpr;
use photic_kernels::context::{ExecutionOptions, FastPath};

use super::conditions::terms_of;
use super::field_pushdown::ScannedFields;
use super::tree::{Grouping, Id, JoinSpec, Output, Query, Rel, Scan, map_call};
use crate::{AggregateCall, JoinKind, Node, Phase, Plan, SortColumn};

pub(super) fn lift(plan: &Plan, options: &ExecutionOptions) -> Query {
    let (shared, fields) = Default::default();
    let mut lifter = Lifter { query: Query::default(), shared, fields, options };
    let result = lifter.plan(plan);
    Query { result, ..lifter.query }
}

struct Lifter<'a> {
    query: Query,
    /// The place in the query of each `Node::Shared` met so far.
    shared: HashMap<usize, usize>,
    fields: ScannedFields,
    options: &'a ExecutionOptions,
}

impl Lifter<'_> {
    fn plan(&mut self, plan: &Plan) -> Output {
        match plan.node() {
            Node::Scan(scan) => self.scan(scan),
            Node::Filter { input, predicate } => {
                let Output { rel, columns } = self.plan(input);
                Output { rel: rel.filter(terms_of([self.expr(predicate, &columns)])), columns }
            }
            Node::Project { input, exprs } => {
                let input = self.plan(input);
                let mut made = self.columns(exprs, &input.columns, plan);
                let columns = made.iter().map(|(id, _)| *id).collect();
                made.retain(|(_, expr)| expr.as_column().is_none());
                Output { rel: input.rel.compute(without_repeats(made)), columns }
            }
            Node::Aggregate(aggregate) => self.aggregate(aggregate, plan),
            Node::Join(join) => self.join(join),
            Node::Sort { input, keys, limit } => {
                let Output { rel, columns } = self.plan(input);
                let keys =
                    keys.iter().map(|key| SortColumn { column: columns[key.column], ..*key });
                let rel = Rel::Sort { input: rel.into(), keys: keys.collect(), limit: *limit };
                Output { rel, columns }
            }
            Node::Window { input, window } => {
                let Output { rel, mut columns } = self.plan(input);
                let window = window.remap(|position| columns[position]);
                let added = self.query.columns.add_all(&plan.schema().fields()[input.width()..]);
                columns.extend(added.clone());
                Output {
                    rel: Rel::Window { input: rel.into(), window, columns: added.collect() },
                    columns,
                }
            }
            Node::Unnest { input, lists, empty } => {
                let Output { rel, mut columns } = self.plan(input);
                let added = self.query.columns.add_all(&plan.schema().fields()[input.width()..]);
                let mut items =
                    added.clone().zip(lists.iter().map(|&list| columns[list])).collect();
                let is_one_list = lists.len() == 1;
                if is_one_list {
                    self.fields.unnest(&mut items, &mut self.query.columns);
                }
                columns.extend(added);
                Output {
                    rel: Rel::Unnest { input: rel.into(), items, is_one_list, empty: *empty },
                    columns,
                }
            }
            Node::Limit { input, skip, fetch } => {
                let Output { rel, columns } = self.plan(input);
                Output {
                    rel: Rel::Limit { input: rel.into(), skip: *skip, fetch: *fetch },
                    columns,
                }
            }
            Node::Union(inputs) => {
                let inputs = inputs.iter().map(|input| self.plan(input)).collect();
                let columns: Vec<_> = self.query.columns.add_all(plan.schema().fields()).collect();
                Output { rel: Rel::Union { inputs, columns: columns.clone() }, columns }
            }
            Node::WithParameter { id, value, input } => {
                if self.query.parameters.iter().all(|(known, _)| known != id) {
                    let value = self.plan(value);
                    self.query.parameters.push((*id, value));
                }
                self.plan(input)
            }
            Node::Shared { id, input } => self.shared(*id, input),
            node => {
                let inputs = node.inputs().into_iter().map(|input| self.plan(input)).collect();
                let columns: Vec<_> = self.query.columns.add_all(plan.schema().fields()).collect();
                let rel = Rel::Opaque { plan: plan.clone(), inputs, columns: columns.clone() };
                Output { rel, columns }
            }
        }
    }

    fn expr(&self, expr: &TypedExpr, input: &[Id]) -> TypedExpr {
        let expr = self.fields.apply(&expr.remap(|position| input[position]), &self.query.columns);
        if self.options.allows(FastPath::ConstantFolding) { expr.folded() } else { expr }
    }

    /// Gives an id to each of the first columns of `plan`. Equal expressions get the same.
    fn columns(&mut self, exprs: &[TypedExpr], input: &[Id], plan: &Plan) -> Vec<(Id, TypedExpr)> {
        let mut made: Vec<(Id, TypedExpr)> = Vec::new();
        for (expr, field) in exprs.iter().zip(plan.schema().fields()) {
            let expr = self.expr(expr, input);
            let repeat = || made.iter().find(|(_, other)| *other == expr).map(|(id, _)| *id);
            let known = expr.as_column().or_else(repeat);
            let id =
                known.unwrap_or_else(|| self.query.columns.add(field.name(), expr.data_type()));
            made.push((id, expr));
        }
        made
    }

    fn scan(&mut self, scan: &crate::Scan) -> Output {
        let prunes = self.options.allows(FastPath::ColumnPruning);
        let flattened = prunes.then(|| scan.source.flattened()).flatten();
        let source = flattened.as_ref().map_or(&scan.source, |it| &it.source).clone();
        let table = self.query.columns.add_all(source.schema().fields());
        let fields = flattened.map_or(0..0, |it| self.fields.add(&it, &table));
        let ids: Vec<_> = table.clone().collect();
        let terms = terms_of(scan.filter.iter().map(|filter| self.expr(filter, &ids)));
        let columns: Vec<_> = scan.columns.iter().map(|&column| ids[column]).collect();
        let mut read: Vec<_> = columns.iter().copied().chain(fields).collect();
        read.sort_unstable();
        read.dedup();
        let scan = Scan { source, table, columns: read, terms };
        Output { rel: Rel::Scan(scan), columns }
    }

    fn aggregate(&mut self, aggregate: &crate::Aggregate, plan: &Plan) -> Output {
        let input = self.plan(&aggregate.input);
        let keys = self.columns(&aggregate.keys, &input.columns, plan);
        let mut columns: Vec<_> = keys.iter().map(|(id, _)| *id).collect();
        let mut grouping = Grouping { keys: without_repeats(keys), calls: Vec::new() };
        let simplifies = self.options.allows(FastPath::SimplerAggregates);
        for call in &aggregate.calls {
            let mut call = map_call(call, |expr| self.expr(expr, &input.columns));
            if simplifies && let Some(simpler) = as_count_of_rows(&call) {
                call = simpler;
            }
            let repeat = grouping.calls.iter().find(|(_, other)| simplifies && *other == call);
            let id = repeat.map(|(id, _)| *id).unwrap_or_else(|| {
                let name = plan.schema().field(columns.len()).name();
                let id = self.query.columns.add(name, call.data_type());
                grouping.calls.push((id, call));
                id
            });
            columns.push(id);
        }
        self.fields.forget(&columns);
        Output { rel: input.rel.aggregate(grouping), columns }
    }

    fn join(&mut self, join: &crate::Join) -> Output {
        let (left, right) = (self.plan(&join.left), self.plan(&join.right));
        let mut all = [&left.columns[..], &right.columns[..]].concat();
        let residual = terms_of(join.residual.iter().map(|residual| self.expr(residual, &all)));
        let (left, left_keys) = self.with_keys(left, join.keys.iter().map(|(key, _)| key));
        let (right, right_keys) = self.with_keys(right, join.keys.iter().map(|(_, key)| key));
        let mark = (join.kind == JoinKind::Mark).then(|| {
            let field = &join.all_fields()[join.left.width()];
            self.query.columns.add(field.name(), field.data_type())
        });
        if let Some(mark) = mark {
            all.insert(join.left.width(), mark);
        }
        let keys: Vec<_> = left_keys.into_iter().zip(right_keys).collect();
        let nulls_equal = join.nulls_equal && !keys.is_empty();
        let crate::Join { kind, build, has_build_hint, .. } = *join;
        let on = JoinSpec { kind, keys, nulls_equal, residual, build, has_build_hint, mark };
        let rel = match join.kind {
            JoinKind::Right => right.join(left, JoinSpec { kind: JoinKind::Left, ..on.swapped() }),
            _ => left.join(right, on),
        };
        Output { rel, columns: join.output.iter().map(|&position| all[position]).collect() }
    }

    /// A join's input and its keys. A key that can fail is computed in place, so the join may move.
    fn with_keys<'e>(
        &mut self,
        input: Output,
        keys: impl Iterator<Item = &'e TypedExpr>,
    ) -> (Rel, Vec<TypedExpr>) {
        let mut computed = Vec::new();
        let keys = keys.map(|key| {
            let key = self.expr(key, &input.columns);
            if !key.can_fail() {
                return key;
            }
            let id = self.query.columns.add("key", key.data_type());
            computed.push((id, key));
            self.query.columns.read(id)
        });
        let keys = keys.collect();
        (input.rel.compute(computed), keys)
    }

    fn shared(&mut self, id: usize, input: &Plan) -> Output {
        if !self.shared.contains_key(&id) {
            let definition = self.plan(input);
            self.shared.insert(id, self.query.shared.len());
            self.query.shared.push(definition);
        }
        let index = self.shared[&id];
        let mut copies: Vec<(Id, Id)> = Vec::new();
        let mut columns = Vec::new();
        for &original in &self.query.shared[index].columns {
            if copies.iter().all(|(_, known)| *known != original) {
                let field = self.query.columns.field(original).clone();
                copies.push((self.query.columns.add(field.name(), field.data_type()), original));
            }
            columns.extend(copies.iter().find(|(_, known)| *known == original).map(|(id, _)| id));
        }
        Output { rel: Rel::Shared { index, columns: copies }, columns }
    }
}

/// `count(*)` in place of `count(1)`.
fn as_count_of_rows(call: &AggregateCall) -> Option<AggregateCall> {
    let function = call.function.function();
    let is_never_null = |it: &TypedExpr| it.as_literal().is_some_and(|value| !value.is_null());
    let counts_all = function.properties().counts_rows && call.arguments.iter().all(is_never_null);
    let is_plain = call.phase == Phase::Complete && !call.distinct;
    (counts_all && is_plain)
        .then(|| AggregateCall::new(function, Vec::new(), false, call.filter.clone()).ok())?
}

fn without_repeats(mut columns: Vec<(Id, TypedExpr)>) -> Vec<(Id, TypedExpr)> {
    let mut seen = hashbrown::HashSet::new();
    columns.retain(|(id, _)| seen.insert(*id));
    columns
}
