//! Another engine's plan, over the session's tables.

mod consumer;
mod read;

use std::panic::AssertUnwindSafe;

use datafusion_substrait::logical_plan::consumer::from_substrait_plan_with_consumer;
use datafusion_substrait::substrait::proto::Plan;
use futures::FutureExt;
use photic_datafusion::datafusion::common::DataFusionError;
use photic_datafusion::{Rows, Session};
use prost::Message;

use self::consumer::Consumer;
use crate::error::{Result, invalid};

pub(crate) fn decode(bytes: &[u8]) -> Result<Plan> {
    let cause = match Plan::decode(bytes) {
        Ok(plan) if !plan.relations.is_empty() => return Ok(plan),
        Ok(_) => "it has no relation".into(),
        Err(cause) if cause.to_string().contains("recursion limit") => {
            return Err(invalid(
                "the Substrait plan nests more than 100 messages; split it up, or write SQL",
            ));
        }
        Err(cause) => cause.to_string(),
    };
    Err(invalid(format!(
        "cannot read the Substrait plan: {cause}; give a Plan in protobuf's binary form"
    )))
}

pub(crate) async fn run(plan: &Plan, session: &Session) -> Result<Rows> {
    let converted =
        async { from_substrait_plan_with_consumer(&Consumer::new(plan, session)?, plan).await };
    // DataFusion's consumer panics where a plan lacks an input, or refers to a column that is not there.
    let cause = match AssertUnwindSafe(converted).catch_unwind().await {
        Ok(Ok(plan)) => return Ok(session.run_plan(plan).await?),
        Ok(Err(DataFusionError::Substrait(cause))) => cause,
        Ok(Err(other)) => return Err(other.into()),
        Err(_) => "a part is missing, or a reference is out of range".into(),
    };
    Err(invalid(format!("cannot run the Substrait plan: {cause}; make it another way")))
}
