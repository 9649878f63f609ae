//! Expressions. We resolve their leaves, which are columns and subqueries, and the dialect gives
//! meaning to the rest over a schema of stand-ins for those leaves.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::Field;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, Spans};
use datafusion::functions::core::r#struct;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Operator, Subquery};
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, BinaryOperator, Expr as Syntax, Ident, Query, VisitorMut,
};

use super::binder::Binder;
use super::scope::{Binding, Precedence, Relation, Scope};
use super::spark::aggregates;
use super::spark::formula::{cast, common_type, formula};
use super::spark::naming::{alias_fields, function_name, name_of};
use super::template::{Leaf, Leaves};
use crate::embed::error::{invalid, unsupported};
use crate::sql::syntax::walk::{CONTINUE, walk_expr};

impl Binder<'_> {
    pub(super) fn expr(&mut self, syntax: Syntax, scope: Scope) -> Result<Expr> {
        Ok(self.named_expr(syntax, scope)?.value)
    }

    /// An expression, and the name that it has in a result if it is given none.
    pub(super) fn named_expr(&mut self, mut syntax: Syntax, scope: Scope) -> Result<Binding> {
        let spark = self.spark.clone().map(|dialect| (name_of(&syntax), dialect));
        let (leaves, parameters, enclosing) = Default::default();
        let mut resolver =
            Resolver { binder: self, scope, leaves, parameters, enclosing, outcome: Ok(()) };
        walk_expr(&mut syntax, &mut resolver);
        let Resolver { leaves, outcome, .. } = resolver;
        outcome?;
        if let Some((name, dialect)) = spark {
            return Ok(Binding::new(name, leaves.compile(&syntax, &dialect)?));
        }
        let stand_ins = leaves.schema().try_into()?;
        let expr = self.host.sql_to_expr(syntax, &stand_ins)?;
        Ok(Binding::new(leaves.name_of(&expr), leaves.fill(expr, &stand_ins)?))
    }

    /// An expression of one row, in `clause`.
    pub(super) fn scalar(&mut self, syntax: Syntax, scope: Scope, clause: &str) -> Result<Expr> {
        let expr = self.expr(syntax, scope)?;
        check_scalar(&expr, clause).map(|()| expr)
    }
}

/// Refuses what needs other rows, or makes them.
pub(super) fn check_scalar(expr: &Expr, clause: &str) -> Result<()> {
    let mut found = None;
    expr.exists(|node| {
        found = match node {
            Expr::AggregateFunction(_) => Some("an aggregate"),
            Expr::WindowFunction(_) => Some("a window function"),
            Expr::Unnest(_) => Some("unnest"),
            _ => None,
        };
        Ok(found.is_some())
    })?;
    found.map_or(Ok(()), |what| {
        Err(invalid(format!("{what} is not allowed in {clause}; compute it in a subquery")))
    })
}

/// Swaps each leaf of a syntax tree for its stand-in.
struct Resolver<'a, 'b> {
    binder: &'a mut Binder<'b>,
    scope: Scope<'a>,
    leaves: Leaves,
    /// Those of the lambdas around the node.
    parameters: Vec<String>,
    /// The precedence outside each call around the node.
    enclosing: Vec<Precedence>,
    outcome: Result<()>,
}

impl VisitorMut for Resolver<'_, '_> {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, node: &mut Syntax) -> ControlFlow<Infallible> {
        if self.outcome.is_ok() {
            self.outcome = self.enter(node);
        }
        CONTINUE
    }

    fn post_visit_expr(&mut self, node: &mut Syntax) -> ControlFlow<Infallible> {
        match node {
            Syntax::Function(_) if let Some(outside) = self.enclosing.pop() => {
                self.scope.precedence = outside;
                if self.outcome.is_ok() {
                    self.outcome = self.leave_call(node);
                }
            }
            Syntax::Cast { expr, .. } if self.binder.spark.is_some() => self.leaves.keep_cast(expr),
            Syntax::Lambda(lambda) => {
                self.parameters.truncate(self.parameters.len().saturating_sub(lambda.params.len()));
            }
            _ => {}
        }
        CONTINUE
    }
}

