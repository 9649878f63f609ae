//! Keeps apart the parameters and shared subplans of two plans that become one.
//!
//! Each optimized plan numbers its own from zero, and a query knows them by number alone.

use hashbrown::{HashMap, HashSet};
use photic_expr::{Op, TypedExpr};

use crate::{Node, Plan, Result};

impl Plan {
    /// This plan, defining no id that `other` does.
    pub(crate) fn apart_from(self, other: &Self) -> Result<Self> {
        self.numbered_from(&mut { other.next_id })
    }

    /// This plan, defining no id below `next_id`, which is advanced past its own.
    pub fn numbered_from(self, next_id: &mut usize) -> Result<Self> {
        let by = *next_id;
        *next_id += self.next_id;
        if self.next_id == 0 || by == 0 {
            return Ok(self);
        }
        let (parameters, shared) = Default::default();
        self.with_stack(|| Shift { by, parameters, shared }.plan(&self))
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
        for expr in node.exprs_mut() {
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
