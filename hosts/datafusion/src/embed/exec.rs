//! A Photic plan as one of DataFusion's operators.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::TryStreamExt;
use parking_lot::Mutex;
use photic_operators::{Executor, Profile};
use photic_plan::Plan;

use super::error::to_host;
use super::fragment::Fragment;
use super::host_input::HostInput;
use super::memory;

/// Runs a fragment on the executor's pool. It has one partition, since Photic is parallel inside.
#[derive(Debug)]
pub(crate) struct PhoticExec {
    fragment: Arc<Fragment>,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    executor: Executor,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    /// Of the latest run.
    profile: Mutex<Option<Profile>>,
}

impl PhoticExec {
    pub(crate) fn new(
        fragment: Arc<Fragment>,
        schema: SchemaRef,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
        executor: Executor,
    ) -> Self {
        let unbounded =
            inputs.iter().map(|input| input.boundedness()).find(Boundedness::is_unbounded);
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            unbounded.unwrap_or(Boundedness::Bounded),
        ));
        let (metrics, profile) = Default::default();
        Self { fragment, inputs, executor, properties, metrics, profile }
    }

    pub(crate) fn profile(&self) -> Option<Profile> {
        self.profile.lock().clone()
    }

    fn plan(&self, context: Option<&Arc<TaskContext>>) -> photic_operators::Result<Plan> {
        let plan = self.fragment.bind(&|position, schema| {
            let input = self.inputs[position].clone();
            Plan::scan(Arc::new(HostInput::new(position, input, schema.clone(), context.cloned())))
        })?;
        plan.with_schema(self.schema())
    }
}

impl ExecutionPlan for PhoticExec {
    fn name(&self) -> &str {
        "PhoticExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.inputs.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.fragment.clone(), self.schema(), inputs, self.executor.clone())))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        if partition != 0 {
            return internal_err!("PhoticExec has no partition {partition}");
        }
        let plan = self.plan(Some(&context)).map_err(to_host)?;
        let (executor, budget) = memory::within_host(&self.executor, &context);
        let batches = executor.run(&plan).map_err(to_host)?;
        *self.profile.lock() = Some(batches.profile());

        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let batches = batches.inspect_ok(move |batch| {
            let _shared_while_running = &budget;
            metrics.record_output(batch.num_rows());
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(to_host))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

/// Shows the optimized tree, with rows and times once it has run.
impl DisplayAs for PhoticExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let tree = match self.profile() {
            Some(profile) => profile.to_string(),
            None => match self.plan(None).and_then(|plan| self.executor.optimize(&plan)) {
                Ok(plan) => plan.to_string(),
                Err(error) => error.to_string(),
            },
        };
        if format == DisplayFormatType::TreeRender {
            return write!(f, "{tree}");
        }
        write!(f, "PhoticExec")?;
        tree.lines().try_for_each(|line| write!(f, "\n    │ {line}"))
    }
}
