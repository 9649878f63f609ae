//! Hash aggregation: a map from a group's key to its states, one an aggregate.

use arrow::datatypes::{DataType, i256};
use hashbrown::{HashMap, HashSet};
use photic_expr::Flavor;
use photic_kernels::{Error, Result};
use photic_plan::{Aggregate, AggregateCall, Phase};

use crate::expr::{Expr, evaluate_all, plain};
use crate::numbers::{fit, scale, shifted};
use crate::scope::{Emit, Scope};
use crate::{Row, Value, holistic};

pub(crate) fn run(scope: &impl Scope, node: &Aggregate, emit: Emit) -> Result<()> {
    let keys: Vec<_> = node.keys.iter().map(|key| scope.expr(key)).collect();
    let columns = node.calls.iter().map(|call| Column::new(scope, call));
    let mut columns = columns.collect::<Result<Vec<_>>>()?;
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

/// The result of `call` for one group of `rows`.
pub(crate) fn of_rows(scope: &impl Scope, call: &AggregateCall, rows: &[&Row]) -> Result<Value> {
    let mut column = Column::new(scope, call)?;
    column.add_group();
    rows.iter().try_for_each(|row| column.update(0, row))?;
    column.result(0)
}

/// One aggregate, and its state in every group.
struct Column<'a> {
    call: &'a AggregateCall,
    flavor: Flavor,
    arguments: Vec<Expr>,
    /// That of the first argument.
    argument_type: DataType,
    filter: Option<Expr>,
    seen: HashSet<(usize, Row)>,
    empty: State,
    states: Vec<State>,
}

#[derive(Clone)]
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
    /// The arguments of every row, for an aggregate in [`holistic`].
    Rows(Vec<Row>),
}

impl<'a> Column<'a> {
    fn new(scope: &impl Scope, call: &'a AggregateCall) -> Result<Self> {
        let unsupported = || {
            let cause = format!("the row executor cannot run this {}", call.name());
            Error::Unsupported(format!("{cause}; use a built-in aggregate in one phase"))
        };
        let flavor = call.function.function().flavor().filter(|_| call.phase == Phase::Complete);
        let flavor = flavor.ok_or_else(unsupported)?;
        let argument_type =
            call.arguments.first().map_or(DataType::Null, |it| plain(it.data_type()));
        let empty = match call.name().trim_start_matches("try_") {
            "count" => State::Count(0),
            "sum" | "avg" if argument_type.is_floating() => State::FloatSum { sum: 0.0, count: 0 },
            "sum" | "avg" => State::ExactSum { sum: i256::ZERO, count: 0 },
            "min" | "bool_and" => State::Least(Value::Null),
            "max" | "bool_or" => State::Greatest(Value::Null),
            "var_samp" | "var_pop" | "stddev_samp" | "stddev_pop" => {
                State::Spread { count: 0.0, mean: 0.0, squares: 0.0 }
            }
            "array_agg" if call.arguments.len() == 1 => State::List(Vec::new()),
            name if holistic::NAMES.contains(&name) => State::Rows(Vec::new()),
            _ => return Err(unsupported()),
        };
        let arguments = call.arguments.iter().map(|argument| scope.expr(argument)).collect();
        let filter = call.filter.as_ref().map(|filter| scope.expr(filter));
        let (seen, states) = Default::default();
        Ok(Self { call, flavor, arguments, argument_type, filter, seen, empty, states })
    }

    fn add_group(&mut self) {
        self.states.push(self.empty.clone());
    }

