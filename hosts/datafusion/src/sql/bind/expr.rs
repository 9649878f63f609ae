//! Expressions. We resolve their leaves, which are columns and subqueries, and the dialect gives
//! meaning to the rest over a schema of stand-ins for those leaves.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::Field;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, DataFusionError, Result, SchemaError};
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, Expr as Syntax, FunctionArguments, Ident, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Span;
use photic_expr::Dialect;

use super::binder::{Binder, span_of};
use super::scope::{Binding, Found, Precedence, Scope};
use super::spark::formula::formula;
use super::spark::naming::{alias_fields, function_name, name_of};
use super::spark::{aggregates, borrowed, native};
use super::template::{Leaf, Leaves};
use crate::embed::error::{invalid, unsupported};
use crate::sql::settings::SparkSettings;
use crate::sql::syntax::inlining::Inlined;
use crate::sql::syntax::walk::{CONTINUE, walk_expr};

const PART_DEPTH: usize = 100;

impl Binder<'_> {
    pub(super) fn expr(&mut self, syntax: Syntax, scope: Scope) -> Result<Expr> {
        Ok(self.named_expr(syntax, scope)?.value)
    }

    /// An expression, and the name that it has in a result if it is given none.
    pub(super) fn named_expr(&mut self, mut syntax: Syntax, scope: Scope) -> Result<Binding> {
        let spark = self.spark.clone().map(|dialect| (name_of(&syntax), dialect));
        let (leaves, parameters, enclosing, depth, start) = Default::default();
        let mut resolver = Resolver {
            binder: self,
            scope,
            leaves,
            parameters,
            enclosing,
            depth,
            start,
            outcome: Ok(()),
        };
        walk_expr(&mut syntax, &mut resolver);
        let Resolver { leaves, start, outcome, .. } = resolver;
        let located = |error| self.located(error, start.unwrap_or(Span::empty()));
        outcome.map_err(located)?;
        if let Some((name, dialect)) = spark {
            return Ok(Binding::new(name, leaves.compile(&syntax, &dialect).map_err(located)?));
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
    /// How many nodes are around the node.
    depth: usize,
    /// Where the expression's first name or constant is.
    start: Option<Span>,
    outcome: Result<()>,
}

impl VisitorMut for Resolver<'_, '_> {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, node: &mut Syntax) -> ControlFlow<Infallible> {
        let span = span_at(node);
        self.depth += 1;
        self.start = self.start.or(Some(span).filter(|it| it.start.line > 0));
        if self.outcome.is_ok() {
            self.outcome = self.enter(node).map_err(|error| self.binder.located(error, span));
        }
        CONTINUE
    }

    fn post_visit_expr(&mut self, node: &mut Syntax) -> ControlFlow<Infallible> {
        match node {
            Syntax::Function(_) if let Some(outside) = self.enclosing.pop() => {
                self.scope.precedence = outside;
                if self.outcome.is_ok() {
                    let span = span_at(node);
                    self.outcome =
                        self.leave_call(node).map_err(|error| self.binder.located(error, span));
                }
            }
            Syntax::Cast { expr, .. } if self.binder.spark.is_some() => self.leaves.keep_cast(expr),
            // Spark pads no `CHAR` here, though it would in the two comparisons that this becomes.
            Syntax::Between { expr, low, high, .. } if self.binder.spark.is_some() => {
                [expr, low, high].into_iter().for_each(|it| self.leaves.keep_cast(it));
            }
            Syntax::Lambda(lambda) => {
                self.parameters.truncate(self.parameters.len().saturating_sub(lambda.params.len()));
            }
            _ => {}
        }
        if self.outcome.is_ok() {
            self.outcome = self.leave_to_host(node).and_then(|()| self.cut_if_deep(node));
        }
        self.depth -= 1;
        CONTINUE
    }
}

