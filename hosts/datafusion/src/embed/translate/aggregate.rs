//! Aggregates, with or without grouping sets.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::expr::{AggregateFunctionParams, NullTreatment};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{self, AggregateUDF, Expr};
use photic_expr::aggregates::AggregateFunction;
use photic_expr::{Dialect, Flavor, Op, Scalar, TypedExpr, Value};
use photic_plan::{Aggregate, AggregateCall, GroupingSet, Plan};

use super::attempt::{Attempt, decline};
use super::scalar_ops::repeatable;
use super::translator::Translator;
use crate::embed::grouping_sets::each_set;
use crate::embed::registry_aggregate::RegistryAggregate;

impl Translator<'_> {
    pub(super) fn aggregate(
        &mut self,
        node: &logical_expr::Aggregate,
        input: Plan,
    ) -> Attempt<Plan> {
        let schema = node.input.schema();
        let calls = node.aggr_expr.iter().map(|expr| match unaliased(expr) {
            Expr::AggregateFunction(call) => self.aggregate_call(&call.func, &call.params, schema),
            other => decline(format!("{other} is not an aggregate function")),
        });
        let calls = calls.collect::<Attempt<_>>()?;
        let [Expr::GroupingSet(sets)] = &node.group_expr[..] else {
            return Ok(Aggregate { input, keys: self.exprs(&node.group_expr, schema)?, calls }
                .into_plan()?);
        };
        let keys = grouping_set_to_exprlist(&node.group_expr)?;
        let sets = grouping_sets(sets, &keys, node.schema.field(keys.len()).data_type())?;
        Ok(Aggregate { input, keys: self.exprs(keys, schema)?, calls }
            .over_sets(&sets, &mut self.next_id)?)
    }

    pub(super) fn aggregate_call(
        &mut self,
        udaf: &AggregateUDF,
        call: &AggregateFunctionParams,
        schema: &DFSchema,
    ) -> Attempt<AggregateCall> {
        let AggregateFunctionParams { args, distinct, filter, order_by, null_treatment } = call;
        let Some(mut function) = function(udaf) else {
            return decline(format!("Photic has no {} aggregate", udaf.name()));
        };
        let properties = function.properties();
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

        match function.name() {
            // DataFusion spells `count(*)` as `count(1)`.
            "count" if !distinct => {
                arguments.retain(|it| it.as_literal().is_none_or(Scalar::is_null))
            }
            "sum" | "avg" | "median" => arguments = arguments.into_iter().map(unwidened).collect(),
            "percentile_cont" if function.flavor() == Some(Flavor::DataFusion) => {
                arguments = percentile(arguments, order_by.first().is_none_or(|key| key.asc))?
            }
            _ => {}
        }
        if !properties.ignores_order && !order_by.is_empty() {
            let by_key = match function.name() {
                "first_value" => "min_by",
                "last_value" => "max_by",
                name @ ("array_agg" | "string_agg") => name,
                name => return decline(format!("Photic's {name} takes no ORDER BY")),
            };
            function = Dialect::datafusion().aggregate(by_key)?.clone();
            let keys = order_by.iter().map(|key| {
                Ok((
                    self.expr(&key.expr, schema)?,
                    SortOptions { descending: !key.asc, nulls_first: key.nulls_first },
                ))
            });
            arguments.push(TypedExpr::sort_key(keys.collect::<Attempt<Vec<_>>>()?)?);
        }
        Ok(AggregateCall::new(&function, arguments, *distinct, filter)?)
    }
}

pub(super) fn unaliased(expr: &Expr) -> &Expr {
    if let Expr::Alias(alias) = expr { unaliased(&alias.expr) } else { expr }
}

/// Our entry for a built-in aggregate. A user's function of the same name is not ours to run.
pub(super) fn function(udaf: &AggregateUDF) -> Option<AggregateFunction> {
    static BUILT_IN: LazyLock<Vec<Arc<AggregateUDF>>> =
        LazyLock::new(all_default_aggregate_functions);
    let dialect = match udaf.inner().downcast_ref::<RegistryAggregate>() {
        Some(ours) => ours.dialect(),
        None => BUILT_IN.iter().any(|built_in| **built_in == *udaf).then(Dialect::datafusion)?,
    };
    dialect.aggregate(udaf.name()).ok().cloned()
}

/// Drops the host's cast of a small integer to its accumulator's type: we widen as we add.
fn unwidened(argument: TypedExpr) -> TypedExpr {
    use DataType::*;
    match (argument.op(), argument.args()) {
        (Op::Cast(Int64 | Float64), [narrow])
            if matches!(narrow.data_type(), Int8 | Int16 | Int32) =>
        {
            narrow.clone()
        }
        _ => argument,
    }
}

/// The value, and its fraction in ascending order. An exact result has no use for any number of centroids.
fn percentile(arguments: Vec<TypedExpr>, ascends: bool) -> Attempt<Vec<TypedExpr>> {
    let fraction = arguments.get(1).and_then(TypedExpr::as_literal).map(Scalar::value);
    let Some(&Value::Float(fraction)) = fraction else {
        return decline("its fraction is not a constant");
    };
    let fraction = if ascends { fraction } else { 1.0 - fraction };
    Ok(vec![unwidened(arguments[0].clone()), TypedExpr::literal(fraction.into())])
}

/// Each with the host's label: a bit for each of `keys` that it lacks, and above those the number of
/// equal sets before it.
fn grouping_sets(
    sets: &logical_expr::GroupingSet,
    keys: &[&Expr],
    label_type: &DataType,
) -> Attempt<Vec<GroupingSet>> {
    let Some(sets) = each_set(sets).filter(|_| keys.len() <= 64) else {
        return decline("it has too many keys");
    };
    let sets = sets
        .into_iter()
        .map(|set| Vec::from_iter((0..keys.len()).filter(|&at| set.contains(&keys[at]))));
    let mut copies = HashMap::new();
    let labelled = sets.map(|set| {
        let missing =
            (0..keys.len()).fold(0, |bits, key| bits << 1 | i128::from(!set.contains(&key)));
        let earlier = *copies.entry(missing).and_modify(|count| *count += 1).or_insert(0_i128);
        GroupingSet {
            keys: set,
            label: Scalar::new(label_type.clone(), Value::Int(earlier << keys.len() | missing)),
        }
    });
    Ok(labelled.collect())
}