    fn update(&mut self, group: usize, row: &[Value]) -> Result<()> {
        if !self.filter.as_ref().map_or(Ok(true), |filter| filter.holds(row))? {
            return Ok(());
        }
        if let State::Rows(rows) = &mut self.states[group] {
            let mut values = Row::new();
            evaluate_all(&self.arguments, row, &mut values)?;
            if !self.call.distinct || self.seen.insert((group, values.clone())) {
                rows.push(values);
            }
            return Ok(());
        }
        let keeps_nulls = matches!(self.empty, State::List(_)) && !self.flavor.is_spark();
        // The usual case needs no row of values.
        if let ([argument], false) = (&self.arguments[..], self.call.distinct) {
            let value = &*argument.evaluate(row)?;
            if keeps_nulls || !value.is_null() {
                self.states[group].add(value);
            }
            return Ok(());
        }
        let mut values = Row::new();
        evaluate_all(&self.arguments, row, &mut values)?;
        if (keeps_nulls || !values.iter().any(Value::is_null))
            && (!self.call.distinct || self.seen.insert((group, values.clone())))
        {
            self.states[group].add(values.first().unwrap_or(&Value::Null));
        }
        Ok(())
    }

    fn result(&self, group: usize) -> Result<Value> {
        let name = self.call.name().trim_start_matches("try_");
        Ok(match &self.states[group] {
            State::Count(count) => Value::Int((*count).into()),
            State::ExactSum { count: 0, .. } | State::FloatSum { count: 0, .. } => Value::Null,
            State::ExactSum { sum, .. } if name == "sum" => self.exact_sum(*sum)?,
            State::ExactSum { sum, count } => self.exact_mean(*sum, *count)?,
            State::FloatSum { sum, .. } if name == "sum" => Value::Float(*sum),
            State::FloatSum { sum, count } => Value::Float(sum / *count as f64),
            State::Least(value) | State::Greatest(value) => value.clone(),
            State::Spread { count, squares, .. } => {
                match if name.ends_with("_samp") { count - 1.0 } else { *count } {
                    divisor if divisor <= 0.0 => Value::Null,
                    divisor if name.starts_with("stddev") => {
                        Value::Float((squares / divisor).sqrt())
                    }
                    divisor => Value::Float(squares / divisor),
                }
            }
            State::List(values) if values.is_empty() && !self.flavor.is_spark() => Value::Null,
            State::List(values) => Value::List(values[..].into()),
            State::Rows(rows) => holistic::result(name, rows.clone(), self.call.data_type()),
        })
    }

    fn is_try(&self) -> bool {
        self.call.name().starts_with("try_")
    }

    fn exact_sum(&self, sum: i256) -> Result<Value> {
        Ok(match (self.flavor, self.call.data_type()) {
            _ if self.is_try() => self.fitted(Some(sum), "sum")?,
            (Flavor::SparkLegacy, DataType::Int64) => Value::Int((sum.as_i128() as i64).into()),
            (Flavor::SparkLegacy, DataType::UInt64) => Value::Int((sum.as_i128() as u64).into()),
            _ => self.fitted(Some(sum), "sum")?,
        })
    }

    fn exact_mean(&self, sum: i256, count: i64) -> Result<Value> {
        let Some((new, old)) = scale(self.call.data_type()).zip(scale(&self.argument_type)) else {
            return Ok(Value::Float(sum.as_i128() as f64 / count as f64));
        };
        let (count, [five, ten]) = (i256::from(count), [5, 10].map(i256::from_i128));
        let mean = if self.flavor.is_spark() {
            // One more digit decides the rounding. Spark's sum must fit 38 digits.
            let sum = Some(sum).filter(|sum| sum.wrapping_abs() < ten.wrapping_pow(38));
            let tenths = sum.and_then(|sum| shifted(sum, new - old + 1)).map(|sum| sum / count);
            tenths.map(|tenths| (tenths + tenths.signum() * five) / ten)
        } else {
            shifted(sum, new - old).map(|sum| sum / count)
        };
        self.fitted(mean, "avg")
    }

    fn fitted(&self, result: Option<i256>, operation: &'static str) -> Result<Value> {
        match fit(result.and_then(i256::to_i128), self.call.data_type(), operation) {
            Err(_) if self.is_try() || self.flavor == Flavor::SparkLegacy => Ok(Value::Null),
            outcome => outcome,
        }
    }
}

impl State {
    fn add(&mut self, value: &Value) {
        match self {
            Self::List(values) => values.push(value.clone()),
            Self::Rows(_) => unreachable!("it takes whole rows"),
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
