//! Simplifies expressions with DataFusion's rules, where those give the right value.
//!
//! Three things are [`Hidden`] from those rules:
//!
//! - A constant that they would fold to a wrapped value. It is an error only if a row needs it.
//! - An operand that they would write out twice, if it is volatile or has such operands itself.
//! - That a column is declared NOT NULL. Its files may still hold a NULL.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::execution::context::ExecutionProps;
use datafusion::functions::core::{coalesce, nvl};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    BinaryExpr, Cast, EmptyRelation, Expr, ExprSchemable, LogicalPlan, Operator, TryCast,
    binary_expr, lit,
};
use datafusion::optimizer::simplify_expressions::{ExprSimplifier, SimplifyExpressions};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::scalar::ScalarValue;
use photic_expr::{Evaluator, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;

use super::coercion::map_under_names;
use crate::embed::hidden::Hidden;
use crate::embed::translate::Translator;

/// The functions whose comparison with a constant becomes a range of their argument.
const WITH_PREIMAGE: &[&str] = &["floor", "date_part", "date_trunc"];

/// Deeper than any AND or OR is once its statement has been balanced.
const MAX_CHAIN_DEPTH: usize = 64;

#[derive(Debug)]
pub(super) struct CheckedSimplify;

impl OptimizerRule for CheckedSimplify {
    fn name(&self) -> &str {
        "simplify_expressions"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        // A scan's filters were simplified on their way down.
        if matches!(plan, LogicalPlan::TableScan(_)) {
            return Ok(Transformed::no(plan));
        }
        let mut has_work = false;
        let plan = map_under_names(plan, |expr| {
            has_work = true;
            guarded(expr.transform_down(|node| Ok(Transformed::no(balanced(node))))?.data, config)
        })?;
        if !has_work {
            return Ok(plan);
        }
        plan.transform_data(|plan| simplify_as_nullable(plan, config))
    }
}

/// The host's rule, run over stand-ins for the inputs, in which any column may be NULL.
fn simplify_as_nullable(
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let mut fields = plan.inputs().into_iter().flat_map(|input| input.schema().fields());
    if fields.all(|field| field.is_nullable()) {
        return SimplifyExpressions::new().rewrite(plan, config);
    }
    let mut inputs = Vec::new();
    let plan = plan.map_children(|input| {
        let fields = input.schema().iter().map(|(table, field)| {
            (table.cloned(), Arc::new(field.as_ref().clone().with_nullable(true)))
        });
        let schema =
            DFSchema::new_with_metadata(fields.collect(), input.schema().metadata().clone())?;
        inputs.push(input);
        let stand_in = EmptyRelation { produce_one_row: false, schema: schema.into() };
        Ok(Transformed::yes(LogicalPlan::EmptyRelation(stand_in)))
    })?;
    let mut inputs = inputs.into_iter();
    let simplified = SimplifyExpressions::new().rewrite(plan.data, config)?;
    let is_new = simplified.transformed;
    simplified.map_data(|plan| {
        let restored = plan.transform_up(|node| match node {
            LogicalPlan::EmptyRelation(_) => Ok(Transformed::yes(inputs.next().unwrap_or(node))),
            LogicalPlan::Projection(_) if is_new => node.recompute_schema().map(Transformed::yes),
            _ => Ok(Transformed::no(node)),
        });
        Ok(restored?.data)
    })
}

/// A long AND or OR as a shallow tree. Pushdown makes a chain of it again, on which the host's
/// rules take quadratic time.
fn balanced(mut expr: Expr) -> Expr {
    let Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) = expr else {
        return expr;
    };
    let mut spine = std::iter::successors(Some(&expr), |node| match node {
        Expr::BinaryExpr(link) if link.op == op => Some(&*link.left),
        _ => None,
    });
    if spine.nth(MAX_CHAIN_DEPTH).is_none() {
        return expr;
    }
    let mut terms = Vec::new();
    while let Expr::BinaryExpr(link) = &mut expr
        && link.op == op
    {
        terms.push(std::mem::take(&mut *link.right));
        expr = std::mem::take(&mut *link.left);
    }
    terms.push(expr);
    terms.reverse();
    while terms.len() > 1 {
        let mut rest = terms.into_iter();
        let pair = || rest.by_ref().take(2).reduce(|left, right| binary_expr(left, op, right));
        terms = std::iter::from_fn(pair).collect();
    }
    terms.swap_remove(0)
}

fn guarded(expr: Expr, config: &dyn OptimizerConfig) -> Result<Transformed<Expr>> {
    // The host fails on a constant's cast even in a branch that no row takes.
    let has_branches = expr.exists(|node| Ok(matches!(node, Expr::Case(_))))?;
    expr.transform_up(|node| match as_plain_nan(&node, config) {
        Some(nan) => Ok(Transformed::yes(nan)),
        None if may_overflow(&node) || has_branches && is_cast_of_text(&node) => {
            hide_if_it_fails(node, config)
        }
        None if repeated_operands(&node).into_iter().any(must_stay_single) => hide_repeats(node),
        None => Ok(hide_lambda(node)),
    })
}

/// The operands that the host's rules would write out more than once.
fn repeated_operands(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Between(between) => vec![&between.expr],
        Expr::ScalarFunction(call) if call.func == coalesce() || call.func == nvl() => {
            call.args.iter().rev().skip(1).collect()
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if !op.is_numerical_operators() => {
            [&**left, right].into_iter().filter(|side| has_preimage(side)).collect()
        }
        Expr::InList(InList { expr, .. }) if has_preimage(expr) => vec![expr],
        _ => Vec::new(),
    }
}

