//! The aggregate layout: the states that a plan's aggregates need, and how rows reach them.
//!
//! `avg(x)` is a sum and a count, and shares them with `sum(x)` and `count(x)`.

use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_expr::TypedExpr;
use photic_expr::aggregates::{AggregateState, BoundAggregate};
use photic_plan::{Aggregate, AggregateCall};

use crate::runtime::Query;

/// What a table holds for each group, and what it finally returns.
#[derive(Debug, Default)]
pub(super) struct TableLayout {
    pub(super) key_types: Vec<DataType>,
    pub(super) states: Vec<AggregateState>,
    pub(super) outputs: Vec<Output>,
}

/// A column that follows the keys in the result. Its numbers count the columns of all the states.
#[derive(Debug)]
pub(super) enum Output {
    State(usize),
    Result(BoundAggregate, Vec<usize>),
}

impl TableLayout {
    /// Where a chunk has its keys.
    pub(super) fn key_columns(&self) -> Vec<usize> {
        (0..self.key_types.len()).collect()
    }

    /// The columns of the first `states` states.
    pub(super) fn width_of(&self, states: usize) -> usize {
        self.states[..states].iter().map(|state| state.fields().len()).sum()
    }
}

/// One pass of rows into tables.
pub(super) struct Pass {
    pub(super) keys: Vec<TypedExpr>,
    pub(super) inputs: Vec<Input>,
}

/// Values that are computed once for each row that passes `filter`, and where they go.
#[derive(Default)]
pub(super) struct Input {
    pub(super) arguments: Vec<TypedExpr>,
    pub(super) filter: Option<TypedExpr>,
    pub(super) targets: Vec<Target>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    /// The arguments of this state.
    Update(usize),
    /// From `first` on, columns to merge into `state`.
    Merge { state: usize, first: usize },
    /// The last keys of this DISTINCT table.
    Distinct(usize),
}

/// Both passes of an aggregation.
pub(super) struct AggregateLayout {
    pub(super) table: Arc<TableLayout>,
    /// For the input's rows.
    pub(super) first_pass: Pass,
    /// For each set of DISTINCT arguments, a table that has them as its last keys, and the pass of
    /// that table's groups into the states.
    pub(super) distinct: Vec<(Arc<TableLayout>, Pass)>,
}

impl AggregateLayout {
    pub(super) fn new(query: &Query, plan: &Aggregate) -> Self {
        let keys: Vec<_> = plan.keys.iter().map(|key| query.resolve(key)).collect();
        let key_types = keys.iter().map(|key| key.data_type().clone()).collect();
        let mut builder = Builder {
            table: TableLayout { key_types, ..TableLayout::default() },
            inputs: Vec::new(),
            distinct: Vec::new(),
        };
        for call in &plan.calls {
            let mut call = call.clone();
            call.exprs_mut().for_each(|expr| *expr = query.resolve(expr));
            builder.add(call);
        }
        let Builder { table, inputs, distinct } = builder;
        Self { table: table.into(), first_pass: Pass { keys, inputs }, distinct }
    }
}

struct Builder {
    table: TableLayout,
    inputs: Vec<Input>,
    distinct: Vec<(Arc<TableLayout>, Pass)>,
}

impl Builder {
    fn add(&mut self, call: AggregateCall) {
        let is_distinct = call.needs_deduplication();
        let AggregateCall { function, phase, arguments, filter, .. } = call;
        // A volatile expression equals no other, so each call computes its own.
        let is_same = |input: &Input| input.arguments == arguments && input.filter == filter;
        let input = self.inputs.iter().position(is_same).unwrap_or(self.inputs.len());
        if input == self.inputs.len() {
            self.inputs.push(Input { arguments, filter, targets: Vec::new() });
        }
        let targets = match is_distinct {
            false => &mut self.inputs[input].targets,
            true => {
                let set = self.distinct_set(input);
                &mut self.distinct[set].1.inputs[0].targets
            }
        };

        let mut columns = Vec::new();
        for state in function.states() {
            let first = columns.len();
            let target = |state| {
                if phase.reads_states() {
                    Target::Merge { state, first }
                } else {
                    Target::Update(state)
                }
            };
            let states = &mut self.table.states;
            let is_shared = |&at: &usize| states[at] == *state && targets.contains(&target(at));
            let number = (0..states.len()).find(is_shared).unwrap_or(states.len());
            if number == states.len() {
                states.push(state.clone());
                targets.push(target(number));
            }
            columns.extend(self.table.width_of(number)..self.table.width_of(number + 1));
        }
        self.table.outputs.push(match phase.state_column() {
            Some(column) => Output::State(columns[column]),
            None => Output::Result(function, columns),
        });
    }

    /// The DISTINCT table of an input, which is added if it has none.
    fn distinct_set(&mut self, input: usize) -> usize {
        let Input { arguments, targets, .. } = &mut self.inputs[input];
        for target in &*targets {
            if let Target::Distinct(set) = target {
                return *set;
            }
        }
        let types = self.table.key_types.iter().chain(arguments.iter().map(TypedExpr::data_type));
        let key_types: Vec<_> = types.cloned().collect();
        let columns = key_types.iter().cloned().enumerate();
        let mut keys: Vec<_> = columns.map(|(at, of)| TypedExpr::column(at, of)).collect();
        let values =
            Input { arguments: keys.split_off(self.table.key_types.len()), ..Input::default() };

        targets.push(Target::Distinct(self.distinct.len()));
        let table = TableLayout { key_types, ..TableLayout::default() };
        self.distinct.push((table.into(), Pass { keys, inputs: vec![values] }));
        self.distinct.len() - 1
    }
}
