//! The subqueries in an expression: one that gives a value, `EXISTS`, `IN`, `ANY` and `ALL`.

use datafusion::common::{Result, Spans};
use datafusion::functions::core::r#struct;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Operator, Subquery};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr as Syntax, Query};

use super::binder::Binder;
use super::scope::{Binding, Relation, Scope};
use super::spark::formula::{cast, common_type};
use crate::embed::error::{invalid, unsupported};

impl Binder<'_> {
    pub(super) fn subquery(&mut self, node: Syntax, scope: Scope) -> Result<Expr> {
        let quantifier = match node {
            Syntax::AllOp { .. } => SetQuantifier::All,
            _ => SetQuantifier::Any,
        };
        Ok(match node {
            Syntax::Subquery(query) => {
                Expr::ScalarSubquery(self.inner_query(*query, Some(1), scope)?)
            }
            Syntax::Exists { mut subquery, negated } => {
                if let ast::SetExpr::Select(select) = &mut *subquery.body
                    && select.projection.is_empty()
                {
                    let one = Syntax::value(ast::Value::Number("1".into(), false));
                    select.projection.push(ast::SelectItem::UnnamedExpr(one));
                }
                Expr::Exists(Exists::new(self.inner_query(*subquery, None, scope)?, negated))
            }
            Syntax::InSubquery { expr, subquery, negated } => {
                let width = if let Syntax::Tuple(row) = &*expr { row.len() } else { 1 };
                let (value, query) = self.compared(*expr, *subquery, width, scope)?;
                Expr::InSubquery(InSubquery::new(value, query, negated))
            }
            Syntax::AnyOp { left, compare_op, right, .. }
            | Syntax::AllOp { left, compare_op, right } => {
                let Syntax::Subquery(query) = *right else { unreachable!("the caller has looked") };
                let ((value, query), op) =
                    (self.compared(*left, *query, 1, scope)?, comparison(&compare_op)?);
                Expr::SetComparison(SetComparison::new(value, query, op, quantifier))
            }
            _ => unreachable!("the caller has looked"),
        })
    }

    fn compared(
        &mut self,
        value: Syntax,
        query: Query,
        width: usize,
        scope: Scope,
    ) -> Result<(Box<Expr>, Subquery)> {
        let (mut value, mut query) = match (value, self.spark.is_some()) {
            // DataFusion knows a row by its own function.
            (Syntax::Tuple(row), true) => {
                let fields = row.into_iter().map(|it| self.expr(it, scope));
                (
                    r#struct().call(fields.collect::<Result<_>>()?),
                    self.inner_query(query, Some(width), scope)?,
                )
            }
            (value, _) => (self.expr(value, scope)?, self.inner_query(query, Some(width), scope)?),
        };
        if let (Some(dialect), 1) = (self.spark.clone(), width) {
            let (rows, schema) = (Relation::of(LogicalPlan::clone(&query.subquery)), scope.schema);
            let own = rows.plan.schema().field(0).data_type().clone();
            let common = common_type(&dialect, [value.get_type(schema)?, own.clone()])?;
            value = cast(&dialect, value, &common, schema)?;
            if common != own {
                let column =
                    cast(&dialect, rows.columns[0].value.clone(), &common, rows.plan.schema())?;
                query.subquery =
                    self.project(rows.plan, vec![Binding::new("value", column)])?.plan.into();
            }
        }
        if let Expr::Placeholder(parameter) = &mut value {
            parameter.field.get_or_insert_with(|| query.subquery.schema().field(0).clone());
        }
        Ok((value.into(), query))
    }

    fn inner_query(
        &mut self,
        query: Query,
        width: Option<usize>,
        scope: Scope,
    ) -> Result<Subquery> {
        let rows = self.query(query, Some(&scope))?;
        let plan = self.visible(rows)?.plan;
        match (plan.schema().fields().len(), width) {
            (found, Some(wanted)) if found != wanted => Err(invalid(format!(
                "a subquery has {found} columns where {wanted} would fit; select that many"
            ))),
            _ => Ok(Subquery {
                subquery: plan.into(),
                outer_ref_columns: Vec::new(),
                spans: Spans::new(),
            }),
        }
    }
}

fn comparison(op: &BinaryOperator) -> Result<Operator> {
    Ok(match op {
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        other => return Err(unsupported(format!("{other} with ANY or ALL"))),
    })
}
