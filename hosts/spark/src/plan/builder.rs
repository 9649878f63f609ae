//! The stack of results that steps work on, and the projections that they all need.

use photic_expr::TypedExpr;
use photic_kernels::Result;
use photic_plan::{Join, Node, Plan, Scan};

use super::fragment::Fragment;
use crate::expression::Expressions;

pub(super) struct Builder {
    pub(super) expressions: Expressions,
    pub(super) stack: Vec<Fragment>,
    pub(super) results: Vec<Plan>,
}

impl Builder {
    pub(super) fn pop(&mut self) -> Fragment {
        self.stack.pop().expect("each step follows its inputs")
    }

    /// The next input, with all its columns computed.
    pub(super) fn input(&mut self) -> Result<Plan> {
        let input = self.pop();
        let input = self.computed(input, |_| true)?;
        let exprs = input.columns;
        self.select(input.plan, exprs)
    }

    /// `rows`, in which each column that is `needed` is a bare column of the plan.
    pub(super) fn computed(
        &mut self,
        rows: Fragment,
        needed: impl Fn(usize) -> bool,
    ) -> Result<Fragment> {
        let waits = |(at, expr): (usize, &TypedExpr)| needed(at) && expr.as_column().is_none();
        if rows.columns.iter().enumerate().any(waits) {
            self.reshaped(rows, needed)
        } else {
            Ok(rows)
        }
    }

    /// The same, and the plan also drops the columns that nothing reads.
    pub(super) fn reshaped(
        &mut self,
        rows: Fragment,
        needed: impl Fn(usize) -> bool,
    ) -> Result<Fragment> {
        let mut exprs: Vec<TypedExpr> = Vec::new();
        let mut place = |expr: &TypedExpr| {
            let at = exprs.iter().position(|known| known == expr).unwrap_or_else(|| {
                exprs.push(expr.clone());
                exprs.len() - 1
            });
            TypedExpr::column(at, expr.data_type().clone())
        };
        let columns = rows.columns.iter().enumerate().map(|(at, expr)| match needed(at) {
            true => place(expr),
            false => expr.replace(&mut |part| part.as_column().map(|_| place(part))),
        });
        let columns = columns.collect();
        Ok(Fragment { plan: self.select(rows.plan.clone(), exprs)?, columns, ..rows })
    }

    /// A projection. A scan or a join does one of bare columns itself, and spares the work on the rest.
    pub(super) fn select(&mut self, input: Plan, exprs: Vec<TypedExpr>) -> Result<Plan> {
        if exprs == input.columns() {
            return Ok(input);
        }
        let bare: Option<Vec<_>> = exprs.iter().map(TypedExpr::as_column).collect();
        let is_bare = bare.is_some();
        let mut read = bare.unwrap_or_else(|| exprs.iter().flat_map(TypedExpr::columns).collect());
        let count = read.len();
        let mut seen = vec![false; input.width()];
        read.retain(|&column| !std::mem::replace(&mut seen[column], true));
        let picked = |all: &[usize]| read.iter().map(|&column| all[column]).collect();
        let narrower = match input.node() {
            Node::Scan(scan) => Node::Scan(Scan { columns: picked(&scan.columns), ..scan.clone() }),
            Node::Join(join) => Node::Join(Join { output: picked(&join.output), ..join.clone() }),
            _ => return Plan::new(Node::Project { input, exprs }),
        };
        let input = self.replace(&input, narrower)?;
        if is_bare && read.len() == count {
            return Ok(input);
        }
        let place = |column| read.iter().position(|&it| it == column).expect("it was kept");
        let exprs = exprs.iter().map(|expr| expr.remap(place)).collect();
        Plan::new(Node::Project { input, exprs })
    }

    /// A plan of `node`, which takes the place of `old` as the result of any steps.
    pub(super) fn replace(&mut self, old: &Plan, node: Node) -> Result<Plan> {
        let new = Plan::new(node)?;
        let results = self.results.iter_mut();
        results.filter(|it| std::ptr::eq(it.node(), old.node())).for_each(|it| *it = new.clone());
        Ok(new)
    }
}
