//! Expressions: each node is ours if it can be, and else a call to the host.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, Subquery};
use photic_expr::{Op, TypedExpr};

use super::attempt::{Attempt, Declined, decline};
use super::host_call::HostCall;
use super::leaves::literal;
use super::photic_call::{PhoticCall, by_photic};
use super::scalar_ops::{cast, native};
use super::translator::{Fallback, Translator};

impl Translator<'_> {
    /// Whether `expr` is certain to raise no error, whatever the row.
    pub(crate) fn cannot_fail(expr: &Expr, schema: &DFSchema) -> bool {
        Translator::new(&ExecutionProps::new())
            .native_expr(expr, schema)
            .is_some_and(|it| !it.can_fail())
    }

    /// `expr` if Photic can compute all of it alone.
    pub(crate) fn native_expr(mut self, expr: &Expr, schema: &DFSchema) -> Option<TypedExpr> {
        let expr = self.expr(expr, schema).ok()?;
        (self.fallbacks.is_empty() && self.dependencies.parameters.is_empty()).then_some(expr)
    }

    /// A condition that needs no subquery, for use outside a plan. It may call the host.
    pub(crate) fn lone_predicate(mut self, expr: &Expr, schema: &DFSchema) -> Option<TypedExpr> {
        self.predicate(expr, schema).ok().filter(|_| self.dependencies.parameters.is_empty())
    }

    /// The same for a value of any type.
    pub(crate) fn lone_expr(mut self, expr: &Expr, schema: &DFSchema) -> Option<TypedExpr> {
        self.expr(expr, schema).ok().filter(|_| self.dependencies.parameters.is_empty())
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        schema: &DFSchema,
    ) -> Attempt<Vec<TypedExpr>> {
        exprs.into_iter().map(|expr| self.expr(expr, schema)).collect()
    }

    /// A condition. The host lets a bare NULL be one.
    pub(super) fn predicate(&mut self, expr: &Expr, schema: &DFSchema) -> Attempt<TypedExpr> {
        cast(self.expr(expr, schema)?, &DataType::Boolean)
    }

    pub(super) fn expr(&mut self, expr: &Expr, schema: &DFSchema) -> Attempt<TypedExpr> {
        match expr {
            Expr::Alias(alias) => self.expr(&alias.expr, schema),
            Expr::Column(column) => {
                let index = schema.index_of_column(column)?;
                Ok(TypedExpr::column(index, schema.field(index).data_type().clone()))
            }
            Expr::Literal(value, _) => literal(value),
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let terms = split_binary(expr, *op).into_iter();
                let terms =
                    terms.map(|term| self.predicate(term, schema)).collect::<Attempt<_>>()?;
                Ok(TypedExpr::call(if *op == Operator::And { Op::And } else { Op::Or }, terms)?)
            }
            Expr::ScalarSubquery(subquery) => self.parameter(subquery),
            Expr::ScalarFunction(call) if call.func.as_async().is_some() => {
                decline(format!("{} is asynchronous", call.name()))
            }
            Expr::HigherOrderFunction(_) => self.higher_order(expr, schema),
            _ => self.operation(expr, schema),
        }
    }

    fn operation(&mut self, expr: &Expr, schema: &DFSchema) -> Attempt<TypedExpr> {
        let mut children = Vec::new();
        expr.apply_children(|child| {
            children.push(child);
            Ok(TreeNodeRecursion::Continue)
        })?;
        let args = self.exprs(children, schema)?;
        if let Expr::ScalarFunction(call) = expr
            && let Some(ours) = PhoticCall::inlined(&call.func, &args)
        {
            return Ok(ours?);
        }
        native(expr, &args, schema).or_else(|why| {
            let call = HostCall::of_root(expr, args, schema, self.props)?;
            Ok(self.note(expr, why, call))
        })
    }

    /// The host runs the function, and calls us again for its arguments and its lambdas' bodies.
    fn higher_order(&mut self, expr: &Expr, schema: &DFSchema) -> Attempt<TypedExpr> {
        let props = self.props;
        let ours = |child| by_photic(child, schema, props).map(Transformed::yes);
        let body = expr.clone().map_children(ours)?.data;
        let call = HostCall::of_tree(&body, &mut |leaf| self.expr(leaf, schema), schema, props)?;
        Ok(self.note(expr, Declined("Photic has no lambdas".into()), call))
    }

    fn note(&mut self, expr: &Expr, Declined(reason): Declined, call: TypedExpr) -> TypedExpr {
        let what = expr.human_display().to_string();
        self.fallbacks.push(Fallback { what, reason, is_operator: false });
        call
    }

    fn parameter(&mut self, subquery: &Subquery) -> Attempt<TypedExpr> {
        if !subquery.outer_ref_columns.is_empty() {
            return decline("a subquery is still correlated");
        }
        let subtree = self.visit(&subquery.subquery)?;
        let outer = self.dependencies.parameters.len();
        let value = self.adopt(&subtree)?;
        let value = self.dependencies.close(value, outer)?;

        let parameter = TypedExpr::parameter(self.next_id, value.data_type(0).clone());
        self.dependencies.parameters.push((self.next_id, value));
        self.next_id += 1;
        Ok(parameter)
    }
}
