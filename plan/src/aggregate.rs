//! Aggregate functions and the types of their results.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use photic_expr::TypedExpr;
use photic_kernels::vector::Layout;

use crate::{Error, Result};

/// What an aggregate computes. All but `Collect` skip NULLs; all but `Count` are NULL for no rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateFunction {
    /// The number of values, or of rows if there is no argument.
    Count,
    /// The exact sum of integers or decimals, or the sum of floats.
    Sum,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The mean. A decimal's is cut, not rounded, at four more digits.
    Avg,
    /// The variance of a sample, which is NULL for one value, or of a population.
    Variance {
        /// Whether to divide by one less than the count.
        sample: bool,
    },
    /// The square root of the variance.
    StdDev {
        /// Whether to divide by one less than the count.
        sample: bool,
    },
    /// The values, NULLs included, as a list in no set order.
    Collect,
}

impl AggregateFunction {
    /// The function's name in SQL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Avg => "avg",
            Self::Variance { sample: true } => "var_samp",
            Self::Variance { sample: false } => "var_pop",
            Self::StdDev { sample: true } => "stddev_samp",
            Self::StdDev { sample: false } => "stddev_pop",
            Self::Collect => "array_agg",
        }
    }

    /// The result's type, by DataFusion's rules. None if the function cannot take `input`.
    fn result_type(self, input: &DataType) -> Option<DataType> {
        use DataType::*;
        let is_plain_number = input.is_integer() || matches!(input, Float32 | Float64);
        Some(match (self, input) {
            (Self::Count, _) => Int64,
            (Self::Collect, _) => List(Arc::new(Field::new_list_field(input.clone(), true))),
            (_, Dictionary(_, values)) => return self.result_type(values),
            (Self::Min | Self::Max, _) if Layout::of(input) != Layout::Opaque => input.clone(),
            (Self::Sum, _) if input.is_signed_integer() => Int64,
            (Self::Sum, _) if input.is_unsigned_integer() => UInt64,
            (Self::Sum, Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s)) => {
                Decimal128((p + 10).min(38), *s)
            }
            (Self::Avg, Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s)) => {
                Decimal128((p + 4).min(38), (s + 4).min(38))
            }
            _ if is_plain_number => Float64,
            _ => return None,
        })
    }
}

/// One aggregate of a plan, with its types checked.
#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    /// What it computes.
    pub function: AggregateFunction,
    /// Of what. None only for `count(*)`.
    pub argument: Option<TypedExpr>,
    /// Whether each value counts once in a group.
    pub distinct: bool,
    /// Only rows where this is true count, and `argument` runs on no others.
    pub filter: Option<TypedExpr>,
    /// The type of the result.
    pub data_type: DataType,
}

impl AggregateCall {
    /// Checks that the function can take the argument.
    pub fn new(
        function: AggregateFunction,
        argument: Option<TypedExpr>,
        distinct: bool,
        filter: Option<TypedExpr>,
    ) -> Result<Self> {
        let name = function.name();
        let data_type = match argument.as_ref().map(TypedExpr::data_type) {
            None if function == AggregateFunction::Count && !distinct => DataType::Int64,
            None => return Err(Error::InvalidPlan(format!("{name} has no argument; give it one"))),
            Some(input) if distinct && Layout::of(input) == Layout::Opaque => {
                let cause = format!("{name} cannot tell distinct values of {input} apart");
                return Err(Error::Unsupported(format!("{cause}; use one of its fields")));
            }
            Some(input) => function.result_type(input).ok_or_else(|| {
                Error::InvalidPlan(format!("{name} cannot take {input}; cast it to a number"))
            })?,
        };
        Ok(Self { function, argument, distinct, filter, data_type })
    }
}
