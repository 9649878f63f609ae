//! Simplifies expressions with DataFusion's rules, where those give the right value.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    BinaryExpr, Cast, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TryCast, Volatility, lit,
};
use datafusion::optimizer::simplify_expressions::{ExprSimplifier, SimplifyExpressions};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::scalar::ScalarValue;

use crate::translate::Translator;

/// DataFusion's simplifier, kept away from constants that it would fold to a wrapped value.
///
/// Such a constant is hidden rather than refused, since it is an error only if a row needs it.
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
        let names = NamePreserver::new(&plan);
        let mut has_work = false;
        let plan = plan.map_expressions(|expr| {
            has_work |= !matches!(expr, Expr::Column(_));
            // The host fails on a constant's cast even in a branch that no row takes.
            let has_branches = expr.exists(|node| Ok(matches!(node, Expr::Case(_))))?;
            let may_fail =
                |node: &Expr| is_constant_arithmetic(node) || has_branches && is_cast_of_text(node);
            if !expr.exists(|node| Ok(may_fail(node) || may_be_constant_nan(node)))? {
                return Ok(Transformed::no(expr));
            }
            let name = names.save(&expr);
            let guarded = expr.transform_up(|node| match as_plain_nan(&node, config) {
                Some(nan) => Ok(Transformed::yes(nan)),
                None if may_fail(&node) => hide_if_it_fails(node, config),
                None => Ok(Transformed::no(node)),
            })?;
            Ok(guarded.update_data(|expr| name.restore(expr)))
        })?;
        if !has_work {
            return Ok(plan);
        }
        plan.transform_data(|plan| SimplifyExpressions::new().rewrite(plan, config))
    }
}

fn is_constant_arithmetic(expr: &Expr) -> bool {
    use Operator::{Divide, Minus, Multiply, Plus};
    matches!(
        expr,
        Expr::Negative(_)
            | Expr::BinaryExpr(BinaryExpr { op: Plus | Minus | Multiply | Divide, .. })
    ) && is_constant(expr)
}

fn is_constant(expr: &Expr) -> bool {
    let varies = |node: &Expr| {
        Ok(match node {
            Expr::ScalarFunction(call) if call.name() == Unfolded::NAME => true,
            Expr::Column(_)
            | Expr::OuterReferenceColumn(..)
            | Expr::Placeholder(_)
            | Expr::ScalarSubquery(_)
            | Expr::AggregateFunction(_)
            | Expr::WindowFunction(_) => true,
            _ => node.is_volatile_node(),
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
    let ours = Translator::new(&ExecutionProps::new()).native_expr(&expr.data, &DFSchema::empty());
    if ours.is_none_or(|ours| ours.folded().as_literal().is_some()) {
        return Ok(expr);
    }
    expr.data.map_children(|operand| Ok(Transformed::yes(Unfolded::udf().call(vec![operand]))))
}

/// The identity function, which the host's simplifier does not see through and Photic drops.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unfolded(Signature);

impl Unfolded {
    pub(crate) const NAME: &str = "unfolded";

    pub(crate) fn udf() -> Arc<ScalarUDF> {
        static UDF: LazyLock<Arc<ScalarUDF>> =
            LazyLock::new(|| Arc::new(Unfolded(Signature::any(1, Volatility::Immutable)).into()));
        UDF.clone()
    }
}

impl ScalarUDFImpl for Unfolded {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args[0].clone())
    }

    fn should_evaluate_const(&self, _: &[&ScalarValue]) -> bool {
        false
    }
}
