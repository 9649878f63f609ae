//! An expression over stand-ins, and the leaves that they stand for.

use std::collections::HashMap;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Cast, Expr, TryCast, cast};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion::sql::sqlparser::ast::{Expr as Syntax, Ident};
use datafusion::sql::sqlparser::tokenizer::{Location, Span};
use photic::txlog::Length;
use photic_expr::Dialect;
use photic_sql::Compiler;

use super::spark::formula::with_leaves;
use crate::embed::error::to_host;
use crate::embed::rewrite::nodes::has_known_types;
use crate::sql::coercion::coerce_expr;

/// The place of a stand-in, which no name in a statement has.
const NOWHERE: Span =
    Span { start: Location { line: 0, column: 0 }, end: Location { line: 0, column: 1 } };

pub(super) struct Leaf {
    /// Its name in a result.
    pub(super) name: String,
    pub(super) value: Expr,
    pub(super) field: Field,
}

/// By the names of their stand-ins.
#[derive(Default)]
pub(super) struct Leaves(HashMap<String, Leaf>);

impl Leaves {
    /// It is called `label` if it can be, since that shows in the names of results.
    pub(super) fn stand_in(&mut self, mut label: String, mut leaf: Leaf) -> Ident {
        while self.0.get(&label).is_some_and(|other| other.value != leaf.value) {
            label = format!("{label}#{}", self.0.len());
        }
        leaf.field.set_name(&label);
        self.0.insert(label.clone(), leaf);
        Ident::with_quote_and_span('"', NOWHERE, label)
    }

    pub(super) fn is_stand_in(&self, name: &Ident) -> bool {
        name.span == NOWHERE && self.0.contains_key(&name.value)
    }

    /// A cast to its own type costs Photic nothing and is dropped, but it makes a `CHAR(n)` a plain
    /// string, which is compared unpadded. So does a call. Such an `operand` gets a cast of DataFusion's.
    pub(super) fn keep_cast(&mut self, operand: &mut Syntax) {
        if let Syntax::Identifier(label) = operand
            && let Some(Leaf { name, value, field }) = self.0.get(&label.value)
            && field.data_type().is_string()
            && !Length::all_in(field).is_empty()
        {
            let value = cast(value.clone(), field.data_type().clone());
            *label = self.stand_in(
                label.value.clone(),
                Leaf { name: name.clone(), value, field: field.clone() },
            );
        }
    }

    pub(super) fn schema(&self) -> Schema {
        Schema::new(self.0.values().map(|leaf| leaf.field.clone()).collect::<Vec<_>>())
    }

    /// The name in a result of `expr`, which is over the stand-ins.
    pub(super) fn name_of(&self, expr: &Expr) -> String {
        let mut uncast = expr;
        while let Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) = uncast {
            uncast = expr;
        }
        match uncast {
            Expr::Column(stand_in) => self.0[&stand_in.name].name.clone(),
            _ => expr.schema_name().to_string(),
        }
    }

    /// `expr` with its casts, and with the leaves in place of their stand-ins.
    pub(super) fn fill(&self, expr: Expr, stand_ins: &DFSchema) -> Result<Expr> {
        let filled =
            typed(expr.unalias_nested().data, stand_ins)?.transform_up(|node| match node {
                Expr::Column(it) => Ok(Transformed::yes(self.0[&it.name].value.clone())),
                other => Ok(Transformed::no(other)),
            });
        Ok(filled?.data)
    }

    /// What Spark makes of `syntax`, which is over the stand-ins.
    pub(super) fn compile(&self, syntax: &Syntax, dialect: &Dialect) -> Result<Expr> {
        let compiled = Compiler::new(dialect, &self.schema()).expr(syntax).map_err(to_host)?;
        with_leaves(&compiled, &self.0.values().map(|leaf| leaf.value.clone()).collect::<Vec<_>>())
    }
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
