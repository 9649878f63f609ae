//! Hash aggregation: a map from a group's key to its states, one an aggregate.

use arrow::datatypes::{DataType, i256};
use hashbrown::{HashMap, HashSet};
use photic_kernels::Result;
use photic_plan::{Aggregate, AggregateCall, AggregateFunction};

use crate::expr::{Expr, evaluate_all, plain};
use crate::numbers::{fit, scale, shifted};
use crate::scope::{Emit, Scope};
use crate::{Row, Value};

pub(crate) fn run(scope: &impl Scope, node: &Aggregate, emit: Emit) -> Result<()> {
    let keys: Vec<_> = node.keys.iter().map(|key| scope.expr(key)).collect();
    let mut columns: Vec<_> = node.calls.iter().map(|call| Column::new(scope, call)).collect();
    let mut groups = HashMap::<Row, usize>::new();
    if keys.is_empty() {
        groups.insert(Row::new(), 0);
        columns.iter_mut().for_each(Column::add_group);
    }

    let mut key = Row::new();
    scope.run(&node.input, &mut |row| {
        evaluate_all(&keys, row, &mut key)?;
        let next = groups.len();
        let group = *groups.entry_ref(&key[..]).or_insert(next);
        if group == next {
            columns.iter_mut().for_each(Column::add_group);
        }
        columns.iter_mut().try_for_each(|column| column.update(group, row))
    })?;

    let mut output = Row::new();
    for (key, group) in groups {
        output.clear();
        output.extend(key);
        for column in &columns {
            output.push(column.result(group)?);
        }
        emit(&output)?;
    }
    Ok(())
}

/// One aggregate, and its state in every group.
struct Column<'a> {
    call: &'a AggregateCall,
    argument: Expr,
    argument_type: DataType,
    filter: Option<Expr>,
    seen: HashSet<(usize, Value)>,
    states: Vec<State>,
}

enum State {
    Count(i64),
    ExactSum {
        sum: i256,
        count: i64,
    },
    FloatSum {
        sum: f64,
        count: i64,
    },
    Least(Value),
    Greatest(Value),
    /// Welford's running mean and sum of squared deviations.
    Spread {
        count: f64,
        mean: f64,
        squares: f64,
    },
    List(Vec<Value>),
}

impl<'a> Column<'a> {
    fn new(scope: &impl Scope, call: &'a AggregateCall) -> Self {
        let (argument, argument_type) = match &call.argument {
            Some(argument) => (scope.expr(argument), plain(argument.data_type())),
            None => (Expr::Constant(Value::Bool(true)), DataType::Boolean),
        };
        let filter = call.filter.as_ref().map(|filter| scope.expr(filter));
        Self { call, argument, argument_type, filter, seen: HashSet::new(), states: Vec::new() }
    }

    fn add_group(&mut self) {
        use AggregateFunction::*;
        self.states.push(match self.call.function {
            Count => State::Count(0),
            Sum | Avg if self.argument_type.is_floating() => State::FloatSum { sum: 0.0, count: 0 },
            Sum | Avg => State::ExactSum { sum: i256::ZERO, count: 0 },
            Min => State::Least(Value::Null),
            Max => State::Greatest(Value::Null),
            Variance { .. } | StdDev { .. } => {
                State::Spread { count: 0.0, mean: 0.0, squares: 0.0 }
            }
            Collect => State::List(Vec::new()),
        });
    }

    fn update(&mut self, group: usize, row: &[Value]) -> Result<()> {
        if !self.filter.as_ref().map_or(Ok(true), |filter| filter.holds(row))? {
            return Ok(());
        }
        let value = &*self.argument.evaluate(row)?;
        if !self.call.distinct || self.seen.insert((group, value.clone())) {
            self.states[group].add(value);
        }
        Ok(())
    }

    fn result(&self, group: usize) -> Result<Value> {
        use AggregateFunction::*;
        let (function, data_type) = (self.call.function, &self.call.data_type);
        Ok(match &self.states[group] {
            State::Count(count) => Value::Int((*count).into()),
            State::ExactSum { count: 0, .. } | State::FloatSum { count: 0, .. } => Value::Null,
            State::ExactSum { sum, .. } if function == Sum => fit(sum.to_i128(), data_type, "sum")?,
            State::ExactSum { sum, count } => {
                match scale(data_type).zip(scale(&self.argument_type)) {
                    Some((new, old)) => {
                        // As in DataFusion, the sum must fit 128 bits.
                        let sum = sum.to_i128().and_then(|_| shifted(*sum, new - old));
                        let mean = sum.map(|sum| sum / i256::from(*count));
                        fit(mean.and_then(i256::to_i128), data_type, "avg")?
                    }
                    None => Value::Float(sum.as_i128() as f64 / *count as f64),
                }
            }
            State::FloatSum { sum, .. } if function == Sum => Value::Float(*sum),
            State::FloatSum { sum, count } => Value::Float(sum / *count as f64),
            State::Least(value) | State::Greatest(value) => value.clone(),
            State::Spread { count, squares, .. } => {
                let is_sample =
                    matches!(function, Variance { sample: true } | StdDev { sample: true });
                let divisor = if is_sample { count - 1.0 } else { *count };
                match function {
                    _ if divisor <= 0.0 => Value::Null,
                    StdDev { .. } => Value::Float((squares / divisor).sqrt()),
                    _ => Value::Float(squares / divisor),
                }
            }
            State::List(values) if values.is_empty() => Value::Null,
            State::List(values) => Value::List(values[..].into()),
        })
    }
}

impl State {
    fn add(&mut self, value: &Value) {
        match self {
            Self::List(values) => values.push(value.clone()),
            _ if value.is_null() => {}
            Self::Count(count) => *count += 1,
            Self::ExactSum { sum, count } => {
                *sum += i256::from_i128(value.int());
                *count += 1;
            }
            Self::FloatSum { sum, count } => {
                *sum += value.float();
                *count += 1;
            }
            Self::Least(least) if least.is_null() || value < least => *least = value.clone(),
            Self::Greatest(most) if most.is_null() || value > most => *most = value.clone(),
            Self::Least(_) | Self::Greatest(_) => {}
            Self::Spread { count, mean, squares } => {
                let deviation = value.float() - *mean;
                *count += 1.0;
                *mean += deviation / *count;
                *squares += deviation * (value.float() - *mean);
            }
        }
    }
}
