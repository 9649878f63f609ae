//! Expressions. We resolve their leaves, which are columns and subqueries, and DataFusion plans the
//! rest over a schema of stand-ins for those leaves.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, Spans};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, Operator, Subquery, TryCast};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, BinaryOperator, Expr as Syntax, Ident, Query, VisitorMut,
};

use super::binder::Binder;
use super::scope::{Binding, Precedence, Scope};
use crate::embed::error::{invalid, unsupported};
use crate::embed::rewrite::nodes::has_known_types;
use crate::sql::coercion::coerce_expr;
use crate::sql::syntax::walk::{CONTINUE, walk_expr};

impl Binder<'_> {
    pub(super) fn expr(&mut self, syntax: Syntax, scope: Scope) -> Result<Expr> {
        self.template(syntax, scope)?.fill()
    }

    /// An expression, and the name that it has in a result if it is given none.
    pub(super) fn named_expr(&mut self, syntax: Syntax, scope: Scope) -> Result<Binding> {
        let template = self.template(syntax, scope)?;
        Ok(Binding::new(template.name(), template.fill()?))
    }

    /// An expression of one row, in `clause`.
    pub(super) fn scalar(&mut self, syntax: Syntax, scope: Scope, clause: &str) -> Result<Expr> {
        let expr = self.expr(syntax, scope)?;
        check_scalar(&expr, clause).map(|()| expr)
    }

    fn template(&mut self, mut syntax: Syntax, scope: Scope) -> Result<Template> {
        let (leaves, parameters, enclosing) = Default::default();
        let mut resolver =
            Resolver { binder: self, scope, leaves, parameters, enclosing, outcome: Ok(()) };
        walk_expr(&mut syntax, &mut resolver);
        let Resolver { leaves, outcome, .. } = resolver;
        outcome?;
        let fields: Vec<_> = leaves.values().map(|leaf| leaf.field.clone()).collect();
        let schema = DFSchema::try_from(Schema::new(fields))?;
        Ok(Template { expr: self.host.sql_to_expr(syntax, &schema)?, schema, leaves })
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

/// `expr` with its casts. Those around a part of no known type are left for DataFusion's analyzer.
pub(super) fn typed(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if matches!(expr, Expr::Column(_) | Expr::Literal(..) | Expr::HigherOrderFunction(_)) {
        return Ok(expr);
    }
    if !has_known_types(&expr) {
        return Ok(expr.map_children(|part| typed(part, schema).map(Transformed::yes))?.data);
    }
    let expr = coerce_expr(expr, schema)?.data;
    // Where the types do not fit, the node that takes the expression says so more clearly.
    Ok(expr.clone().rewrite(&mut TypeCoercionRewriter::new(schema)).map_or(expr, |it| it.data))
}

/// An expression over stand-ins.
struct Template {
    expr: Expr,
    schema: DFSchema,
    /// By the names of their stand-ins.
    leaves: HashMap<String, Leaf>,
}

struct Leaf {
    /// Its name in a result.
    name: String,
    value: Expr,
    field: Field,
}

impl Template {
    fn name(&self) -> String {
        let mut uncast = &self.expr;
        while let Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) = uncast {
            uncast = expr;
        }
        match uncast {
            Expr::Column(stand_in) => self.leaves[&stand_in.name].name.clone(),
            _ => self.expr.schema_name().to_string(),
        }
    }

    fn fill(self) -> Result<Expr> {
        let expr = typed(self.expr.unalias_nested().data, &self.schema)?;
        let filled = expr.transform_up(|node| match node {
            Expr::Column(it) => Ok(Transformed::yes(self.leaves[&it.name].value.clone())),
            other => Ok(Transformed::no(other)),
        });
        Ok(filled?.data)
    }
}

/// Swaps each leaf of a syntax tree for its stand-in.
struct Resolver<'a, 'b> {
    binder: &'a mut Binder<'b>,
    scope: Scope<'a>,
    leaves: HashMap<String, Leaf>,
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
            }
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
                // A subquery of no rows gives NULL, whatever its column allows.
                let field = Field::clone(&value.to_field(self.scope.schema)?.1).with_nullable(true);
                *node =
                    Syntax::Identifier(self.stand_in(name.clone(), Leaf { name, value, field }));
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
            path.splice(..found.parts, [self.stand_in(label, leaf)]);
        }
        Ok(match path.len() {
            1 => Syntax::Identifier(path.remove(0)),
            _ => Syntax::CompoundIdentifier(path),
        })
    }

    /// It is called `label` if it can be, since that shows in the names of results.
    fn stand_in(&mut self, mut label: String, mut leaf: Leaf) -> Ident {
        while self.leaves.get(&label).is_some_and(|other| other.value != leaf.value) {
            label = format!("{label}#{}", self.leaves.len());
        }
        leaf.field.set_name(&label);
        self.leaves.insert(label.clone(), leaf);
        Ident::with_quote('"', label)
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
        let (mut value, query) =
            (self.binder.expr(value, self.scope)?, self.query(query, Some(width))?);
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
