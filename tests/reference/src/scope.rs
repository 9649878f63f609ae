//! What an operator needs of the executor.

use photic_expr::TypedExpr;
use photic_kernels::Result;
use photic_plan::Plan;

use crate::expr::Expr;
use crate::value::{Row, Value};

/// Takes one row of a node's output.
pub(crate) type Emit<'a> = &'a mut dyn FnMut(&[Value]) -> Result<()>;

/// Runs a node's inputs, and prepares its expressions.
pub(crate) trait Scope {
    fn expr(&self, expr: &TypedExpr) -> Expr;

    fn run(&self, plan: &Plan, emit: Emit) -> Result<()>;

    fn collect(&self, plan: &Plan) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.run(plan, &mut |row| {
            rows.push(row.to_vec());
            Ok(())
        })?;
        Ok(rows)
    }
}
