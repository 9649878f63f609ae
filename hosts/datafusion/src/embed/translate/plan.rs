//! The walk over a plan, which gives each node to Photic or to the host.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Extension, LogicalPlan, Subquery};
use photic_plan::Plan;

use super::attempt::{Attempt, Declined, decline};
use super::translator::{Fallback, Translator};
use super::wide_sums;
use crate::embed::fragment::{Fragment, PhoticNode};

/// A translated subtree.
pub(super) enum Subtree {
    Ours(Fragment),
    /// The host runs the root. Some nodes beneath it may be sealed fragments.
    Host(LogicalPlan),
}

/// A statement's plan with Photic in it.
pub(crate) struct Embedded {
    pub(crate) plan: LogicalPlan,
    /// All that is left to the host.
    pub(crate) fallbacks: Vec<Fallback>,
    /// Whether a condition could fail on a row that another part of the plan rules out.
    pub(crate) relies_on_guards: bool,
}

impl Translator<'_> {
    /// `plan` with each largest subtree that we can run replaced by a [`PhoticNode`].
    pub(crate) fn embed(mut self, plan: &LogicalPlan) -> Result<Embedded> {
        let plan = self.visit(plan)?.seal(plan);
        Ok(Embedded { plan, fallbacks: self.fallbacks, relies_on_guards: self.relies_on_guards })
    }

    pub(super) fn visit(&mut self, node: &LogicalPlan) -> Result<Subtree> {
        let earlier_fallbacks = self.fallbacks.len();
        let inputs = node.inputs();
        let subtrees = inputs.iter().map(|input| self.visit(input)).collect::<Result<Vec<_>>>()?;

        let (outer, fallbacks) = (std::mem::take(&mut self.dependencies), self.fallbacks.len());
        let attempt = self.attempt(node, &subtrees);
        let dependencies = std::mem::replace(&mut self.dependencies, outer);
        let Declined(reason) = match attempt {
            Ok(plan) => return Ok(Subtree::Ours(Fragment { plan, dependencies })),
            Err(declined) => declined,
        };
        if passes_on_order(node) && matches!(subtrees[..], [Subtree::Ours(_)]) {
            self.fallbacks.truncate(earlier_fallbacks);
            return self.leave_sorted(node, reason).map(Subtree::Host);
        }
        self.fallbacks.truncate(fallbacks);
        let sealed = subtrees.into_iter().zip(inputs).map(|(subtree, input)| subtree.seal(input));
        self.leave(node, sealed.collect(), reason).map(Subtree::Host)
    }

    fn attempt(&mut self, node: &LogicalPlan, subtrees: &[Subtree]) -> Attempt<Plan> {
        if passes_on_order(node) && matches!(subtrees, [Subtree::Host(_)]) {
            return decline("it must keep the order of the host's sort");
        }
        let inputs = subtrees.iter().map(|subtree| self.adopt(subtree)).collect::<Attempt<_>>()?;
        self.node(node, inputs)
    }

    /// Makes `subtree` a part of the fragment being built.
    pub(super) fn adopt(&mut self, subtree: &Subtree) -> Attempt<Plan> {
        match subtree {
            Subtree::Ours(Fragment { plan, dependencies }) => {
                self.dependencies.extend(dependencies);
                Ok(plan.clone())
            }
            Subtree::Host(plan) => Ok(self.dependencies.host_input(plan)?),
        }
    }

    /// Gives `node` to the host, over `inputs`. Its subqueries may still be ours.
    fn leave(
        &mut self,
        node: &LogicalPlan,
        inputs: Vec<LogicalPlan>,
        reason: String,
    ) -> Result<LogicalPlan> {
        let what = node.display().to_string();
        self.fallbacks.push(Fallback { what, reason, is_operator: true });
        let mut inputs = inputs.into_iter();
        let node = self
            .with_our_expressions(node.clone())?
            .map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))));
        let embedded = node?.data.map_subqueries(|plan| match plan {
            LogicalPlan::Subquery(subquery) if subquery.outer_ref_columns.is_empty() => {
                let sealed = self.visit(&subquery.subquery)?.seal(&subquery.subquery);
                let subquery = Subquery { subquery: Arc::new(sealed), ..subquery };
                Ok(Transformed::yes(LogicalPlan::Subquery(subquery)))
            }
            correlated => Ok(Transformed::no(correlated)),
        });
        wide_sums::widened(embedded?.data)
    }

    /// Gives the host `node` and everything down to the sort beneath it. DataFusion keeps an order
    /// only if it can see the sort, so the two must be on the same side.
    fn leave_sorted(&mut self, node: &LogicalPlan, reason: String) -> Result<LogicalPlan> {
        let input = node.inputs()[0];
        let input = if passes_on_order(node) {
            self.leave_sorted(input, "the host's operator above it must keep the order".into())?
        } else {
            self.visit(input)?.seal(input)
        };
        self.leave(node, vec![input], reason)
    }
}

impl Subtree {
    /// The logical plan that stands in for `original`.
    fn seal(self, original: &LogicalPlan) -> LogicalPlan {
        match self {
            Self::Host(plan) => plan,
            Self::Ours(fragment) => {
                let node = Arc::new(PhoticNode::new(fragment, original.schema().clone()));
                LogicalPlan::Extension(Extension { node })
            }
        }
    }
}

/// Whether `node` hands on rows in the order of a sort beneath it.
fn passes_on_order(node: &LogicalPlan) -> bool {
    let input = match node {
        LogicalPlan::Projection(node) => &node.input,
        LogicalPlan::Filter(node) => &node.input,
        LogicalPlan::Limit(node) => &node.input,
        LogicalPlan::SubqueryAlias(node) => &node.input,
        LogicalPlan::Unnest(node) => &node.input,
        _ => return false,
    };
    matches!(**input, LogicalPlan::Sort(_)) || passes_on_order(input)
}
