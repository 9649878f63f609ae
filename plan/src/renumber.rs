//! Keeps apart the parameters and shared subplans of two plans that become one.
//!
//! Each optimized plan numbers its own from zero, and a query knows them by number alone.

use hashbrown::{HashMap, HashSet};
use photic_expr::{Op, TypedExpr};

use crate::Result;
use crate::{Aggregate, Node, Plan};

impl Plan {
    /// This plan, defining no id that `other` does.
    pub(crate) fn apart_from(self, other: &Self) -> Result<Self> {
        if self.next_id == 0 || other.next_id == 0 {
            return Ok(self);
        }
        let (parameters, shared) = Default::default();
        self.with_stack(|| Shift { by: other.next_id, parameters, shared }.plan(&self))
    }
}

struct Shift {
    by: usize,
    /// The parameters that have been defined. Any other is left for an enclosing plan to define.
    parameters: HashSet<usize>,
    /// The input of each shared subplan that is done, by its old id.
    shared: HashMap<usize, Plan>,
}

impl Shift {
    fn plan(&mut self, plan: &Plan) -> Result<Plan> {
        let mut node = plan.node().clone();
        if let Node::WithParameter { id, .. } = &mut node {
            self.parameters.insert(*id);
            *id += self.by;
        }
        if let Node::Shared { id, input } = &mut node {
            *input = self.shared.get(id).cloned().map_or_else(|| self.plan(input), Ok)?;
            self.shared.insert(*id, input.clone());
            *id += self.by;
        } else {
            for input in node.inputs_mut() {
                *input = self.plan(input)?;
            }
        }
        for expr in exprs_of(&mut node) {
            *expr = expr.replace(&mut |node| match node.op() {
                Op::Parameter(id) if self.parameters.contains(id) => {
                    Some(TypedExpr::parameter(id + self.by, node.data_type().clone()))
                }
                _ => None,
            });
        }
        Plan::new(node)?.with_schema(plan.schema().clone())
    }
}

fn exprs_of(node: &mut Node) -> Vec<&mut TypedExpr> {
    match node {
        Node::Scan(scan) => scan.filter.iter_mut().collect(),
        Node::Filter { predicate, .. } => vec![predicate],
        Node::Project { exprs, .. } => exprs.iter_mut().collect(),
        Node::Aggregate(Aggregate { keys, calls, .. }) => {
            let read =
                calls.iter_mut().flat_map(|call| call.argument.iter_mut().chain(&mut call.filter));
            keys.iter_mut().chain(read).collect()
        }
        Node::Join(join) => {
            let keys = join.keys.iter_mut().flat_map(|(left, right)| [left, right]);
            keys.chain(&mut join.residual).collect()
        }
        Node::Sort { .. }
        | Node::Limit { .. }
        | Node::Union(_)
        | Node::WithParameter { .. }
        | Node::Shared { .. } => vec![],
    }
}
