//! The clauses after a table that DataFusion parses and then drops. Each is honoured or refused.

use datafusion::common::Result;
use datafusion::functions::math::random;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast::{TableFactor, TableSample, TableSampleKind, TableSampleUnit};

use crate::embed::error::{invalid, refuse};

#[derive(Debug)]
pub(super) struct TableClauses;

impl RelationPlanner for TableClauses {
    fn plan_relation(
        &self,
        mut table: TableFactor,
        host: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let Some(sample) = take_sample(&mut table)? else {
            return Ok(RelationPlanning::Original(Box::new(table)));
        };
        let rows = sampled(host.plan(table)?, Some(sample))?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(rows, None))))
    }
}

/// Takes `TABLESAMPLE` from `table`, and refuses any other clause that would change its rows.
pub(crate) fn take_sample(table: &mut TableFactor) -> Result<Option<TableSampleKind>> {
    match table {
        TableFactor::Table {
            name: _,
            alias: _,
            args,
            with_hints: _,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_hints: _,
        } => refuse([
            (version.is_some(), "this form of time travel"),
            (*with_ordinality, "WITH ORDINALITY"),
            (!partitions.is_empty(), "PARTITION after a table"),
            (json_path.is_some(), "a JSON path after a table"),
            (args.as_ref().is_some_and(|it| it.settings.is_some()), "SETTINGS"),
        ])
        .map(|()| sample.take()),
        TableFactor::Function { lateral: _, name: _, args: _, with_ordinality, alias: _ } => {
            refuse([(*with_ordinality, "WITH ORDINALITY")]).map(|()| None)
        }
        TableFactor::Derived { lateral: _, subquery: _, alias: _, sample } => Ok(sample.take()),
        _ => Ok(None),
    }
}

/// As in Spark, a percentage is each row's chance, and a number of rows is a limit.
pub(crate) fn sampled(rows: LogicalPlan, sample: Option<TableSampleKind>) -> Result<LogicalPlan> {
    use TableSampleKind::{AfterTableAlias, BeforeTableAlias};
    let Some(BeforeTableAlias(sample) | AfterTableAlias(sample)) = sample else { return Ok(rows) };
    let TableSample { modifier: _, name: method, quantity, seed, bucket, offset } = *sample;
    refuse([
        (seed.is_some(), "a seed for TABLESAMPLE"),
        (bucket.is_some() || offset.is_some(), "a bucket or offset in TABLESAMPLE"),
    ])?;
    let (size, unit) = quantity.map(|it| (it.value.to_string(), it.unit)).unwrap_or_default();
    let input = LogicalPlanBuilder::from(rows);
    // The standard's BERNOULLI (10) is a percentage.
    let plan = match (unit.or(method.map(|_| TableSampleUnit::Percent)), size.parse::<f64>()) {
        (Some(TableSampleUnit::Rows), _) if let Ok(count) = size.parse() => {
            input.limit(0, Some(count))?
        }
        (Some(TableSampleUnit::Percent), Ok(percent @ 0.0..=100.0)) => {
            input.filter(random().call(Vec::new()).lt(lit(percent / 100.0)))?
        }
        _ => {
            let remedy =
                "give a number of ROWS, or up to 100 PERCENT, as in TABLESAMPLE (10 PERCENT)";
            return Err(invalid(format!("`{size}` is no size for a sample; {remedy}")));
        }
    };
    plan.build()
}
