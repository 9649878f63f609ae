//! Aggregates as users write them: over columns known by name, with types still unchecked.

use std::fmt::{self, Display, Formatter};

use arrow::datatypes::Schema;
use photic_expr::Expr;

use crate::Result;
use crate::explain::write_call;
use crate::node::bind_condition;
use crate::{AggregateCall, AggregateFunction};

/// A value computed from all the rows of a group, for [`Plan::aggregate`](super::Plan::aggregate).
///
/// Aggregates skip NULLs. Of no values, a count is zero and any other aggregate is NULL.
///
/// ```
/// use photic_operators::{col, count, lit};
///
/// let buyers = count(col("customer")).distinct().filter(col("total").gt(lit(0)));
/// assert_eq!(buyers.name(), "count(DISTINCT customer) FILTER (WHERE total > 0)");
/// assert_eq!(buyers.alias("buyers").name(), "buyers");
/// ```
#[derive(Clone, Debug)]
pub struct AggregateExpr {
    function: AggregateFunction,
    argument: Option<Expr>,
    distinct: bool,
    filter: Option<Expr>,
    alias: Option<String>,
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident => $function:expr,)*) => {$(
        $(#[$doc])*
        pub fn $name(argument: Expr) -> AggregateExpr {
            AggregateExpr { function: $function, argument: Some(argument), ..count_all() }
        }
    )*};
}

functions! {
    /// The number of values that are not NULL.
    count => AggregateFunction::Count,
    /// The sum. That of integers or decimals is exact, or else an error.
    sum => AggregateFunction::Sum,
    /// The least value.
    min => AggregateFunction::Min,
    /// The greatest value.
    max => AggregateFunction::Max,
    /// The mean. A decimal's is cut, not rounded, at four more digits.
    avg => AggregateFunction::Avg,
    /// The variance of a sample, which is NULL for one value.
    var_samp => AggregateFunction::Variance { sample: true },
    /// The variance of a population.
    var_pop => AggregateFunction::Variance { sample: false },
    /// The standard deviation of a sample, which is NULL for one value.
    stddev_samp => AggregateFunction::StdDev { sample: true },
    /// The standard deviation of a population.
    stddev_pop => AggregateFunction::StdDev { sample: false },
    /// The values as a list, in no set order. Unlike other aggregates, it keeps NULLs.
    array_agg => AggregateFunction::Collect,
}

/// The values that are not NULL as a list, in no set order.
pub fn collect_list(argument: Expr) -> AggregateExpr {
    let name = format!("collect_list({argument})");
    array_agg(argument.clone()).filter(argument.is_not_null()).alias(name)
}

/// The number of rows.
pub fn count_all() -> AggregateExpr {
    let function = AggregateFunction::Count;
    AggregateExpr { function, argument: None, distinct: false, filter: None, alias: None }
}

impl AggregateExpr {
    /// Takes each value only once in a group.
    #[must_use]
    pub fn distinct(self) -> Self {
        Self { distinct: true, ..self }
    }

    /// Takes only the rows where `condition` is true, as well as any earlier condition.
    #[must_use]
    pub fn filter(self, condition: Expr) -> Self {
        Self { filter: self.filter.into_iter().chain([condition]).reduce(Expr::and), ..self }
    }

    /// Names the column that this aggregate makes.
    #[must_use]
    pub fn alias(self, name: impl Into<String>) -> Self {
        Self { alias: Some(name.into()), ..self }
    }

    /// The name of the column that this aggregate makes: its alias, or else its text.
    pub fn name(&self) -> String {
        self.alias.clone().unwrap_or_else(|| self.to_string())
    }

    pub(crate) fn bind(&self, input: &Schema) -> Result<AggregateCall> {
        let argument = self.argument.as_ref().map(|expr| expr.bind(input)).transpose()?;
        let filter = self.filter.as_ref().map(|expr| bind_condition(expr, input)).transpose()?;
        AggregateCall::new(self.function, argument, self.distinct, filter)
    }
}

impl Display for AggregateExpr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_call(f, self.function, self.distinct, self.argument.as_ref(), self.filter.as_ref())
    }
}
