//! Aggregates.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::functions_aggregate as builtin;
use datafusion::logical_expr::expr::{AggregateFunctionParams, NullTreatment};
use datafusion::logical_expr::{self, AggregateUDF, Expr};
use photic_expr::{Op, TypedExpr};
use photic_plan::{Aggregate, AggregateCall, AggregateFunction, Node, Plan};

use super::attempt::{Attempt, decline};
use super::scalar_ops::repeatable;
use super::translator::Translator;

impl Translator<'_> {
    pub(super) fn aggregate(
        &mut self,
        node: &logical_expr::Aggregate,
        input: Plan,
    ) -> Attempt<Plan> {
        if let [Expr::GroupingSet(_)] = node.group_expr[..] {
            return decline("Photic has no grouping sets");
        }
        let schema = node.input.schema();
        let keys = self.exprs(&node.group_expr, schema)?;
        let calls = node.aggr_expr.iter().map(|call| self.aggregate_call(call, schema));
        let calls = calls.collect::<Attempt<_>>()?;
        Ok(Plan::new(Node::Aggregate(Aggregate { input, keys, calls }))?)
    }

    fn aggregate_call(&mut self, expr: &Expr, schema: &DFSchema) -> Attempt<AggregateCall> {
        let call = match expr {
            Expr::Alias(alias) => return self.aggregate_call(&alias.expr, schema),
            Expr::AggregateFunction(call) => call,
            other => return decline(format!("{other} is not an aggregate function")),
        };
        let AggregateFunctionParams { args, distinct, filter, order_by, null_treatment } =
            &call.params;
        let name = call.func.name();
        let (Some(function), [argument]) = (function(&call.func), &args[..]) else {
            return decline(format!("Photic has no {name} aggregate of these arguments"));
        };
        let collects = function == AggregateFunction::Collect;
        if collects && !order_by.is_empty() {
            return decline(format!("Photic's {name} takes no ORDER BY"));
        }
        let mut filter =
            filter.as_ref().map(|filter| self.predicate(filter, schema)).transpose()?;
        let argument = self.expr(argument, schema)?;
        if collects && *null_treatment == Some(NullTreatment::IgnoreNulls) {
            let is_null = TypedExpr::call(Op::IsNull, vec![repeatable(&argument)?.clone()])?;
            let is_value = TypedExpr::call(Op::Not, vec![is_null])?;
            filter = TypedExpr::all(filter.into_iter().chain([is_value]));
        }

        // DataFusion spells `count(*)` as `count(1)`.
        let is_never_null = argument.as_literal().is_some_and(|value| !value.is_null());
        let argument = match function {
            AggregateFunction::Count if is_never_null && !distinct => None,
            AggregateFunction::Sum | AggregateFunction::Avg => Some(unwidened(argument)),
            _ => Some(argument),
        };
        Ok(AggregateCall::new(function, argument, *distinct, filter)?)
    }
}

/// What a built-in aggregate computes. A user's function of the same name is not ours to run.
fn function(udaf: &AggregateUDF) -> Option<AggregateFunction> {
    use AggregateFunction::*;
    let (function, builtin) = match udaf.name() {
        "count" => (Count, builtin::count::count_udaf()),
        "sum" => (Sum, builtin::sum::sum_udaf()),
        "min" => (Min, builtin::min_max::min_udaf()),
        "max" => (Max, builtin::min_max::max_udaf()),
        "bool_and" => (Min, builtin::bool_and_or::bool_and_udaf()),
        "bool_or" => (Max, builtin::bool_and_or::bool_or_udaf()),
        "avg" => (Avg, builtin::average::avg_udaf()),
        "var" => (Variance { sample: true }, builtin::variance::var_samp_udaf()),
        "var_pop" => (Variance { sample: false }, builtin::variance::var_pop_udaf()),
        "stddev" => (StdDev { sample: true }, builtin::stddev::stddev_udaf()),
        "stddev_pop" => (StdDev { sample: false }, builtin::stddev::stddev_pop_udaf()),
        "array_agg" => (Collect, builtin::array_agg::array_agg_udaf()),
        _ => return None,
    };
    (*udaf == *builtin).then_some(function)
}

/// Drops the host's cast of a small integer to its accumulator's type: we widen as we add.
fn unwidened(argument: TypedExpr) -> TypedExpr {
    use DataType::*;
    match (argument.op(), argument.args()) {
        (Op::Cast(Int64), [narrow]) if matches!(narrow.data_type(), Int8 | Int16 | Int32) => {
            narrow.clone()
        }
        _ => argument,
    }
}
