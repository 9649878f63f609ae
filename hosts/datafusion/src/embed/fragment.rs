//! A part of a statement that Photic runs as one plan, and the logical node that carries it.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::DFSchemaRef;
use datafusion::logical_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};
use photic_operators::Result;
use photic_plan::{Node, Plan};

/// A plan that is still open to more nodes on top.
#[derive(Clone, Debug)]
pub(crate) struct Fragment {
    pub(crate) plan: Plan,
    pub(crate) dependencies: Dependencies,
}

/// What must be supplied before a plan can run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dependencies {
    /// Each subtree that the host runs, after the empty plan that holds its place.
    inputs: Vec<(Plan, LogicalPlan)>,
    /// Each scalar subquery, after its number. One may use those before it.
    pub(crate) parameters: Vec<(usize, Plan)>,
}

impl Dependencies {
    pub(crate) fn extend(&mut self, other: &Self) {
        self.inputs.extend_from_slice(&other.inputs);
        self.parameters.extend_from_slice(&other.parameters);
    }

    /// A placeholder for the rows of `input`, which [`Fragment::bind`] replaces.
    pub(crate) fn host_input(&mut self, input: &LogicalPlan) -> Result<Plan> {
        let placeholder = Plan::from_batches(nullable(input.schema()), Vec::new())?;
        self.inputs.push((placeholder.clone(), input.clone()));
        Ok(placeholder)
    }

    /// `plan` after the subqueries that it uses, but for the first `outer` of all those noted.
    pub(crate) fn close(&mut self, plan: Plan, outer: usize) -> Result<Plan> {
        self.parameters.drain(outer..).try_rfold(plan, |input, (id, value)| {
            Plan::new(Node::WithParameter { id, value, input })
        })
    }
}

/// The columns of `schema`, with no promise about NULLs: DataFusion's inference can be wrong.
pub(crate) fn nullable(schema: &DFSchemaRef) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl Fragment {
    /// A plan that needs nothing from the host.
    pub(crate) fn new(plan: Plan) -> Self {
        Self { plan, dependencies: Dependencies::default() }
    }

    /// The finished plan. `input` gives the rows of a host input, from its position and columns.
    pub(crate) fn bind(&self, input: &dyn Fn(usize, &SchemaRef) -> Result<Plan>) -> Result<Plan> {
        let plan = self.dependencies.clone().close(self.plan.clone(), 0)?;
        if self.dependencies.inputs.is_empty() { Ok(plan) } else { self.fill(&plan, input) }
    }

    fn fill(&self, plan: &Plan, input: &dyn Fn(usize, &SchemaRef) -> Result<Plan>) -> Result<Plan> {
        let is_this = |(placeholder, _): &(Plan, _)| std::ptr::eq(placeholder.node(), plan.node());
        match self.dependencies.inputs.iter().position(is_this) {
            Some(position) => input(position, plan.schema()),
            None => map_inputs(plan, &|child| self.fill(child, input)),
        }
    }
}

fn map_inputs(plan: &Plan, map: &dyn Fn(&Plan) -> Result<Plan>) -> Result<Plan> {
    let mut node = plan.node().clone();
    if matches!(node, Node::Scan(_)) {
        return Ok(plan.clone());
    }
    for input in node.inputs_mut() {
        *input = map(input)?;
    }
    Plan::new(node)?.with_schema(plan.schema().clone())
}

/// A sealed fragment in a logical plan. Its inputs are the subtrees that the host runs for it.
#[derive(Debug)]
pub(crate) struct PhoticNode {
    pub(crate) fragment: Arc<Fragment>,
    schema: DFSchemaRef,
    inputs: Vec<LogicalPlan>,
}

impl PhoticNode {
    pub(crate) fn new(fragment: Fragment, schema: DFSchemaRef) -> Self {
        let inputs = fragment.dependencies.inputs.iter().map(|(_, input)| input.clone()).collect();
        Self { fragment: Arc::new(fragment), schema, inputs }
    }

    fn identity(&self) -> (*const Fragment, &[LogicalPlan]) {
        (Arc::as_ptr(&self.fragment), &self.inputs)
    }
}

impl UserDefinedLogicalNodeCore for PhoticNode {
    fn name(&self) -> &str {
        "Photic"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Photic: {}", self.schema.field_names().join(", "))
    }

    fn with_exprs_and_inputs(
        &self,
        _: Vec<Expr>,
        inputs: Vec<LogicalPlan>,
    ) -> datafusion::common::Result<Self> {
        Ok(Self { fragment: self.fragment.clone(), schema: self.schema.clone(), inputs })
    }
}

impl PartialEq for PhoticNode {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for PhoticNode {}

impl PartialOrd for PhoticNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.identity().partial_cmp(&other.identity())
    }
}

impl Hash for PhoticNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
