//! Breaks a plan's aggregates into the states that compute them.
//!
//! `avg(x)` is a sum and a count, and shares them with `sum(x)` and `count(x)`.

use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_expr::TypedExpr;
use photic_plan::{Aggregate, AggregateCall, AggregateFunction};

use super::finish::Output;
use super::state::StateKind;
use crate::runtime::Query;

/// What a table holds for each group, and what it finally returns.
#[derive(Debug)]
pub(super) struct TableLayout {
    pub(super) key_types: Vec<DataType>,
    pub(super) states: Vec<StateKind>,
    pub(super) outputs: Vec<Output>,
}

impl TableLayout {
    /// Where a chunk has its keys.
    pub(super) fn key_columns(&self) -> Vec<usize> {
        (0..self.key_types.len()).collect()
    }
}

/// How rows go into tables.
pub(super) struct Feed {
    pub(super) keys: Vec<TypedExpr>,
    pub(super) inputs: Vec<Input>,
    pub(super) layout: Arc<TableLayout>,
    /// For each DISTINCT argument, a table whose last key is that argument.
    pub(super) distinct_layouts: Vec<Arc<TableLayout>>,
}

/// One value of each row, and where it goes.
pub(super) struct Input {
    pub(super) operand: Operand,
    pub(super) target: Target,
}

#[derive(Clone, PartialEq)]
pub(super) struct Operand {
    pub(super) argument: Option<TypedExpr>,
    pub(super) filter: Option<TypedExpr>,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    State(usize),
    Distinct(usize),
}

/// Both passes of an aggregation.
pub(super) struct AggregateLayout {
    /// For the input's rows.
    pub(super) feed: Feed,
    /// For the groups of each of `feed.distinct_layouts`.
    pub(super) distinct_feeds: Vec<Feed>,
}

#[derive(PartialEq)]
struct State {
    kind: StateKind,
    operand: Operand,
    distinct: bool,
}

impl AggregateLayout {
    pub(super) fn new(query: &Query, plan: &Aggregate) -> Self {
        let keys: Vec<_> = plan.keys.iter().map(|key| query.resolve(key)).collect();
        let key_types: Vec<_> = keys.iter().map(|key| key.data_type().clone()).collect();

        let mut states = Vec::new();
        let outputs = plan.calls.iter().map(|call| {
            let needed = states_of(query, call).into_iter();
            Output::new(call, needed.map(|state| position_or_push(&mut states, state)).collect())
        });
        let outputs = outputs.collect();
        let kinds = states.iter().map(|state| state.kind.clone()).collect();
        let layout = Arc::new(TableLayout { key_types: key_types.clone(), states: kinds, outputs });

        let feed_of =
            |keys| Feed { keys, inputs: vec![], layout: layout.clone(), distinct_layouts: vec![] };
        let mut layout = Self { feed: feed_of(keys), distinct_feeds: Vec::new() };
        let mut distinct_operands = Vec::new();
        for (number, State { operand, distinct, .. }) in states.into_iter().enumerate() {
            let target = Target::State(number);
            let Some(value) = operand.argument.as_ref().filter(|_| distinct) else {
                layout.feed.inputs.push(Input { operand, target });
                continue;
            };
            let pair_types: Vec<_> = key_types.iter().chain([value.data_type()]).cloned().collect();
            let mut columns: Vec<_> = pair_types
                .iter()
                .enumerate()
                .map(|(at, t)| TypedExpr::column(at, t.clone()))
                .collect();
            let second_pass = Operand { argument: columns.pop(), filter: None };

            let set = position_or_push(&mut distinct_operands, operand.clone());
            if set == layout.distinct_feeds.len() {
                let pairs = TableLayout { key_types: pair_types, states: vec![], outputs: vec![] };
                layout.feed.distinct_layouts.push(Arc::new(pairs));
                layout.feed.inputs.push(Input { operand, target: Target::Distinct(set) });
                layout.distinct_feeds.push(feed_of(columns));
            }
            layout.distinct_feeds[set].inputs.push(Input { operand: second_pass, target });
        }
        layout
    }
}

fn states_of(query: &Query, call: &AggregateCall) -> Vec<State> {
    use AggregateFunction::*;
    let resolve = |expr: &Option<TypedExpr>| expr.as_ref().map(|expr| query.resolve(expr));
    let operand = Operand { argument: resolve(&call.argument), filter: resolve(&call.filter) };
    let input = || call.argument.as_ref().map_or(DataType::Null, |arg| arg.data_type().clone());
    let kinds = match call.function {
        Count => vec![StateKind::Count],
        Sum => vec![StateKind::Sum(input())],
        Avg => vec![StateKind::Sum(input()), StateKind::Count],
        Min => vec![StateKind::Min(input())],
        Max => vec![StateKind::Max(input())],
        Variance { .. } | StdDev { .. } => vec![StateKind::Moments],
        Collect => vec![StateKind::Collect(input())],
    };
    let distinct = call.distinct && !matches!(call.function, Min | Max);
    kinds.into_iter().map(|kind| State { kind, operand: operand.clone(), distinct }).collect()
}

fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
