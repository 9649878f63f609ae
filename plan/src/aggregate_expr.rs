//! Aggregates as users write them: over columns known by name, with types still unchecked.

use std::fmt::{self, Display, Formatter};

use photic_expr::Expr;
use photic_expr::aggregates::AggregateFunction;

use crate::explain::write_call;
use crate::{AggregateCall, Plan, Result};

/// A value computed from all the rows of a group, for [`Plan::aggregate`].
///
/// Aggregates skip NULLs. Of no values, a count is zero and any other aggregate is NULL. That is
/// in the default dialect: see [`Plan::with_dialect`].
///
/// ```
/// use photic_expr::{col, lit};
/// use photic_plan::count;
///
/// let buyers = count(col("customer")).distinct().filter(col("total").gt(lit(0)));
/// assert_eq!(buyers.name(), "count(DISTINCT customer) FILTER (WHERE total > 0)");
/// assert_eq!(buyers.alias("buyers").name(), "buyers");
/// ```
#[derive(Clone, Debug)]
pub struct AggregateExpr {
    callee: Callee,
    arguments: Vec<Expr>,
    distinct: bool,
    filter: Option<Expr>,
    alias: Option<String>,
}

#[derive(Clone, Debug)]
enum Callee {
    /// Whichever the plan's dialect has under this name.
    Named(String),
    Given(AggregateFunction),
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(argument: Expr) -> AggregateExpr {
            AggregateExpr::function(stringify!($name), [argument])
        }
    )*};
}

functions! {
    /// The number of values that are not NULL.
    count,
    /// The sum. That of integers or decimals is exact, or else an error.
    sum,
    /// The least value.
    min,
    /// The greatest value.
    max,
    /// The mean. A decimal's is cut, not rounded, at four more digits.
    avg,
    /// The variance of a sample, which is NULL for one value.
    var_samp,
    /// The variance of a population.
    var_pop,
    /// The standard deviation of a sample, which is NULL for one value.
    stddev_samp,
    /// The standard deviation of a population.
    stddev_pop,
    /// The values as a list, in no set order. Unlike other aggregates, it keeps NULLs.
    array_agg,
}

/// The values that are not NULL as a list, in no set order.
pub fn collect_list(argument: Expr) -> AggregateExpr {
    let name = format!("collect_list({argument})");
    array_agg(argument.clone()).filter(argument.is_not_null()).alias(name)
}

/// The number of rows.
pub fn count_all() -> AggregateExpr {
    AggregateExpr::function("count", [])
}

impl AggregateExpr {
    /// A call of the aggregate that has this name in the plan's dialect.
    pub fn function(name: impl Into<String>, arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self::new(Callee::Named(name.into()), arguments)
    }

    /// A call of `function`, such as a user-defined aggregate.
    pub fn call(function: AggregateFunction, arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self::new(Callee::Given(function), arguments)
    }

    fn new(callee: Callee, arguments: impl IntoIterator<Item = Expr>) -> Self {
        let arguments = arguments.into_iter().collect();
        Self { callee, arguments, distinct: false, filter: None, alias: None }
    }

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

    pub(crate) fn bind(&self, input: &Plan) -> Result<AggregateCall> {
        let function = match &self.callee {
            Callee::Named(name) => input.dialect().aggregate(name)?,
            Callee::Given(function) => function,
        };
        let arguments =
            self.arguments.iter().map(|expr| input.bind(expr)).collect::<Result<_>>()?;
        let filter = self.filter.as_ref().map(|expr| input.bind_condition(expr, input.schema()));
        AggregateCall::new(function, arguments, self.distinct, filter.transpose()?)
    }
}

impl Display for AggregateExpr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = match &self.callee {
            Callee::Named(name) => name,
            Callee::Given(function) => function.name(),
        };
        write_call(f, name, self.distinct, &self.arguments, self.filter.as_ref())
    }
}