impl Resolver<'_, '_> {
    fn enter(&mut self, node: &mut Syntax) -> Result<()> {
        if self.binder.spark.is_some() {
            alias_fields(node);
        }
        match node {
            Syntax::Identifier(name) => *node = self.column(vec![name.clone()])?,
            Syntax::CompoundIdentifier(path) => *node = self.column(std::mem::take(path))?,
            Syntax::CompoundFieldAccess { root, access_chain } => split_access(root, access_chain),
            Syntax::Function(call) if let Some(name) = self.binder.as_column(call) => {
                *node = self.column(vec![name])?;
            }
            Syntax::Function(call) => {
                self.enclosing.push(self.scope.precedence);
                self.scope.precedence = self.binder.enter_call(call, &self.scope)?;
            }
            Syntax::Lambda(lambda) => {
                let names = lambda.params.iter().map(|it| self.binder.name(it.name.clone()));
                self.parameters.extend(names);
            }
            Syntax::AnyOp { right, .. } | Syntax::AllOp { right, .. }
                if !matches!(**right, Syntax::Subquery(_)) => {}
            Syntax::Subquery(_)
            | Syntax::Exists { .. }
            | Syntax::InSubquery { .. }
            | Syntax::AnyOp { .. }
            | Syntax::AllOp { .. } => {
                let value =
                    self.subquery(std::mem::replace(node, Syntax::value(ast::Value::Null)))?;
                let name = match &value {
                    Expr::ScalarSubquery(it) => it.subquery.schema().field(0).name().clone(),
                    other => other.schema_name().to_string(),
                };
                let leaf = leaf(name.clone(), value, self.scope.schema)?;
                *node = Syntax::Identifier(self.leaves.stand_in(name, leaf));
            }
            _ => {}
        }
        Ok(())
    }

    fn column(&mut self, mut path: Vec<Ident>) -> Result<Syntax> {
        let names: Vec<_> = path.iter().map(|part| self.binder.name(part.clone())).collect();
        if !self.parameters.contains(&names[0]) {
            let found = self.scope.resolve(&names)?;
            let (label, field) = (found.as_written.flat_name(), Field::clone(&found.field));
            let leaf = Leaf { name: found.as_written.name, value: found.value, field };
            path.splice(..found.parts, [self.leaves.stand_in(label, leaf)]);
        }
        Ok(match path.len() {
            1 => Syntax::Identifier(path.remove(0)),
            _ => Syntax::CompoundIdentifier(path),
        })
    }

    /// In Spark's SQL, swaps a call for a stand-in if DataFusion is to plan it: that of an
    /// aggregate, of a window function, or of a function that only DataFusion has.
    fn leave_call(&mut self, node: &mut Syntax) -> Result<()> {
        let (Syntax::Function(call), Some(dialect)) = (&mut *node, &self.binder.spark) else {
            return Ok(());
        };
        let (name, schema) = (function_name(call), self.scope.schema);
        if name == "string" {
            aggregates::operands(call).into_iter().for_each(|it| self.leaves.keep_cast(it.0));
        }
        if call.over.is_none() && (dialect.has_function(&name) || !self.binder.is_the_hosts(&name))
        {
            return Ok(());
        }
        let (label, mut operands) = (name_of(&Syntax::Function(call.clone())), Leaves::default());
        let recipe = aggregates::respell(call, &name)?;
        for (operand, is_aggregated) in aggregates::operands(call) {
            // DataFusion reads some texts as it plans, such as the name of a type.
            if !matches!(operand, Syntax::Value(it) if matches!(it.value, ast::Value::SingleQuotedString(_)))
                || recipe.argument != "x"
            {
                let value = [self.leaves.compile(operand, dialect)?];
                let value = formula(
                    dialect,
                    if is_aggregated { recipe.argument } else { "x" },
                    &value,
                    schema,
                )?;
                let label = value.schema_name().to_string();
                *operand = Syntax::Identifier(
                    operands.stand_in(label, leaf(String::new(), value, schema)?),
                );
            }
        }
        let stand_ins = operands.schema().try_into()?;
        let mut planned =
            self.binder.host.sql_to_expr(node.clone(), &stand_ins)?.unalias_nested().data;
        aggregates::round_mean(&mut planned, &stand_ins)?;
        let value =
            formula(dialect, recipe.result, &[operands.fill(planned, &stand_ins)?], schema)?;
        *node =
            Syntax::Identifier(self.leaves.stand_in(label.clone(), leaf(label, value, schema)?));
        Ok(())
    }

