//! Aggregates.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::expr::{AggregateFunctionParams, NullTreatment};
use datafusion::logical_expr::{self, AggregateUDF, Expr};
use photic_expr::aggregates::AggregateFunction;
use photic_expr::{Dialect, Op, Scalar, TypedExpr};
use photic_plan::{Aggregate, AggregateCall, Node, Plan};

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
        let Some(function) = function(&call.func) else {
            return decline(format!("Photic has no {name} aggregate"));
        };
        let properties = function.properties();
        if !properties.ignores_order && !order_by.is_empty() {
            return decline(format!("Photic's {name} takes no ORDER BY"));
        }
        let mut filter =
            filter.as_ref().map(|filter| self.predicate(filter, schema)).transpose()?;
        let mut arguments = self.exprs(args, schema)?;
        if !properties.skips_nulls
            && *null_treatment == Some(NullTreatment::IgnoreNulls)
            && let Some(argument) = arguments.first()
        {
            let is_null = TypedExpr::call(Op::IsNull, vec![repeatable(argument)?.clone()])?;
            let is_value = TypedExpr::call(Op::Not, vec![is_null])?;
            filter = TypedExpr::all(filter.into_iter().chain([is_value]));
        }

        if properties.counts_rows && !distinct {
            // DataFusion spells `count(*)` as `count(1)`.
            arguments.retain(|argument| argument.as_literal().is_none_or(Scalar::is_null));
        } else if matches!(name, "sum" | "avg") {
            arguments = arguments.into_iter().map(unwidened).collect();
        }
        Ok(AggregateCall::new(&function, arguments, *distinct, filter)?)
    }
}

/// Our entry for a built-in aggregate. A user's function of the same name is not ours to run.
fn function(udaf: &AggregateUDF) -> Option<AggregateFunction> {
    static BUILT_IN: LazyLock<Vec<Arc<AggregateUDF>>> =
        LazyLock::new(all_default_aggregate_functions);
    let function = Dialect::datafusion().aggregate(udaf.name()).ok()?.clone();
    BUILT_IN.iter().any(|built_in| **built_in == *udaf).then_some(function)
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
