//! From DataFusion's logical plans to Photic's.
//!
//! The plan is walked from its leaves. A node that we can run joins its children's
//! [`Fragment`]s into a larger one; a node that we cannot run seals them, each into one extension
//! node, and stays with the host. To a node of ours above it, it is then a source of Arrow batches:
//!
//! ```text
//! Filter                    Photic [Filter, host input]
//!   Window                    Window
//!     Aggregate      =>         Photic [Aggregate, Scan]
//!       TableScan
//! ```
//!
//! Invariant: a fragment's columns have the positions and types of its logical node's.

mod aggregate;
mod expr;
mod fragment;
mod host_call;
mod join;
mod keys;
mod node;
mod null_aware;
mod photic_call;
mod scalar_ops;
mod wide_sums;

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::{Extension, LogicalPlan, Subquery};
use photic_plan::Plan;

use fragment::Needs;
pub(crate) use fragment::{Fragment, PhoticNode};

/// A plan node or expression that the host runs.
#[derive(Clone, Debug)]
pub(crate) struct Fallback {
    what: String,
    reason: String,
    /// Whether this is a whole operator, rather than an expression inside one of ours.
    pub(crate) is_operator: bool,
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  because {}", self.what, self.reason)
    }
}

/// Why something is left to the host. If it is wrong in itself, the host will say so.
#[derive(Debug)]
pub(crate) struct Declined(String);

impl<E: std::error::Error> From<E> for Declined {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

type Attempt<T> = Result<T, Declined>;

fn decline<T>(reason: impl Into<String>) -> Attempt<T> {
    Err(Declined(reason.into()))
}

/// A translated subtree.
enum Piece {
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

/// The state of one statement's translation.
pub(crate) struct Translator<'a> {
    props: &'a ExecutionProps,
    fallbacks: Vec<Fallback>,
    /// What the node being translated has come to need so far.
    needs: Needs,
    /// The number for the next scalar subquery or shared plan.
    next_id: usize,
    relies_on_guards: bool,
}

impl<'a> Translator<'a> {
    pub(crate) fn new(props: &'a ExecutionProps) -> Self {
        let (fallbacks, needs) = Default::default();
        Self { props, fallbacks, needs, next_id: 0, relies_on_guards: false }
    }

    /// `plan` with each largest subtree that we can run replaced by a [`PhoticNode`].
    pub(crate) fn embed(mut self, plan: &LogicalPlan) -> Result<Embedded> {
        let plan = self.visit(plan)?.seal(plan);
        Ok(Embedded { plan, fallbacks: self.fallbacks, relies_on_guards: self.relies_on_guards })
    }

    fn visit(&mut self, node: &LogicalPlan) -> Result<Piece> {
        let earlier_fallbacks = self.fallbacks.len();
        let inputs = node.inputs();
        let pieces = inputs.iter().map(|input| self.visit(input)).collect::<Result<Vec<_>>>()?;

        let (outer_needs, fallbacks) = (std::mem::take(&mut self.needs), self.fallbacks.len());
        let attempt = self.attempt(node, &pieces);
        let needs = std::mem::replace(&mut self.needs, outer_needs);
        let Declined(reason) = match attempt {
            Ok(plan) => return Ok(Piece::Ours(Fragment { plan, needs })),
            Err(declined) => declined,
        };
        if passes_on_order(node) && matches!(pieces[..], [Piece::Ours(_)]) {
            self.fallbacks.truncate(earlier_fallbacks);
            return self.leave_sorted(node, reason).map(Piece::Host);
        }
        self.fallbacks.truncate(fallbacks);
        let sealed = pieces.into_iter().zip(inputs).map(|(piece, input)| piece.seal(input));
        self.leave(node, sealed.collect(), reason).map(Piece::Host)
    }

    fn attempt(&mut self, node: &LogicalPlan, pieces: &[Piece]) -> Attempt<Plan> {
        if passes_on_order(node) && matches!(pieces, [Piece::Host(_)]) {
            return decline("it must keep the order of the host's sort");
        }
        let inputs = pieces.iter().map(|piece| self.adopt(piece)).collect::<Attempt<_>>()?;
        self.node(node, inputs)
    }

    /// Makes `piece` a part of the fragment being built.
    fn adopt(&mut self, piece: &Piece) -> Attempt<Plan> {
        match piece {
            Piece::Ours(Fragment { plan, needs }) => {
                self.needs.extend(needs);
                Ok(plan.clone())
            }
            Piece::Host(plan) => Ok(self.needs.host_input(plan)?),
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

impl Piece {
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