impl Resolver<'_, '_> {
    fn enter(&mut self, node: &mut Syntax) -> Result<()> {
        if self.binder.spark.is_some() {
            borrowed::respell(node)?;
            let (leaves, schema) = (&mut self.leaves, self.scope.schema);
            self.binder.expand_stars(node, self.scope, |Binding { name, value, .. }| {
                let column =
                    leaves.stand_in(format!("*.{name}"), leaf(name.clone(), value, schema)?);
                Ok(Syntax::Named {
                    expr: Syntax::Identifier(column).into(),
                    name: Ident::new(name),
                })
            })?;
            alias_fields(node);
        }
        match node {
            Syntax::Identifier(name) if self.leaves.is_stand_in(name) => {}
            Syntax::Function(call) if let Some(value) = self.routine(call)? => {
                let label = name_of(&Syntax::Function(call.clone()));
                *node = self.stand_in(label, value)?;
            }
            Syntax::Value(it) if let ast::Value::Placeholder(marker) = &it.value => {
                match SparkSettings::parameter(
                    self.binder.host.context_provider().options(),
                    marker,
                ) {
                    Some(value) => {
                        *node = self.stand_in(marker.clone(), Expr::Literal(value.clone(), None))?
                    }
                    // DataFusion's `PREPARE` leaves its markers open.
                    None if self.binder.spark.is_none() => {}
                    None => {
                        let cause = format!("the parameter `{marker}` has no value here");
                        return Err(invalid(format!(
                            "{cause}; give it one, outside any view or function"
                        )));
                    }
                }
            }
            Syntax::Collate { .. } if self.binder.spark.is_some() => {
                return Err(unsupported("COLLATE"));
            }
            Syntax::Function(call)
                if self.binder.generator_named(&function_name(call)).is_some() =>
            {
                let cause =
                    format!("the generator {} is inside an expression", function_name(call));
                return Err(invalid(format!(
                    "{cause}; select it by itself, or use a LATERAL VIEW"
                )));
            }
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
                let value = self.binder.subquery(
                    std::mem::replace(node, Syntax::value(ast::Value::Null)),
                    self.scope,
                )?;
                let name = match &value {
                    Expr::ScalarSubquery(it) => it.subquery.schema().field(0).name().clone(),
                    other => other.schema_name().to_string(),
                };
                *node = self.stand_in(name, value)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn stand_in(&mut self, label: String, value: Expr) -> Result<Syntax> {
        let leaf = leaf(label.clone(), value, self.scope.schema)?;
        Ok(Syntax::Identifier(self.leaves.stand_in(label, leaf)))
    }

    /// The value of `call`, if its function is written in SQL or describes the session.
    fn routine(&mut self, call: &ast::Function) -> Result<Option<Expr>> {
        let arguments =
            if let FunctionArguments::List(list) = &call.args { &list.args[..] } else { &[] };
        match Inlined::of(&call.name, arguments) {
            Some(_) if !self.parameters.is_empty() => {
                Err(unsupported("a function that is written in SQL, in a lambda,"))
            }
            Some(call) => self.binder.inlined_value(call, self.scope).map(Some),
            None => {
                Ok(self.binder.of_session(&function_name(call)).filter(|_| arguments.is_empty()))
            }
        }
    }

    /// A column, or else a variable, or else a function that needs no parentheses.
    fn resolve(&self, names: &[String]) -> Result<Found> {
        self.scope.resolve(names).or_else(|missing| {
            let is_missing = matches!(&missing, DataFusionError::SchemaError(it, _) if matches!(**it, SchemaError::FieldNotFound { .. }));
            let function = || Some((self.binder.of_session(&names.join("."))?, 1));
            let (value, parts) = self.binder.variable(names).or_else(function).filter(|_| is_missing).ok_or(missing)?;
            let (as_written, field) = (Column::new_unqualified(&names[parts - 1]), value.to_field(self.scope.schema)?.1);
            Ok(Found { as_written, value, field, parts })
        })
    }

    /// Compiles a long chain such as `a + b + ...` in parts, since the compiler limits its depth.
    fn cut_if_deep(&mut self, node: &mut Syntax) -> Result<()> {
        if let (Syntax::BinaryOp { .. }, Some(dialect)) = (&*node, &self.binder.spark)
            && self.depth.is_multiple_of(PART_DEPTH)
            && self.parameters.is_empty()
        {
            *node = self.stand_in("part".into(), self.leaves.compile(node, dialect)?)?;
        }
        Ok(())
    }

    /// In Spark's SQL, swaps syntax that only DataFusion has for a stand-in.
    fn leave_to_host(&mut self, node: &mut Syntax) -> Result<()> {
        let Some(dialect) = &self.binder.spark else { return Ok(()) };
        let Some(parts) = borrowed::operands(node) else { return Ok(()) };
        let mut operands = Leaves::default();
        for part in parts {
            let value = self.leaves.compile(part, dialect)?;
            let label = value.schema_name().to_string();
            *part = Syntax::Identifier(
                operands.stand_in(label, leaf(String::new(), value, self.scope.schema)?),
            );
        }
        let stand_ins = operands.schema().try_into()?;
        let planned = self.binder.host.sql_to_expr(node.clone(), &stand_ins)?;
        *node = self.stand_in(node.to_string(), operands.fill(planned, &stand_ins)?)?;
        Ok(())
    }

    fn column(&mut self, mut path: Vec<Ident>) -> Result<Syntax> {
        let names: Vec<_> = path.iter().map(|part| self.binder.name(part.clone())).collect();
        if !self.parameters.contains(&names[0]) {
            let found = self.resolve(&names)?;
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
        if dialect.has_function(&name) {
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
                let value = if self.binder.is_scalar_of_host(&name) {
                    borrowed::as_interval(value, schema)?
                } else {
                    value
                };
                let label = value.schema_name().to_string();
                *operand = Syntax::Identifier(
                    operands.stand_in(label, leaf(String::new(), value, schema)?),
                );
            }
        }
        let stand_ins = operands.schema().try_into()?;
        let mut planned =
            self.binder.host.sql_to_expr(node.clone(), &stand_ins)?.unalias_nested().data;
        native::adopt_total(&mut planned, &stand_ins)?;
        let planned = native::adopt(operands.fill(planned, &stand_ins)?, &name, dialect, schema)?;
        let value = formula(&Dialect::spark(), recipe.result, &[planned], schema)?;
        *node =
            Syntax::Identifier(self.leaves.stand_in(label.clone(), leaf(label, value, schema)?));
        Ok(())
    }
}

/// That of the node's own word, if it has one.
fn span_at(node: &Syntax) -> Span {
    match node {
        Syntax::Identifier(name) => name.span,
        Syntax::CompoundIdentifier(path) => path.first().map_or(Span::empty(), |it| it.span),
        Syntax::Function(call) => span_of(&call.name),
        Syntax::Value(constant) => constant.span,
        _ => Span::empty(),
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
