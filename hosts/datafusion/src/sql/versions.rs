//! The one version of each table that a statement sees: the newest when it first asks.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::Field;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DataFusionError;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{LogicalPlan, TableScan};
use datafusion::physical_plan::ExecutionPlan;
use futures::future::try_join_all;
use photic::Table;

use super::error::Error;
use super::tables::{DeltaTable, Refresh, TableVersion, same_table};
use crate::embed::planner::PhoticPlanner;

#[derive(Default)]
pub(crate) struct Versions {
    seen: Vec<(DeltaTable, TableVersion)>,
    /// The tables that the bound plans read, each with whether it is the newest version.
    read: Vec<(Table, bool)>,
}

impl Versions {
    /// The version of each of `tables`. The logs that have not been read yet are read at once.
    pub(super) async fn of(&mut self, tables: &[DeltaTable]) -> Result<Vec<TableVersion>, Error> {
        let mut new: Vec<DeltaTable> = Vec::new();
        for table in tables {
            if !self.seen.iter().map(|(seen, _)| seen).chain(&new).any(|seen| seen.is(table)) {
                new.push(table.clone());
            }
        }
        let versions = try_join_all(new.iter().map(DeltaTable::newest)).await?;
        self.seen.extend(new.into_iter().zip(versions));
        let version = |table| self.seen.iter().find(|(seen, _)| seen.is(table));
        Ok(tables.iter().filter_map(version).map(|(_, version)| version.clone()).collect())
    }

    /// Whether a bound plan depends on the present rows of `table`, even through a view.
    pub(super) fn has_read(&self, table: &Table) -> bool {
        self.present().any(|read| same_table(read, table))
    }

    /// The versions that the bound plans take for their tables' present rows.
    pub(super) fn present(&self) -> impl Iterator<Item = &Table> {
        self.read.iter().filter(|(_, is_newest)| *is_newest).map(|(table, _)| table)
    }

    /// The versions that the bound plans read.
    pub(super) fn bound(&self) -> impl Iterator<Item = &Table> {
        self.read.iter().map(|(table, _)| table)
    }

    /// The version that `scan` reads, if it is of a Delta table and has one yet.
    pub(super) fn scanned_by(&self, scan: &TableScan) -> Option<&Table> {
        let table = scanned(scan)?;
        self.seen.iter().find(|(seen, _)| seen.is(&table)).map(|(_, version)| &version.table)
    }

    /// Swaps each Delta table in `plan` for a scan of its version.
    pub(crate) async fn bind(
        &mut self,
        plan: LogicalPlan,
        state: &dyn Session,
    ) -> Result<LogicalPlan, Error> {
        let mut tables = Vec::new();
        plan.apply_with_subqueries(|node| {
            tables.extend(delta_table(node));
            Ok(TreeNodeRecursion::Continue)
        })?;
        if tables.is_empty() {
            return Ok(plan);
        }
        let versions = self.of(&tables).await?;
        let each = || tables.iter().zip(&versions);
        let providers =
            try_join_all(each().map(|(table, version)| table.provider(version, state))).await?;
        let read = each().map(|(named, it)| (it.table.clone(), named.refresh() != Refresh::Never));
        self.read.extend(read);

        let bound = plan.transform_up_with_subqueries(|node| {
            let at = delta_table(&node).and_then(|ours| tables.iter().position(|t| t.is(&ours)));
            match (node, at) {
                (LogicalPlan::TableScan(scan), Some(at)) => {
                    let scan = rebound(scan, &providers[at]).map_err(Error::into_inner)?;
                    Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
                }
                (other, _) => Ok(Transformed::no(other)),
            }
        });
        Ok(bound?.data)
    }
}

fn delta_table(node: &LogicalPlan) -> Option<DeltaTable> {
    let LogicalPlan::TableScan(scan) = node else { return None };
    scanned(scan)
}

fn scanned(scan: &TableScan) -> Option<DeltaTable> {
    source_as_provider(&scan.source).ok()?.downcast_ref().cloned()
}

/// `scan` over `provider`, which may have gained columns since a view of it was planned.
fn rebound(scan: TableScan, provider: &Arc<dyn TableProvider>) -> Result<TableScan, Error> {
    let (schema, planned) = (provider.schema(), scan.projected_schema.fields());
    let position = |field: &Arc<Field>| match schema.fields().find(field.name()) {
        Some((at, now)) if now == field => Ok(at),
        _ => Err(Error::invalid(format!(
            "column `{}` of `{}` has changed since it was planned; create the view again, or rerun",
            field.name(),
            scan.table_name
        ))),
    };
    let projection = match schema.fields() == planned {
        true => None,
        false => Some(planned.iter().map(position).collect::<Result<_, _>>()?),
    };
    Ok(TableScan { source: provider_as_source(provider.clone()), projection, ..scan })
}

/// Photic's planner for a query that is made on a session's context, whose tables have no versions
/// yet.
#[derive(Debug)]
pub(super) struct VersionedPlanner(pub(super) PhoticPlanner);

#[async_trait]
impl QueryPlanner for VersionedPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        state: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let bound = Versions::default().bind(plan.clone(), state).await;
        self.0.create_physical_plan(&bound.map_err(Error::into_inner)?, state).await
    }
}
