//! The query planner that puts Photic under a DataFusion session.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::{MemTable, source_as_provider};
use datafusion::execution::context::{QueryPlanner, SessionContext};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Analyze, DmlStatement, Explain, LogicalPlan, UserDefinedLogicalNode, WriteOp,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use photic_operators::Executor;

use super::exec::PhoticExec;
use super::explain::ExplainFallbacks;
use super::fragment::PhoticNode;
use super::host_sql::rules;
use super::rewrite::optimizer;
use super::translate::{Fallback, Translator};

/// Runs all that it can of each query on Photic, and the rest on DataFusion's own operators.
///
/// [`install`](crate::install) sets one up with defaults. Add one to a session by
/// [`install`](Self::install), so that the plans it is given are right.
#[derive(Clone, Default)]
pub struct PhoticPlanner {
    executor: Executor,
    extension_planners: Vec<Arc<dyn ExtensionPlanner + Send + Sync>>,
}

impl PhoticPlanner {
    /// A planner whose queries run on rayon's global pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs queries on `executor`.
    #[must_use]
    pub fn with_executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }

    /// Plans your own logical extension nodes with `planner`.
    #[must_use]
    pub fn with_extension_planner(
        mut self,
        planner: Arc<dyn ExtensionPlanner + Send + Sync>,
    ) -> Self {
        self.extension_planners.push(planner);
        self
    }

    /// Makes this the query planner of `context`, and replaces DataFusion's optimizer rules, some of
    /// which give wrong rows. The context's tables, functions, settings and own rules stay.
    pub fn install(self, context: &SessionContext) {
        let state = context.state_ref();
        let mut state = state.write();
        let mut new = SessionStateBuilder::new_from_existing(state.clone())
            .with_session_id(state.session_id().to_owned())
            .with_query_planner(Arc::new(self));
        rules::add_to(&mut new);
        *state = new.build();
    }

    /// The physical plan, and the parts of it that the host runs.
    pub(crate) async fn plan(
        &self,
        logical: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<(Arc<dyn ExecutionPlan>, Vec<Fallback>)> {
        // The default planner plans the query inside an EXPLAIN by itself, so we go in first.
        let (embedded, fallbacks) = match logical {
            LogicalPlan::Explain(explain) => {
                let (plan, fallbacks) = self.embed(&explain.plan, session)?;
                (LogicalPlan::Explain(Explain { plan: plan.into(), ..explain.clone() }), fallbacks)
            }
            LogicalPlan::Analyze(analyze) => {
                let (input, fallbacks) = self.embed(&analyze.input, session)?;
                (
                    LogicalPlan::Analyze(Analyze { input: input.into(), ..analyze.clone() }),
                    fallbacks,
                )
            }
            query => self.embed(query, session)?,
        };
        let fragments = Fragments(self.executor.clone());
        // A plan that is all ours has no use for the host's physical optimizer.
        if let LogicalPlan::Extension(root) = &embedded
            && root.node.inputs().is_empty()
            && let Some(exec) = fragments.exec(root.node.as_ref(), &[])
        {
            return Ok((exec, fallbacks));
        }

        let mut planners = self.extension_planners.clone();
        planners.insert(0, Arc::new(fragments));
        let host = DefaultPhysicalPlanner::with_extension_planners(planners);
        let mut physical = host.create_physical_plan(&embedded, session).await?;
        if matches!(logical, LogicalPlan::Explain(_) | LogicalPlan::Analyze(_))
            && !fallbacks.is_empty()
        {
            physical = ExplainFallbacks::after(physical, &fallbacks)?;
        }
        Ok((physical, fallbacks))
    }

    fn embed(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<(LogicalPlan, Vec<Fallback>)> {
        // The host reads these from the plan's own filters, and hands them to the table.
        if let LogicalPlan::Dml(DmlStatement {
            op: WriteOp::Delete | WriteOp::Update,
            target,
            ..
        }) = plan
        {
            // One in memory only evaluates them, so they can be ours, which do not wrap.
            let is_in_memory = source_as_provider(target).is_ok_and(|it| it.is::<MemTable>());
            let translator = Translator::new(session.execution_props());
            let plan = plan.clone().transform_up(|node| match is_in_memory {
                true => translator.with_our_expressions(node).map(Transformed::yes),
                false => Ok(Transformed::no(node)),
            });
            return Ok((plan?.data, Vec::new()));
        }
        let embed = |plan| Translator::new(session.execution_props()).embed(plan);
        let mut embedded = embed(plan)?;
        if let Some(state) = session.as_any().downcast_ref::<SessionState>()
            && embedded.fallbacks.iter().any(|fallback| fallback.is_operator)
        {
            let rules = optimizer::for_host_operators(embedded.relies_on_guards);
            embedded = embed(&rules.optimize(plan.clone(), state, |_, _| {})?)?;
        }
        Ok((embedded.plan, embedded.fallbacks))
    }
}

impl fmt::Debug for PhoticPlanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PhoticPlanner").field("executor", &self.executor).finish_non_exhaustive()
    }
}

#[async_trait]
impl QueryPlanner for PhoticPlanner {
    async fn create_physical_plan(
        &self,
        logical: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.plan(logical, session).await?.0)
    }
}

/// Plans each [`PhoticNode`] as a [`PhoticExec`].
struct Fragments(Executor);

impl Fragments {
    fn exec(
        &self,
        node: &dyn UserDefinedLogicalNode,
        inputs: &[Arc<dyn ExecutionPlan>],
    ) -> Option<Arc<dyn ExecutionPlan>> {
        let fragment = node.as_any().downcast_ref::<PhoticNode>()?.fragment.clone();
        let schema = node.schema().inner().clone();
        Some(Arc::new(PhoticExec::new(fragment, schema, inputs.to_vec(), self.0.clone())))
    }
}

#[async_trait]
impl ExtensionPlanner for Fragments {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        Ok(self.exec(node, inputs))
    }
}
