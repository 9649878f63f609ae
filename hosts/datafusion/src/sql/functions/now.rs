//! `now()` in the type of a Delta timestamp.
//!
//! DataFusion's is in nanoseconds, and brings any column that it meets to those, which end in 2262.

use std::sync::Arc;

use chrono::{SubsecRound, Utc};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::prelude::SessionContext;

use crate::embed::host_sql::rules::BoundByPhotic;

/// In the given time zone, or else in UTC.
pub(crate) fn now(zone: Option<&str>) -> ScalarUDF {
    let signature = Signature::nullary(Volatility::Stable);
    Now { signature, aliases: ["current_timestamp".into()], zone: zone.unwrap_or("UTC").into() }
        .into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Now {
    signature: Signature,
    aliases: [String; 1],
    zone: Arc<str>,
}

impl ScalarUDFImpl for Now {
    fn name(&self) -> &str {
        "now"
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Timestamp(TimeUnit::Microsecond, Some(self.zone.clone())))
    }

    fn with_updated_config(&self, config: &ConfigOptions) -> Option<ScalarUDF> {
        Some(now(config.execution.time_zone.as_ref().map(|zone| zone.as_str())))
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let Some(start) = context.query_execution_start_time() else {
            return Ok(ExprSimplifyResult::Original(args));
        };
        let start = ScalarValue::TimestampMicrosecond(
            Some(start.timestamp_micros()),
            Some(self.zone.clone()),
        );
        Ok(ExprSimplifyResult::Simplified(lit(start)))
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("now() was not replaced by the statement's start")
    }
}

/// A copy of the state of `context`, for a statement that starts now and that we bind.
pub(crate) fn state_for_a_statement(context: &SessionContext) -> SessionState {
    let mut state = context.state();
    // A Delta table holds microseconds, and would refuse a finer `now()`.
    state.execution_props_mut().query_execution_start_time = Some(Utc::now().trunc_subsecs(6));
    state.config_mut().options_mut().extensions.insert(BoundByPhotic);
    state
}