fn has_preimage(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if WITH_PREIMAGE.contains(&call.name()))
}

/// Whether copies of `operand` could differ, or would double a statement's size at each level.
fn must_stay_single(operand: &Expr) -> bool {
    use Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
    let is_unfit = |node: &Expr| {
        Ok(matches!(node, ScalarSubquery(_) | Exists(_) | InSubquery(_) | SetComparison(_))
            || node.is_volatile_node()
            || is_hidden(node)
            || !repeated_operands(node).is_empty())
    };
    matches!(operand.exists(is_unfit), Ok(true))
}

fn hide_repeats(expr: Expr) -> Result<Transformed<Expr>> {
    Ok(Transformed::yes(match expr {
        Expr::Between(it) => {
            let between = Hidden::Between.call(vec![*it.expr, *it.low, *it.high]);
            if it.negated { !between } else { between }
        }
        Expr::ScalarFunction(call) => Hidden::Coalesce.call(call.args),
        _ => {
            let hide = |side| if has_preimage(&side) { unfolded(side) } else { side };
            expr.map_children(|side| Ok(Transformed::yes(hide(side))))?.data
        }
    }))
}

/// Keeps the host from running a lambda, with its own arithmetic, over a constant list.
fn hide_lambda(mut expr: Expr) -> Transformed<Expr> {
    if let Expr::HigherOrderFunction(call) = &mut expr
        && let Some(list) = call.args.first_mut().filter(|list| is_constant(list))
    {
        *list = unfolded(std::mem::take(list));
        return Transformed::yes(expr);
    }
    Transformed::no(expr)
}

fn unfolded(expr: Expr) -> Expr {
    Hidden::Unfolded.call(vec![expr])
}

fn is_hidden(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if Hidden::of(&call.func).is_some())
}

/// Whether this is a constant that the host could fold to a value which its type does not hold.
fn may_overflow(expr: &Expr) -> bool {
    use Operator::{Divide, Minus, Multiply, Plus};
    match expr {
        Expr::Negative(_)
        | Expr::BinaryExpr(BinaryExpr { op: Plus | Minus | Multiply | Divide, .. }) => {
            is_constant(expr)
        }
        Expr::ScalarFunction(_) => {
            is_constant(expr) && expr.get_type(&DFSchema::empty()).is_ok_and(|it| it.is_decimal())
        }
        _ => false,
    }
}

fn is_constant(expr: &Expr) -> bool {
    let varies = |node: &Expr| {
        Ok(match node {
            Expr::Column(_)
            | Expr::OuterReferenceColumn(..)
            | Expr::LambdaVariable(_)
            | Expr::Placeholder(_)
            | Expr::ScalarSubquery(_)
            | Expr::AggregateFunction(_)
            | Expr::WindowFunction(_) => true,
            _ => is_hidden(node) || node.is_volatile_node(),
        })
    };
    matches!(expr.exists(varies), Ok(false))
}

fn may_be_constant_nan(expr: &Expr) -> bool {
    let computes = match expr {
        Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) => {
            expr.as_literal().is_none_or(|value| value.data_type().is_string())
        }
        _ => matches!(expr, Expr::Negative(_) | Expr::BinaryExpr(_) | Expr::ScalarFunction(_)),
    };
    computes
        && is_constant(expr)
        && expr.get_type(&DFSchema::empty()).is_ok_and(|data_type| data_type.is_floating())
}

/// The positive NaN, if `expr` is any NaN. The host would rank a negative one below all numbers.
fn as_plain_nan(expr: &Expr, config: &dyn OptimizerConfig) -> Option<Expr> {
    let value = may_be_constant_nan(expr).then(|| simplifier(config).simplify(expr.clone()))?;
    match value.ok()?.as_literal()? {
        ScalarValue::Float32(Some(value)) if value.is_nan() => Some(lit(f32::NAN)),
        ScalarValue::Float64(Some(value)) if value.is_nan() => Some(lit(f64::NAN)),
        _ => None,
    }
}

fn simplifier(config: &dyn OptimizerConfig) -> ExprSimplifier {
    let context = SimplifyContext::builder()
        .with_config_options(config.options())
        .with_query_execution_start_time(config.query_execution_start_time());
    ExprSimplifier::new(context.build())
}

fn is_cast_of_text(expr: &Expr) -> bool {
    let Expr::Cast(cast) = expr else { return false };
    cast.expr.as_literal().is_some_and(|value| value.data_type().is_string())
}

fn hide_if_it_fails(expr: Expr, config: &dyn OptimizerConfig) -> Result<Transformed<Expr>> {
    let simplifier = simplifier(config);
    // The operands were checked before their parent, so the host may fold them.
    let expr = expr.map_children(|operand| match operand {
        Expr::Literal(..) => Ok(Transformed::no(operand)),
        _ => Ok(Transformed::yes(simplifier.simplify(operand.clone()).unwrap_or(operand))),
    })?;
    let ours = Translator::new(&ExecutionProps::new()).lone_expr(&expr.data, &DFSchema::empty());
    if ours.is_none_or(|ours| evaluate(ours).is_ok()) {
        return Ok(expr);
    }
    // Later operands stay constants, on which a function's type may depend.
    let mut hide = Some(unfolded);
    expr.data.map_children(|operand| {
        Ok(Transformed::yes(if let Some(hide) = hide.take() { hide(operand) } else { operand }))
    })
}

fn evaluate(constant: TypedExpr) -> photic_kernels::Result<()> {
    let one_row = Batch { len: 1, ..Batch::default() };
    Evaluator::new(&[constant])?.evaluate(&Context::default(), &one_row, &mut Vec::new())
}
