//! A [`PhoticTable`] under a planner that is not ours: its scan runs alone.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, Result, plan_err, project_schema};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use photic_expr::TypedExpr;
use photic_plan::{Node, Plan};

use super::error::to_host;
use super::exec::PhoticExec;
use super::fragment::Fragment;
use super::table::PhoticTable;
use super::translate::Translator;

impl PhoticTable {
    /// What the scan applies for `filter`, and how well. One that can fail must also stay above the
    /// scan, with the conditions that may be there to guard it.
    fn pushed_down(&self, filter: &Expr) -> Option<(TypedExpr, TableProviderFilterPushDown)> {
        use TableProviderFilterPushDown::{Exact, Inexact};
        let schema = DFSchema::try_from(self.schema()).ok()?;
        let filter = unnormalize_col(filter.clone());
        let filter = Translator::new(&ExecutionProps::new()).native_expr(&filter, &schema)?;
        Some((filter.as_early_filter()?, if filter.can_fail() { Inexact } else { Exact }))
    }

    fn read(
        &self,
        columns: Option<&[usize]>,
        filters: Vec<TypedExpr>,
        fetch: Option<usize>,
    ) -> photic_operators::Result<Plan> {
        let mut input = self.plan.clone();
        if let Some(predicate) = TypedExpr::all(filters) {
            input = Plan::new(Node::Filter { input, predicate })?;
        }
        if let Some(columns) = columns {
            let exprs = columns.iter().map(|&column| input.column(column)).collect();
            input = Plan::new(Node::Project { input, exprs })?;
        }
        if fetch.is_some() { Plan::new(Node::Limit { input, skip: 0, fetch }) } else { Ok(input) }
    }
}

#[async_trait]
impl TableProvider for PhoticTable {
    fn schema(&self) -> SchemaRef {
        self.plan.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.pushed_down(filter) {
            Some((_, support)) => support,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = project_schema(&self.schema(), projection.as_ref())?;
        let applied = filters.iter().map(|filter| Some(self.pushed_down(filter)?.0));
        let Some(filters) = applied.collect() else {
            return plan_err!(
                "the scan was given a filter that it refused; apply it above the scan"
            );
        };
        let fragment = Fragment::new(self.read(projection, filters, limit).map_err(to_host)?);
        Ok(Arc::new(PhoticExec::new(fragment.into(), schema, Vec::new(), self.executor.clone())))
    }
}
