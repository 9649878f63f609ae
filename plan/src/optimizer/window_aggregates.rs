//! Turns an aggregate over a window's whole partition into a hash aggregate, which needs no sort.
//!
//! `avg(x) OVER (PARTITION BY k)` joins the rows to their own `GROUP BY k`. They are computed once.

use hashbrown::HashMap;

use super::tree::{Columns, Grouping, Id, JoinSpec, Output, Query, Rel, map_call};
use crate::{AggregateCall, JoinKind, Side, Window, WindowCall};

pub(super) fn hash_whole_partitions(query: &mut Query) {
    let (mut columns, first_index) = (std::mem::take(&mut query.columns), query.shared.len());
    let mut rewriter = Rewriter { columns: &mut columns, first_index, shared: Vec::new() };
    query.trees_mut().for_each(|rel| rewriter.rewrite(rel));
    query.shared.append(&mut rewriter.shared);
    query.columns = columns;
    query.order_shared();
}

struct Rewriter<'a> {
    columns: &'a mut Columns,
    /// The place in the query that the first of `shared` will have.
    first_index: usize,
    shared: Vec<Output>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, rel: &mut Rel) {
        rel.inputs_mut().into_iter().for_each(|input| self.rewrite(input));
        let Rel::Window { input, window, columns } = rel else { return };
        let calls = take_whole_aggregates(window, columns);
        if calls.is_empty() {
            return;
        }
        **input = self.joined(input.take(), &window.partition, calls);
        if columns.is_empty() {
            *rel = input.take();
        }
    }

    /// `rows`, each with the `calls` of those that have its `keys`.
    fn joined(&mut self, rows: Rel, keys: &[Id], calls: Vec<(Id, AggregateCall)>) -> Rel {
        let (ids, index) = (rows.columns(), self.first_index + self.shared.len());
        self.shared.push(Output { rel: rows, columns: ids.iter().copied().collect() });
        let mut copy_of = |id: Id| {
            let field = self.columns.field(id).clone();
            (id, self.columns.add(field.name(), field.data_type()))
        };
        let copies: Vec<_> = ids.iter().map(|&id| copy_of(id)).collect();
        let read = |columns| Rel::Shared { index, columns };
        let grouped = read(copies.iter().map(|&(id, copy)| (copy, id)).collect());
        let copies: HashMap<_, _> = copies.into_iter().collect();

        let keys = ids.iter().filter(|id| keys.contains(id));
        let keys: Vec<_> = keys.map(|id| (*id, copies[id])).collect();
        let on_copies = |(id, call)| (id, map_call(&call, |expr| expr.remap(|id| copies[&id])));
        let grouping = Grouping {
            keys: keys.iter().map(|&(_, copy)| (copy, self.columns.read(copy))).collect(),
            calls: calls.into_iter().map(on_copies).collect(),
        };
        let on = JoinSpec {
            kind: JoinKind::Inner,
            keys: keys.iter().map(|&(a, b)| (self.columns.read(a), self.columns.read(b))).collect(),
            nulls_equal: !keys.is_empty(),
            residual: Vec::new(),
            build: Side::Right,
            has_build_hint: true,
            mark: None,
        };
        read(ids.iter().map(|&id| (id, id)).collect()).join(grouped.aggregate(grouping), on)
    }
}

/// Takes out the calls that are better hashed. Where the rows are sorted anyway, those are the ones
/// that keep every value.
fn take_whole_aggregates(window: &mut Window, columns: &mut Vec<Id>) -> Vec<(Id, AggregateCall)> {
    let whole = |call: &WindowCall| match call {
        WindowCall::Aggregate(call, frame) if frame.is_whole(&window.order) => {
            let ignores_order = call.function.function().properties().ignores_order;
            (ignores_order || window.order.is_empty()).then(|| call.clone())
        }
        _ => None,
    };
    let candidates: Vec<_> = window.calls.iter().map(whole).collect();
    let needs_sort = candidates.iter().any(Option::is_none);
    let mut taken = Vec::new();
    for (at, candidate) in candidates.into_iter().enumerate().rev() {
        if let Some(call) = candidate.filter(|call| !needs_sort || call.is_holistic()) {
            window.calls.remove(at);
            taken.insert(0, (columns.remove(at), call));
        }
    }
    taken
}
