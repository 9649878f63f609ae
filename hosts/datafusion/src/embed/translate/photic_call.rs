//! An expression that we evaluate for the host.
//!
//! The host's arithmetic wraps, its decimals outgrow their types, and it tells NaNs apart. So where
//! it runs an operator, each scalar expression becomes one call of Photic's evaluator:
//!
//! ```text
//! max(a + b) OVER (PARTITION BY -c)   =>   max(photic(a, b)) OVER (PARTITION BY photic(c))
//! ```

use std::hash::{Hash, Hasher};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::float_semantics::has_float_leaf;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion, TreeNodeRewriter};
use datafusion::common::{DFSchema, Result, internal_err};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use parking_lot::Mutex;
use photic_expr::{Evaluator, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};

use super::arguments::{argument, with_plain_nans};
use super::translator::Translator;
use crate::embed::error::to_host;
use crate::embed::host_input::conformed;

/// The most levels of the host's expression in one call. Each may take three of ours.
const MAX_DEPTH: usize = 64;

impl Translator<'_> {
    /// An operator of the host's, with its scalar expressions computed by us.
    pub(crate) fn with_our_expressions(&self, node: LogicalPlan) -> Result<LogicalPlan> {
        use LogicalPlan::*;
        let compares = match node {
            Projection(_) | Filter(_) | Values(_) => false,
            Window(_) | Aggregate(_) | Sort(_) | Distinct(_) | Join(_) | AsOfJoin(_) => true,
            _ => return Ok(node),
        };
        let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
        let node = node.map_expressions(|expr| match expr {
            Expr::Column(_) if !compares => Ok(Transformed::no(expr)),
            Expr::GroupingSet(_) => by_photic(expr, &schema, self.props).map(Transformed::yes),
            _ => {
                let name = names.save(&expr);
                Ok(Transformed::yes(name.restore(by_photic(expr, &schema, self.props)?)))
            }
        });
        Ok(node?.data)
    }
}

/// `expr`, with all of it that is a scalar computation made into calls of Photic.
pub(super) fn by_photic(expr: Expr, schema: &DFSchema, props: &ExecutionProps) -> Result<Expr> {
    let is_plain = match &expr {
        Expr::Literal(..) | Expr::Alias(_) | Expr::Lambda(_) => true,
        Expr::Column(_) => !expr.get_type(schema).is_ok_and(|it| has_float_leaf(&it)),
        _ => is_the_hosts(&expr),
    };
    if is_plain {
        let inside =
            expr.map_children(|child| by_photic(child, schema, props).map(Transformed::yes));
        return Ok(inside?.data);
    }
    // Whatever is wrong with an expression, the host will say so.
    Ok(as_call(&expr, schema, props).unwrap_or(expr))
}

fn as_call(expr: &Expr, schema: &DFSchema, props: &ExecutionProps) -> Option<Expr> {
    let mut cut = Cut::default();
    let body = expr.clone().rewrite(&mut cut).ok()?.data;
    let field = |(at, arg): (usize, &Expr)| {
        Some(arg.to_field(schema).ok()?.1.as_ref().clone().with_name(argument(at).name))
    };
    let fields = cut.arguments.iter().enumerate().map(field).collect::<Option<Vec<_>>>()?;
    let ours = Translator::new(props).lone_expr(&body, &Schema::new(fields).try_into().ok()?)?;
    let args = cut.arguments.into_iter().map(|arg| match arg {
        Expr::Column(_) => Some(arg),
        _ => by_photic(arg, schema, props).ok(),
    });
    Some(PhoticCall::of(ours, expr, args.collect::<Option<_>>()?, expr.to_field(schema).ok()?.1))
}

/// Whether only the host can give this node's value.
fn is_the_hosts(expr: &Expr) -> bool {
    use Expr::*;
    match expr {
        ScalarFunction(call) => call.func.as_async().is_some(),
        AggregateFunction(_) | WindowFunction(_) | GroupingSet(_) | Unnest(_) => true,
        ScalarSubquery(_) | Exists(_) | InSubquery(_) | SetComparison(_) => true,
        OuterReferenceColumn(..) | Placeholder(_) | ScalarVariable(..) | LambdaVariable(_) => true,
        _ => false,
    }
}

/// Cuts out of an expression the parts that the host hands us as arguments.
#[derive(Default)]
struct Cut {
    arguments: Vec<Expr>,
    /// For each node on the way down, its depth and the variables of the lambdas around it.
    path: Vec<(usize, Vec<String>)>,
}

impl TreeNodeRewriter for Cut {
    type Node = Expr;

