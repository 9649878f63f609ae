//! Where we read a plan otherwise than DataFusion's consumer does.

use std::sync::Arc;

use datafusion_substrait::extensions::Extensions;
use datafusion_substrait::logical_plan::consumer::{
    SubstraitConsumer, from_aggregate_rel, from_read_rel,
};
use datafusion_substrait::substrait::proto::read_rel::ReadType;
use datafusion_substrait::substrait::proto::{AggregateRel, Plan, ReadRel};
use parking_lot::Mutex;
use photic::ErrorKind;
use photic_datafusion::datafusion::catalog::TableProvider;
use photic_datafusion::datafusion::common::{DFSchema, Result, TableReference, not_impl_err};
use photic_datafusion::datafusion::execution::{FunctionRegistry, SessionState};
use photic_datafusion::datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use photic_datafusion::{Error, Session};

use super::read;

pub(super) struct Consumer<'a> {
    session: &'a Session,
    state: SessionState,
    extensions: Extensions,
    is_from_datafusion: bool,
    /// The columns of the queries around a subquery, from the outermost.
    outer_schemas: Mutex<Vec<Arc<DFSchema>>>,
}

impl<'a> Consumer<'a> {
    pub(super) fn new(plan: &Plan, session: &'a Session) -> Result<Self> {
        Ok(Self {
            session,
            state: session.context().state(),
            extensions: (&plan.extensions).try_into()?,
            is_from_datafusion: plan.version.as_ref().is_some_and(|it| it.producer == "datafusion"),
            outer_schemas: Mutex::default(),
        })
    }
}

#[async_trait::async_trait]
impl SubstraitConsumer for Consumer<'_> {
    /// A plan may name DataFusion's own defaults, `datafusion.public`, and mean ours.
    async fn resolve_table_ref(
        &self,
        name: &TableReference,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        let name = match (name.catalog(), name.schema()) {
            (Some("datafusion"), Some(schema)) => TableReference::partial(schema, name.table()),
            _ => name.clone(),
        };
        let is_default = name.catalog().is_none() && name.schema() == Some("public");
        let table = match self.session.table(&name).await {
            Err(error) if is_default && error.kind() == ErrorKind::InvalidInput => {
                self.session.table(&TableReference::bare(name.table())).await
            }
            outcome => outcome,
        };
        table.map(Some).map_err(Error::into_inner)
    }

    fn get_extensions(&self) -> &Extensions {
        &self.extensions
    }

    fn get_function_registry(&self) -> &impl FunctionRegistry {
        &self.state
    }

    async fn consume_read(&self, rel: &ReadRel) -> Result<LogicalPlan> {
        match &rel.read_type {
            Some(ReadType::NamedTable(table)) => read::named_table(&table.names, rel, self).await,
            Some(ReadType::VirtualTable(_)) if rel.filter.is_none() && rel.projection.is_none() => {
                from_read_rel(self, rel).await
            }
            // DataFusion's consumer would take a file's name for a table's, and skip a filter on values.
            _ => not_impl_err!("a Substrait read of anything but a named table or plain values"),
        }
    }

    /// Substrait has the number of the grouping set after the measures. DataFusion's plans refer to
    /// it before them, and say so only from version 56.
    async fn consume_aggregate(&self, rel: &AggregateRel) -> Result<LogicalPlan> {
        let plan = from_aggregate_rel(self, rel).await?;
        if !self.is_from_datafusion || rel.groupings.len() < 2 || rel.common.is_some() {
            return Ok(plan);
        }
        let mut columns = plan.schema().columns();
        let keys = columns.len() - rel.measures.len() - 1;
        columns[keys..].rotate_right(1);
        LogicalPlanBuilder::from(plan).project(columns.into_iter().map(Expr::Column))?.build()
    }

    fn push_outer_schema(&self, schema: Arc<DFSchema>) {
        self.outer_schemas.lock().push(schema);
    }

    fn pop_outer_schema(&self) {
        self.outer_schemas.lock().pop();
    }

    fn get_outer_schema(&self, steps_out: usize) -> Option<Arc<DFSchema>> {
        self.outer_schemas.lock().iter().rev().nth(steps_out.checked_sub(1)?).cloned()
    }
}
