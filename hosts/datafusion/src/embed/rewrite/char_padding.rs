//! Compares `char(n)` columns as Spark does.
//!
//! Such a column is read padded with spaces. So a constant that meets it is padded too, as is a
//! shorter `char` column, and `code = 'a'` finds `'a  '`. Nothing else is padded: not a `string`
//! column, the bounds of a `BETWEEN`, or the pattern of a `LIKE`.

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::functions::core::greatest;
use datafusion::functions::string::rtrim;
use datafusion::functions::unicode::{character_length, rpad};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Cast, Expr, ExprSchemable, LogicalPlan, Operator, Projection, Union, lit,
};
use photic::txlog::Length;

pub(super) fn pad_comparisons(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut reads_one = false;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            reads_one |= scan.projected_schema.fields().iter().any(|it| width(it).is_some());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !reads_one {
        return Ok(plan);
    }
    let padded = plan.transform_up_with_subqueries(|node| {
        if let LogicalPlan::Union(union) = &node {
            return unite(union).map(Transformed::yes);
        }
        let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
        let node = node.map_expressions(|expr| {
            let name = names.save(&expr);
            let expr = expr.transform_up(|mut expr| {
                pad_operands(&mut expr, &schema);
                Ok(Transformed::yes(expr))
            })?;
            Ok(expr.update_data(|expr| name.restore(expr)))
        })?;
        node.data.recompute_schema().map(Transformed::yes)
    });
    Ok(padded?.data)
}

fn pad_operands(expr: &mut Expr, schema: &DFSchema) {
    use Operator::*;
    let mut operands: Vec<&mut Expr> = match expr {
        Expr::BinaryExpr(node) => match node.op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                vec![&mut node.left, &mut node.right]
            }
            _ => return,
        },
        Expr::InList(node) => node.list.iter_mut().chain([&mut *node.expr]).collect(),
        Expr::Case(node) if node.expr.is_some() => {
            let tests = node.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
            tests.chain(node.expr.as_deref_mut()).collect()
        }
        Expr::Cast(cast) if width_of(&cast.expr, schema).is_some() => {
            *cast = plain_cast((*cast.expr).clone(), &cast.field);
            return;
        }
        _ => return,
    };
    let Some(widest) = operands.iter().filter_map(|it| width_of(it, schema)).max() else { return };
    let length = lit(widest as i64);
    for operand in &mut operands {
        if width_of(operand, schema).is_some_and(|own| own < widest) {
            **operand = rpad().call(vec![operand.clone(), length.clone()]);
        } else if is_constant_text(operand, schema) {
            // Spaces beyond the column's width count for nothing, but other characters do.
            let text = rtrim().call(vec![operand.clone()]);
            let own = character_length().call(vec![text.clone()]);
            **operand = rpad().call(vec![text, greatest().call(vec![own, length.clone()])]);
        }
    }
}

/// DataFusion would call a column of a union `char(n)` if that of any one input is.
fn unite(union: &Union) -> Result<LogicalPlan> {
    let is_mixed = |at: usize, own| {
        union.inputs.iter().any(|input| width(input.schema().field(at)) != Some(own))
    };
    let inputs = union.inputs.iter().map(|input| {
        with_plain_columns(input, |at, field| width(field).is_some_and(|own| is_mixed(at, own)))
    });
    Ok(LogicalPlan::Union(Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?)?))
}

/// `plan` with plain strings in place of `char(n)` and `varchar(n)`.
pub(crate) fn without_lengths(plan: Arc<LogicalPlan>) -> Result<Arc<LogicalPlan>> {
    let has_length = |field: &Field| !Length::all_in(field).is_empty();
    match plan.schema().fields().iter().any(|it| has_length(it)) {
        true => with_plain_columns(&plan, |_, field| has_length(field)),
        false => Ok(plan),
    }
}

/// `plan` with no declared length on each column that `is_chosen`, by its position and its field.
fn with_plain_columns(
    plan: &Arc<LogicalPlan>,
    is_chosen: impl Fn(usize, &Field) -> bool,
) -> Result<Arc<LogicalPlan>> {
    let columns = plan.schema().iter().enumerate().map(|(at, (table, field))| {
        let column = Expr::from((table, field));
        match is_chosen(at, field) {
            true => {
                Expr::Cast(plain_cast(column, field)).alias_qualified(table.cloned(), field.name())
            }
            false => column,
        }
    });
    Ok(LogicalPlan::Projection(Projection::try_new(columns.collect(), plan.clone())?).into())
}

/// A cast whose result is no `char`. One to a bare type would keep its operand's metadata.
fn plain_cast(value: Expr, to: &Field) -> Cast {
    Cast { expr: value.into(), field: Field::new("value", to.data_type().clone(), true).into() }
}

fn is_constant_text(expr: &Expr, schema: &DFSchema) -> bool {
    let varies = |node: &Expr| {
        use Expr::{Column, OuterReferenceColumn, ScalarSubquery};
        Ok(matches!(node, Column(_) | OuterReferenceColumn(..) | ScalarSubquery(_))
            || node.is_volatile_node())
    };
    expr.get_type(schema).is_ok_and(|it| it.is_string()) && !expr.exists(varies).unwrap_or(true)
}

fn width_of(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    match expr {
        Expr::Column(_) | Expr::OuterReferenceColumn(..) => width(&expr.to_field(schema).ok()?.1),
        _ => None,
    }
}

fn width(column: &Field) -> Option<usize> {
    match Length::all_in(column)[..] {
        [(ref path, Length::Char(width))] if path.is_empty() && column.data_type().is_string() => {
            Some(width)
        }
        _ => None,
    }
}