    fn f_down(&mut self, expr: Expr) -> Result<Transformed<Expr>> {
        let (mut depth, mut variables) = self.path.last().cloned().unwrap_or_default();
        let is_argument = match &expr {
            // We flatten these.
            Expr::BinaryExpr(BinaryExpr { op: Operator::And | Operator::Or, .. }) => false,
            Expr::Lambda(lambda) => {
                variables.extend_from_slice(&lambda.params);
                false
            }
            Expr::LambdaVariable(variable) => !variables.contains(&variable.name),
            Expr::Literal(..) => false,
            Expr::Column(_) => true,
            _ => {
                depth += 1;
                is_the_hosts(&expr) || depth > MAX_DEPTH && variables.is_empty()
            }
        };
        self.path.push((depth, variables));
        if !is_argument {
            return Ok(Transformed::no(expr));
        }
        let known = self.arguments.iter().position(|it| *it == expr && it.try_as_col().is_some());
        let at = known.unwrap_or(self.arguments.len());
        self.arguments.extend(known.is_none().then_some(expr));
        Ok(Transformed::new(argument(at).into(), true, TreeNodeRecursion::Jump))
    }

    fn f_up(&mut self, expr: Expr) -> Result<Transformed<Expr>> {
        self.path.pop();
        Ok(Transformed::no(expr))
    }
}

/// A Photic expression over columns that are the call's arguments.
#[derive(Debug)]
pub(crate) struct PhoticCall {
    ours: TypedExpr,
    /// The host's expression that the call stands for, unless it was bound as Photic's. The host
    /// compares calls, as when windows share a sort.
    original: Option<Expr>,
    field: FieldRef,
    signature: Signature,
    /// One for each call that has run at the same time as another.
    idle: Mutex<Vec<(Evaluator, Context)>>,
}

impl PhoticCall {
    /// A call that stands for `original`, whose result is `field`.
    pub(super) fn of(ours: TypedExpr, original: &Expr, args: Vec<Expr>, field: FieldRef) -> Expr {
        Self::call(ours, Some(original.clone()), args, field)
    }

    /// A call that the host has no expression for, and whose result it knows by `name`.
    pub(crate) fn bound(ours: TypedExpr, name: String, args: Vec<Expr>) -> Expr {
        let field = Field::new(name, ours.data_type().clone(), true);
        Self::call(ours, None, args, field.into())
    }

    /// The expression that `function` computes of `args`, if it was [bound](Self::bound) as ours.
    pub(super) fn inlined(
        function: &ScalarUDF,
        args: &[TypedExpr],
    ) -> Option<photic_kernels::Result<TypedExpr>> {
        let call = function.inner().downcast_ref::<Self>().filter(|it| it.original.is_none())?;
        let mut outcome = Ok(());
        let inlined = call.ours.replace(&mut |part| {
            let argument = args[part.as_column()?].clone().cast(part.data_type());
            argument.map_err(|error| outcome = Err(error)).ok()
        });
        Some(outcome.map(|()| inlined))
    }

    fn call(ours: TypedExpr, original: Option<Expr>, args: Vec<Expr>, field: FieldRef) -> Expr {
        let volatility = if ours.is_volatile() { Volatility::Volatile } else { Volatility::Stable };
        let signature = match args.len() {
            0 => Signature::nullary(volatility),
            count => Signature::any(count, volatility),
        };
        let call = Self { ours, original, field, signature, idle: Mutex::default() };
        ScalarUDF::from(call).call(args)
    }

    fn evaluate(&self, arguments: &[ArrayRef], len: usize) -> photic_kernels::Result<ArrayRef> {
        let idle = self.idle.lock().pop();
        let (mut evaluator, mut cx) = match idle {
            Some(idle) => idle,
            None => {
                (Evaluator::new(std::slice::from_ref(&self.ours))?, Context::default().unpooled())
            }
        };
        let columns = arguments.iter().map(|array| Vector::import(&cx, array));
        let batch = Batch { columns: columns.collect::<Result<_, _>>()?, len, selection: None };
        let mut out = Vec::new();
        evaluator.evaluate(&cx, &batch, &mut out)?;
        let result = out[0].flatten(&cx)?.export(&cx, self.ours.data_type())?;
        cx.reset_arena();
        self.idle.lock().push((evaluator, cx));
        with_plain_nans(&conformed(&result, self.field.data_type())?)
    }
}

impl ScalarUDFImpl for PhoticCall {
    fn name(&self) -> &str {
        "photic"
    }

    fn schema_name(&self, _: &[Expr]) -> Result<String> {
        Ok(self.field.name().clone())
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("a call of Photic has a whole field for its result")
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.field.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arguments = call.args.iter().map(|arg| arg.to_array(call.number_rows));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        self.evaluate(&arguments, call.number_rows).map(ColumnarValue::Array).map_err(to_host)
    }
}

impl PartialEq for PhoticCall {
    fn eq(&self, other: &Self) -> bool {
        match (&self.original, &other.original) {
            (None, None) => std::ptr::eq(self, other) || self.ours == other.ours,
            (own, others) => own == others && self.field == other.field,
        }
    }
}

impl Eq for PhoticCall {}

impl Hash for PhoticCall {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.original.as_ref().ok_or(self.ours.fingerprint()).hash(state);
    }
}
