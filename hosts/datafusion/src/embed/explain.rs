//! What `EXPLAIN` says of fallbacks.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt, stream};

use super::translate::Fallback;

/// The rows of an `EXPLAIN`, then one for each fallback.
#[derive(Debug)]
pub(super) struct ExplainFallbacks {
    explain: Arc<dyn ExecutionPlan>,
    fallbacks: RecordBatch,
}

impl ExplainFallbacks {
    pub(super) fn after(
        explain: Arc<dyn ExecutionPlan>,
        fallbacks: &[Fallback],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns: Vec<ArrayRef> = vec![
            Arc::new(StringArray::from(vec!["fallback"; fallbacks.len()])),
            Arc::new(StringArray::from_iter_values(fallbacks.iter().map(Fallback::to_string))),
        ];
        let schema = explain.schema();
        let rows =
            Arc::new(Self { explain, fallbacks: RecordBatch::try_new(schema.clone(), columns)? });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![rows], None, [], false, None)?))
    }
}

impl PartitionStream for ExplainFallbacks {
    fn schema(&self) -> &SchemaRef {
        self.fallbacks.schema_ref()
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let explain = stream::iter([execute_stream(self.explain.clone(), context)]).try_flatten();
        let rows = explain.chain(stream::iter([Ok(self.fallbacks.clone())]));
        Box::pin(RecordBatchStreamAdapter::new(self.fallbacks.schema(), rows))
    }
}