    fn subquery(&mut self, node: Syntax) -> Result<Expr> {
        let quantifier = match node {
            Syntax::AllOp { .. } => SetQuantifier::All,
            _ => SetQuantifier::Any,
        };
        Ok(match node {
            Syntax::Subquery(query) => Expr::ScalarSubquery(self.query(*query, Some(1))?),
            Syntax::Exists { mut subquery, negated } => {
                if let ast::SetExpr::Select(select) = &mut *subquery.body
                    && select.projection.is_empty()
                {
                    let one = Syntax::value(ast::Value::Number("1".into(), false));
                    select.projection.push(ast::SelectItem::UnnamedExpr(one));
                }
                Expr::Exists(Exists::new(self.query(*subquery, None)?, negated))
            }
            Syntax::InSubquery { expr, subquery, negated } => {
                let width = if let Syntax::Tuple(row) = &*expr { row.len() } else { 1 };
                let (value, query) = self.compared(*expr, *subquery, width)?;
                Expr::InSubquery(InSubquery::new(value, query, negated))
            }
            Syntax::AnyOp { left, compare_op, right, .. }
            | Syntax::AllOp { left, compare_op, right } => {
                let Syntax::Subquery(query) = *right else { unreachable!("the caller has looked") };
                let ((value, query), op) =
                    (self.compared(*left, *query, 1)?, comparison(&compare_op)?);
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
    ) -> Result<(Box<Expr>, Subquery)> {
        let (mut value, mut query) = match (value, self.binder.spark.is_some()) {
            // DataFusion knows a row by its own function.
            (Syntax::Tuple(row), true) => {
                let fields = row.into_iter().map(|it| self.binder.expr(it, self.scope));
                (r#struct().call(fields.collect::<Result<_>>()?), self.query(query, Some(width))?)
            }
            (value, _) => (self.binder.expr(value, self.scope)?, self.query(query, Some(width))?),
        };
        if let (Some(dialect), 1) = (self.binder.spark.clone(), width) {
            let (rows, schema) =
                (Relation::of(LogicalPlan::clone(&query.subquery)), self.scope.schema);
            let own = rows.plan.schema().field(0).data_type().clone();
            let common = common_type(&dialect, [value.get_type(schema)?, own.clone()])?;
            value = cast(&dialect, value, &common, schema)?;
            if common != own {
                let column =
                    cast(&dialect, rows.columns[0].value.clone(), &common, rows.plan.schema())?;
                query.subquery = self
                    .binder
                    .project(rows.plan, vec![Binding::new("value", column)])?
                    .plan
                    .into();
            }
        }
        if let Expr::Placeholder(parameter) = &mut value {
            parameter.field.get_or_insert_with(|| query.subquery.schema().field(0).clone());
        }
        Ok((value.into(), query))
    }

    fn query(&mut self, query: Query, width: Option<usize>) -> Result<Subquery> {
        let rows = self.binder.query(query, Some(&self.scope))?;
        let plan = self.binder.visible(rows)?.plan;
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

/// One that may be NULL, as a subquery of no rows is whatever its column allows.
fn leaf(name: String, value: Expr, schema: &DFSchema) -> Result<Leaf> {
    let field = Field::clone(&value.to_field(schema)?.1).with_nullable(true);
    Ok(Leaf { name, value, field })
}

/// Makes `t.list[1].b` a name, `t.list`, and steps that hold no name, `[1].'b'`.
fn split_access(root: &mut Syntax, steps: &mut Vec<AccessExpr>) {
    let name_of = |step: &AccessExpr| match step {
        AccessExpr::Dot(Syntax::Identifier(name)) => Some(name.clone()),
        _ => None,
    };
    if let Syntax::Identifier(first) = root {
        let path: Vec<_> =
            [first.clone()].into_iter().chain(steps.iter().map_while(name_of)).collect();
        steps.drain(..path.len() - 1);
        *root = Syntax::CompoundIdentifier(path);
    }
    for step in steps {
        if let Some(name) = name_of(step) {
            *step = AccessExpr::Dot(Syntax::value(ast::Value::SingleQuotedString(name.value)));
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
