//! Another engine's plan, over the session's tables.

use std::sync::Arc;

use adbc_core::error::Status;
use datafusion_substrait::extensions::Extensions;
use datafusion_substrait::logical_plan::consumer::{
    SubstraitConsumer, from_substrait_plan_with_consumer,
};
use datafusion_substrait::substrait::proto::Plan;
use photic_datafusion::datafusion::catalog::TableProvider;
use photic_datafusion::datafusion::common::{self, TableReference};
use photic_datafusion::datafusion::execution::{FunctionRegistry, SessionState};
use photic_datafusion::{Error, Rows, Session};
use prost::Message;

use crate::error::{Result, failure};

pub(crate) fn decode(bytes: &[u8]) -> Result<Plan> {
    let remedy = "give a Plan in protobuf's binary form";
    Plan::decode(bytes).map_err(|cause| {
        failure(Status::InvalidArguments, format!("this is not Substrait: {cause}; {remedy}"))
    })
}

pub(crate) async fn run(plan: &Plan, session: &Session) -> Result<Rows> {
    let consumer = Consumer {
        session,
        state: session.context().state(),
        extensions: (&plan.extensions).try_into()?,
    };
    Ok(session.run_plan(from_substrait_plan_with_consumer(&consumer, plan).await?).await?)
}

struct Consumer<'a> {
    session: &'a Session,
    state: SessionState,
    extensions: Extensions,
}

#[async_trait::async_trait]
impl SubstraitConsumer for Consumer<'_> {
    async fn resolve_table_ref(
        &self,
        name: &TableReference,
    ) -> common::Result<Option<Arc<dyn TableProvider>>> {
        // A plan from DataFusion may name that engine's own defaults.
        let name = match (name.catalog(), name.schema()) {
            (Some("datafusion"), Some("public")) => TableReference::bare(name.table()),
            (Some("datafusion"), Some(schema)) => TableReference::partial(schema, name.table()),
            _ => name.clone(),
        };
        self.session.table(&name).await.map(Some).map_err(Error::into_inner)
    }

    fn get_extensions(&self) -> &Extensions {
        &self.extensions
    }

    fn get_function_registry(&self) -> &impl FunctionRegistry {
        &self.state
    }
}
