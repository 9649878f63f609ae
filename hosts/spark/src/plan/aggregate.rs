//! Aggregates, and the grouping sets that Spark spells as an aggregate over an expand.

use photic_expr::aggregates::AggregateFunction;
use photic_expr::{Op, Scalar, TypedExpr};
use photic_kernels::Result;
use photic_plan::{Aggregate, AggregateCall, GroupingSet, Node, Phase, Plan};

use super::builder::Builder;
use super::fragment::Fragment;
use crate::expression::dialect;
use crate::functions::aggregates;
use crate::wire::steps::{Call, CallPhase, Root};

impl Builder {
    pub(super) fn bind_aggregate(
        &mut self,
        input: Plan,
        keys: &[Root],
        calls: &[Call],
    ) -> Result<Aggregate> {
        let columns = input.columns();
        let (keys, mut computed) = (self.expressions.bind_all(keys, &columns)?, columns.clone());
        let mut bound = Vec::new();
        for call in calls {
            match call.phase {
                CallPhase::Complete => bound.push(self.bind_call(call, &columns)?),
                CallPhase::Partial => {
                    // Each column of the state has a call, and one that Spark may compute cannot be repeated.
                    let mut call = self.bind_call(call, &columns)?;
                    let filter = call.filter.clone();
                    for argument in call.arguments.iter_mut().filter(|it| it.is_volatile()) {
                        computed.push(guarded(argument, filter.as_ref())?);
                        *argument =
                            TypedExpr::column(computed.len() - 1, argument.data_type().clone());
                    }
                    bound.extend(call.partial()?);
                }
                CallPhase::Merge => {
                    let state = self.expressions.bind_all(&call.args, &columns)?;

                    bound.extend(
                        AggregateCall::new(&function(call)?, state[..1].to_vec(), false, None)?
                            .merge(state)?,
                    );
                }
            }
        }
        Ok(Aggregate { input: self.select(input, computed)?, keys, calls: bound })
    }

    pub(super) fn bind_call(&self, call: &Call, columns: &[TypedExpr]) -> Result<AggregateCall> {
        let arguments = self.expressions.bind_all(&call.args, columns)?;
        let filter =
            call.filter.as_ref().map(|it| self.expressions.bind(it, columns)).transpose()?;
        AggregateCall::new(&function(call)?, arguments, false, filter)
    }

    /// Two steps at once: an expand, and the aggregate that reads it.
    pub(super) fn aggregate_expanded(
        &mut self,
        projections: &[Vec<Root>],
        keys: &[Root],
        calls: &[Call],
    ) -> Result<Fragment> {
        let input = self.input()?;
        let projections = self.bind_projections(projections, &input)?;
        let expanded = self.expand(input.clone(), projections.clone())?;
        self.results.push(expanded.clone());
        self.expressions.begin(self.results.len());
        let aggregate = self.bind_aggregate(expanded, keys, calls)?;
        match self.as_grouping_sets(input, &projections, &aggregate)? {
            Some(plan) => Ok(plan.into()),
            None => Ok(aggregate.into_plan()?.into()),
        }
    }

    /// The same groups from one pass over `input`, if the projections differ only in constant keys.
    fn as_grouping_sets(
        &self,
        input: Plan,
        projections: &[Vec<TypedExpr>],
        aggregate: &Aggregate,
    ) -> Result<Option<Plan>> {
        let Aggregate { keys, calls, .. } = aggregate;
        let is_everywhere = |column: &usize| {
            projections
                .iter()
                .all(|it| it.get(*column).is_some_and(|it| *it == projections[0][*column]))
        };
        let mut read = calls.iter().flat_map(AggregateCall::exprs).flat_map(TypedExpr::columns);
        let keys: Option<Vec<_>> = keys.iter().map(TypedExpr::as_column).collect();
        // A coarser set is merged from a finer one's groups, and not in the order of the rows.
        let rolls_up = |call: &AggregateCall| {
            call.phase == Phase::Complete && call.function.function().properties().ignores_order
        };
        let is_plain = calls.iter().all(rolls_up)
            && projections.iter().flatten().all(|it| !it.can_fail() && !it.is_volatile())
            && read.all(|column| is_everywhere(&column));
        let Some(keys) = keys.filter(|_| is_plain) else { return Ok(None) };

        // Every set has this constant, since a set without keys would have a row even for no input.
        let mut set_keys = vec![TypedExpr::literal(true.into())];
        let mut sets = Vec::new();
        for (projection, label) in projections.iter().zip(0_i32..) {
            let mut set = GroupingSet { keys: vec![0], label: label.into() };
            for expr in
                keys.iter().map(|&key| &projection[key]).filter(|it| it.as_literal().is_none())
            {
                if !set_keys.contains(expr) {
                    set_keys.push(expr.clone());
                }
                set.keys.extend(set_keys.iter().position(|known| known == expr));
            }
            sets.push(set);
        }
        let mut calls = calls.clone();
        for expr in calls.iter_mut().flat_map(AggregateCall::exprs_mut) {
            *expr = expr.replace(&mut |part| Some(projections[0][part.as_column()?].clone()));
        }
        let node = Aggregate { input, keys: set_keys.clone(), calls };
        let grouped = node.over_sets(&sets, &mut self.first_shared_id())?;

        let label = grouped.column(set_keys.len());
        let key = |&key: &usize| {
            let own = |expr: &TypedExpr| set_keys.iter().position(|known| known == expr);
            let values = projections.iter().map(|it| &it[key]);
            let mut varying =
                values.clone().filter(|it| !it.as_literal().is_some_and(Scalar::is_null));
            // A key that a set lacks is NULL there already.
            if let Some(at) = varying.next().and_then(own).filter(|at| *at > 0)
                && values.clone().zip(&sets).all(|(it, set)| match it.as_literal() {
                    Some(constant) => constant.is_null() && !set.keys.contains(&at),
                    None => own(it) == Some(at),
                })
            {
                return Ok(grouped.column(at));
            }
            let branches = values.zip(&sets).flat_map(|(it, set)| {
                let value = own(it).map_or_else(|| it.clone(), |at| grouped.column(at));
                [TypedExpr::literal(set.label.clone()), value]
            });
            let null = TypedExpr::literal(Scalar::null(projections[0][key].data_type().clone()));
            let args = [label.clone()].into_iter().chain(branches).chain([null]).collect();
            TypedExpr::call(Op::SimpleCase, args)?.cast(projections[0][key].data_type())
        };
        let results = grouped.columns().into_iter().skip(set_keys.len() + 1).map(Ok);
        let exprs = keys.iter().map(key).chain(results).collect::<Result<_>>()?;
        Plan::new(Node::Project { input: grouped, exprs }).map(Some)
    }
}

fn function(call: &Call) -> Result<AggregateFunction> {
    let built_in = || dialect(call.is_ansi).aggregate(&call.name).cloned();
    aggregates::find(&call.name).map_or_else(built_in, Ok)
}

/// `argument`, which then fails for no row that `filter` rejects.
fn guarded(argument: &TypedExpr, filter: Option<&TypedExpr>) -> Result<TypedExpr> {
    let Some(filter) = filter else { return Ok(argument.clone()) };
    let null = TypedExpr::literal(Scalar::null(argument.data_type().clone()));
    TypedExpr::call(Op::Case, vec![filter.clone(), argument.clone(), null])
}
