//! Expressions for the nodes that read only bare columns: sorts, windows and unnests.

use photic_expr::{Op, Scalar, TypedExpr};

use crate::{AggregateCall, Node, Plan, Result, SortColumn};

/// A plan, and the columns that are computed for the next node's sake and dropped after it.
#[derive(Debug)]
pub struct Operands {
    input: Plan,
    exprs: Vec<TypedExpr>,
}

impl Operands {
    /// None yet.
    pub fn new(input: Plan) -> Self {
        Self { exprs: input.columns(), input }
    }

    /// The column that holds `expr`, which is over the input.
    pub fn column(&mut self, expr: TypedExpr) -> usize {
        let known = expr.as_column().or_else(|| self.exprs.iter().position(|it| *it == expr));
        known.unwrap_or_else(|| {
            self.exprs.push(expr);
            self.exprs.len() - 1
        })
    }

    /// A column whose values are equal where those of `expr` are, whatever its type.
    pub fn key(&mut self, expr: TypedExpr) -> Result<usize> {
        Ok(self.column(expr.as_key(false)?))
    }

    /// A column that sorts as `expr` does, whatever its type.
    pub fn sort_key(
        &mut self,
        expr: TypedExpr,
        descending: bool,
        nulls_first: bool,
    ) -> Result<SortColumn> {
        let column = self.column(expr.as_key(nulls_first != descending)?);
        Ok(SortColumn { column, descending, nulls_first })
    }

    /// `call` over bare columns and constants. No argument fails for a row that its filter rejects.
    pub fn aggregate(&mut self, mut call: AggregateCall) -> Result<AggregateCall> {
        for argument in call.arguments.iter_mut().filter(|argument| argument.can_fail()) {
            if let Some(filter) = &call.filter {
                let null = TypedExpr::literal(Scalar::null(argument.data_type().clone()));
                *argument =
                    TypedExpr::call(Op::Case, vec![filter.clone(), argument.clone(), null])?;
            }
        }
        for expr in call.exprs_mut().filter(|expr| expr.as_literal().is_none()) {
            *expr = TypedExpr::column(self.column(expr.clone()), expr.data_type().clone());
        }
        Ok(call)
    }

    /// The input, followed by the computed columns.
    pub(crate) fn into_plan(self) -> Result<Plan> {
        let Self { input, exprs } = self;
        if exprs.len() == input.width() {
            Ok(input)
        } else {
            Plan::new(Node::Project { input, exprs })
        }
    }

    /// The input's own columns, followed by any that `node` adds to its input's.
    pub fn under(self, node: impl FnOnce(Plan) -> Node) -> Result<Plan> {
        let computed = self.input.width()..self.exprs.len();
        let input = Plan::new(node(self.into_plan()?))?;
        if computed.is_empty() {
            return Ok(input);
        }
        let mut exprs = input.columns();
        exprs.drain(computed);
        Plan::new(Node::Project { input, exprs })
    }
}
