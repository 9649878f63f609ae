//! The analyzer rules, and how they and the checked optimizer rules go into a session.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, JoinType, NullEquality, Result, config_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::{Expr, ExprSchemable, Join, LogicalPlan};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::optimizer::{Analyzer, AnalyzerRule, Optimizer};

use super::table_clauses::TableClauses;
use super::{outer_types, using};
use crate::embed::error::invalid;
use crate::embed::rewrite::analyzer::analyze;
use crate::embed::rewrite::checked_calls::{check_call, check_time_range};
use crate::embed::rewrite::coercion::{
    coerce_node, coerce_operands, common_type, convert, with_types,
};
use crate::embed::rewrite::{nodes, optimizer, plan_size};

/// Puts our rules in place of DataFusion's. Those that the embedder has added stay.
pub(crate) fn add_to(state: &mut SessionStateBuilder) {
    let rules = &mut state.analyzer().get_or_insert_with(Analyzer::new).rules;
    if rules.iter().all(|rule| rule.name() != BeforeCoercion.name()) {
        let coercion = rules.iter().position(|rule| rule.name() == TypeCoercion::new().name());
        rules.insert(coercion.unwrap_or(0), Arc::new(BeforeCoercion));
        rules.push(Arc::new(AfterCoercion));
        state.relation_planners().get_or_insert_default().push(Arc::new(TableClauses));
    }
    optimizer::replace_built_in(state.optimizer().get_or_insert_with(Optimizer::new));
}

/// Refuses what DataFusion may have bound wrongly, and casts where its coercion would lose values.
#[derive(Debug)]
struct BeforeCoercion;

impl AnalyzerRule for BeforeCoercion {
    fn name(&self) -> &str {
        "photic_before_coercion"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        if config.extensions.get::<BoundByPhotic>().is_some() {
            return Ok(plan);
        }
        plan_size::check_plan(&plan)?;
        check_select_list(&plan)?;
        let plan = outer_types::refresh(using::check(plan)?, config)?;
        Ok(plan.transform_up_with_subqueries(|node| coerce_node(node, coerce_comparisons))?.data)
    }
}

/// Gives the plan the rewrites that one from our own binder gets.
#[derive(Debug)]
struct AfterCoercion;

impl AnalyzerRule for AfterCoercion {
    fn name(&self) -> &str {
        "photic_after_coercion"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        if config.extensions.get::<BoundByPhotic>().is_some() {
            return Ok(plan);
        }
        let plan = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Join(join) if is_multiset_operation(&join) => {
                nodes::pair_duplicates(join).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        });
        let plan = analyze(plan?.data, |node| coerce_node(node, coerce_and_check))?;
        TypeCoercion::new().analyze(plan, config)
    }
}

/// A bare `FROM t`, which DataFusion takes for a select list of no columns.
fn check_select_list(plan: &LogicalPlan) -> Result<()> {
    use LogicalPlan::{Filter, Join, Limit, Projection, Sort, SubqueryAlias, TableScan};
    fn is_from_clause(plan: &LogicalPlan) -> bool {
        match plan {
            Filter(filter) => is_from_clause(&filter.input),
            _ => matches!(plan, TableScan(_) | SubqueryAlias(_) | Join(_)),
        }
    }
    match plan {
        Limit(_) | Sort(_) => check_select_list(plan.inputs()[0]),
        Projection(list) if list.expr.is_empty() && is_from_clause(&list.input) => {
            Err(invalid("a query selects no columns; name some, or write SELECT *"))
        }
        _ => Ok(()),
    }
}

/// `INTERSECT ALL` or `EXCEPT ALL`, which DataFusion plans as if one match did for every duplicate.
fn is_multiset_operation(join: &Join) -> bool {
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && join.filter.is_none()
        && [&join.left, &join.right].iter().all(|it| it.schema().fields().len() == join.on.len())
        && !matches!(*join.left, LogicalPlan::Distinct(_))
}

fn coerce_comparisons(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut node| {
        let mut changed = coerce_operands(&mut node, schema);
        if let Expr::InSubquery(InSubquery { expr: value, subquery, .. })
        | Expr::SetComparison(SetComparison { expr: value, subquery, .. }) = &mut node
            && let [column] = &subquery.subquery.schema().fields()[..]
            && let Some(to) = common_type(&[value.get_type(schema)?, column.data_type().clone()])
        {
            convert(value, &to, schema);
            subquery.subquery = with_types(&subquery.subquery, &[Some(to)])?;
            changed = true;
        }
        Ok(Transformed::new_transformed(node, changed))
    })
}

fn coerce_and_check(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut node| {
        let changed = coerce_operands(&mut node, schema)
            | check_call(&mut node, schema)
            | check_time_range(&mut node, schema);
        Ok(Transformed::new_transformed(node, changed))
    })
}

/// In a statement's configuration, says that its plans come from our binder and need neither rule.
#[derive(Clone, Debug)]
pub(crate) struct BoundByPhotic;

impl ConfigExtension for BoundByPhotic {
    const PREFIX: &'static str = "photic_binder";
}

impl ExtensionOptions for BoundByPhotic {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(Self)
    }

    fn set(&mut self, key: &str, _: &str) -> Result<()> {
        config_err!("there is no setting {key}")
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        Vec::new()
    }
}
