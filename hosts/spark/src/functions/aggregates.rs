//! Aggregates that take their rows one by one, with Spark's very arithmetic.
//!
//! Photic's own add floats in several lanes, and check only the last total of integers. That is as
//! right, but it is not always Spark's answer: `1e16 + 1 - 1e16` depends on the order.

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType, Field};
use photic_expr::aggregates::{
    Accumulator, AggregateFunction, AggregateState, GroupIds, Implementation,
};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};
use photic_kernels::{Error, Result};

/// The aggregate with this name, if it is one of these.
pub(crate) fn find(name: &str) -> Option<AggregateFunction> {
    Some(match name {
        "$float_sum" => function::<FloatSum, 2>(name, ["count", "sum"], |cx, state| {
            let validity = Bitmap::mark(cx, &f64::values(cx, &state[0]), |count| count > 0.0);
            Ok(Flat { values: state[1].values.clone(), validity: Some(validity) })
        }),
        // Plans take this one's state, and compute the result with Spark's expression.
        "$moments" => {
            function::<Moments, 3>(name, ["count", "mean", "m2"], |_, state| Ok(state[2].clone()))
        }
        "$checked_sum" => {
            function::<CheckedSum, 4>(name, ["count", "sum", "least", "most"], checked_sum)
        }
        _ => return None,
    })
}

/// A group's state, as `N` numbers that start at zero.
trait State<const N: usize>: Send + 'static {
    type Number: Number;
    const RESULT: DataType;

    fn add(state: &mut [Self::Number; N], value: Self::Number);

    /// Takes in the state of the rows that follow.
    fn merge(state: &mut [Self::Number; N], next: [Self::Number; N]);
}

struct FloatSum;

impl State<2> for FloatSum {
    type Number = f64;
    const RESULT: DataType = DataType::Float64;

    fn add(state: &mut [f64; 2], value: f64) {
        Self::merge(state, [1.0, value]);
    }

    fn merge([count, sum]: &mut [f64; 2], next: [f64; 2]) {
        *count += next[0];
        *sum += next[1];
    }
}

/// The count, the mean and the squared deviations from it.
struct Moments;

impl State<3> for Moments {
    type Number = f64;
    const RESULT: DataType = DataType::Float64;

    fn add([count, mean, squares]: &mut [f64; 3], value: f64) {
        *count += 1.0;
        let gap = value - *mean;
        let step = gap / *count;
        *mean += step;
        *squares += gap * (gap - step);
    }

    fn merge([count, mean, squares]: &mut [f64; 3], [more, next_mean, next_squares]: [f64; 3]) {
        let (total, gap) = (*count + more, next_mean - *mean);
        let step = if total == 0.0 { 0.0 } else { gap / total };
        *mean += step * more;
        *squares = *squares + next_squares + gap * step * *count * more;
        *count = total;
    }
}

/// A sum with the least and the greatest of its running totals. So parts of a window's frame can be
/// summed apart, and still tell whether the whole would have overflowed on the way.
struct CheckedSum;

impl State<4> for CheckedSum {
    type Number = i128;
    const RESULT: DataType = DataType::Int64;

    fn add(state: &mut [i128; 4], value: i128) {
        Self::merge(state, [1, value, value, value]);
    }

    fn merge([count, sum, least, most]: &mut [i128; 4], next: [i128; 4]) {
        *count += next[0];
        *least = (*sum + next[2]).min(*least);
        *most = (*sum + next[3]).max(*most);
        *sum += next[1];
    }
}

fn checked_sum(cx: &Context, state: &[Flat]) -> Result<Flat> {
    let fits = |bounds| i128::values(cx, bounds).iter().all(|&it| i64::try_from(it).is_ok());
    if !state[2..].iter().all(fits) {
        return Err(Error::Overflow { operation: "sum", data_type: DataType::Int64 });
    }
    let validity = Bitmap::mark(cx, &i128::values(cx, &state[0]), |count| count > 0);
    Ok(Flat { values: Values::I64(state[1].values.to_ints(cx)), validity: Some(validity) })
}

trait Number: ArrowNativeType {
    const TYPE: DataType;

    fn values(cx: &Context, column: &Flat) -> ScalarBuffer<Self>;
    fn column(values: ScalarBuffer<Self>) -> Flat;
}

impl Number for f64 {
    const TYPE: DataType = DataType::Float64;

    fn values(_: &Context, column: &Flat) -> ScalarBuffer<Self> {
        let Values::F64(floats) = &column.values else { unreachable!("Spark has cast it") };
        floats.clone()
    }

    fn column(values: ScalarBuffer<Self>) -> Flat {
        Values::F64(values).into()
    }
}

impl Number for i128 {
    const TYPE: DataType = DataType::Decimal128(38, 0);

    fn values(cx: &Context, column: &Flat) -> ScalarBuffer<Self> {
        column.values.to_ints(cx)
    }

    fn column(values: ScalarBuffer<Self>) -> Flat {
        Values::I128(values).into()
    }
}

fn function<S: State<N>, const N: usize>(
    name: &str,
    fields: [&'static str; N],
    finish: fn(&Context, &[Flat]) -> Result<Flat>,
) -> AggregateFunction {
    let implement = move |_: &[_]| {
        let fields = fields.map(|name| Field::new(name, S::Number::TYPE, false));
        let state = AggregateState::new(fields, || Box::new(Groups::<S, N>(Vec::new())));
        Ok(Some(Implementation::new(S::RESULT, [state], finish)))
    };
    AggregateFunction::new(name, "number", "As Spark computes it.", implement).skips_nulls()
}

struct Groups<S: State<N>, const N: usize>(Vec<[S::Number; N]>);

impl<S: State<N>, const N: usize> Groups<S, N> {
    fn resize(&mut self, groups: usize) {
        self.0.resize(groups, [S::Number::default(); N]);
    }
}

impl<S: State<N>, const N: usize> Accumulator for Groups<S, N> {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let (groups, values) = groups.without_nulls(cx, arguments[0].flatten(cx)?)?;
        self.resize(groups.count());
        for (&id, &value) in groups.ids().iter().zip(&S::Number::values(cx, &values)) {
            S::add(&mut self.0[id as usize], value);
        }
        Ok(())
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        let columns: [_; N] = std::array::from_fn(|at| S::Number::values(cx, &state[at]));
        self.resize(groups.count());
        for (row, &id) in groups.ids().iter().enumerate() {
            S::merge(&mut self.0[id as usize], columns.each_ref().map(|column| column[row]));
        }
        Ok(())
    }

    fn into_state(
        mut self: Box<Self>,
        _: &Context,
        groups: usize,
        out: &mut Vec<Flat>,
    ) -> Result<()> {
        self.resize(groups);
        out.extend((0..N).map(|at| S::Number::column(self.0.iter().map(|it| it[at]).collect())));
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.0.len() * N * (size_of::<S::Number>() - size_of::<u64>())
    }
}
