//! A typed expression as one of DataFusion's.
//!
//! Conditions and choices become DataFusion's own, since its rules find join keys and split filters
//! by them. Any other node becomes a call that only Photic looks into.

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::core::coalesce;
use datafusion::logical_expr::{Case, Expr, Operator, binary_expr, lit};
use photic_expr::{Comparison, Op, Scalar, TypedExpr};

use crate::embed::error::to_host;
use crate::embed::hidden::Hidden;
use crate::embed::translate::PhoticCall;
use crate::sql::dialect::NOW;
use crate::sql::functions::now::now;

/// `expr`, in which column `n` stands for `leaves[n]`.
pub(in crate::sql::bind) fn lower(expr: &TypedExpr, leaves: &[Expr]) -> Result<Expr> {
    let arg = |at: usize| lower(&expr.args()[at], leaves);
    let all = || (0..expr.args().len()).map(arg).collect::<Result<Vec<_>>>();
    let as_result = |value: &TypedExpr| match value.data_type() == expr.data_type() {
        true => lower(value, leaves),
        false => lower(&value.clone().cast(expr.data_type()).map_err(to_host)?.folded(), leaves),
    };
    Ok(match expr.op() {
        Op::Column(at) => leaves[*at].clone(),
        Op::Literal(value) => constant(value)?,
        Op::Parameter(NOW) if let DataType::Timestamp(_, zone) = expr.data_type() => {
            now(zone.as_deref()).call(Vec::new())
        }
        Op::Compare(how) => binary_expr(arg(0)?, operator(*how), arg(1)?),
        Op::NotDistinct => binary_expr(arg(0)?, Operator::IsNotDistinctFrom, arg(1)?),
        Op::InList(items) => {
            arg(0)?.in_list(items.iter().map(constant).collect::<Result<_>>()?, false)
        }
        Op::And => balanced(all()?, Expr::and),
        Op::Or => balanced(all()?, Expr::or),
        Op::Not => !arg(0)?,
        Op::IsNull => arg(0)?.is_null(),
        Op::Case | Op::SimpleCase => {
            let (operand, rest) = expr.args().split_at(usize::from(*expr.op() == Op::SimpleCase));
            let operand = operand.first().map(|it| lower(it, leaves)).transpose()?.map(Box::new);
            let (branches, otherwise) = rest.as_chunks();
            let branch = |[when, then]: &[TypedExpr; 2]| {
                Ok((lower(when, leaves)?.into(), as_result(then)?.into()))
            };
            let otherwise = otherwise.first().map(as_result).transpose()?.map(Box::new);
            Expr::Case(Case::new(
                operand,
                branches.iter().map(branch).collect::<Result<_>>()?,
                otherwise,
            ))
        }
        Op::Coalesce => coalesce().call(expr.args().iter().map(as_result).collect::<Result<_>>()?),
        // These hide errors, so what can fail must stay inside the call.
        Op::Try | Op::Catch | Op::MayHold => call(expr, leaves, |it| !it.can_fail())?,
        _ => call(expr, leaves, |_| true)?,
    })
}

/// One call for the top of `expr`, down to the parts that are its `arguments`.
fn call(
    expr: &TypedExpr,
    leaves: &[Expr],
    is_argument: impl Fn(&TypedExpr) -> bool,
) -> Result<Expr> {
    let (mut arguments, mut is_root) = (Vec::new(), true);
    let body = expr.replace(&mut |part| {
        (!std::mem::take(&mut is_root) && part.as_literal().is_none() && is_argument(part)).then(
            || {
                arguments.push(lower(part, leaves));
                TypedExpr::column(arguments.len() - 1, part.data_type().clone())
            },
        )
    });
    let mut arguments = arguments.into_iter().collect::<Result<Vec<_>>>()?;
    let field = |it: &Expr| Field::new(it.schema_name().to_string(), DataType::Null, true);
    let name =
        body.display(&Schema::new(arguments.iter().map(field).collect::<Vec<_>>())).to_string();
    if arguments.is_empty() && !body.is_volatile() {
        // A constant that was not folded fails or is large, and DataFusion would fold it with no limit.
        arguments.push(Hidden::Unfolded.call(vec![lit(true)]));
    }
    Ok(PhoticCall::bound(body, name, arguments))
}

fn constant(value: &Scalar) -> Result<Expr> {
    Ok(lit(ScalarValue::try_from_array(&value.to_array().map_err(to_host)?, 0)?))
}

fn operator(how: Comparison) -> Operator {
    match how {
        Comparison::Eq => Operator::Eq,
        Comparison::NotEq => Operator::NotEq,
        Comparison::Lt => Operator::Lt,
        Comparison::LtEq => Operator::LtEq,
        Comparison::Gt => Operator::Gt,
        Comparison::GtEq => Operator::GtEq,
    }
}

/// A tree of pairs that is no deeper than it must be, since DataFusion walks it by recursion.
fn balanced(mut terms: Vec<Expr>, join: fn(Expr, Expr) -> Expr) -> Expr {
    match terms.len() {
        1 => terms.remove(0),
        count => {
            let later = terms.split_off(count.div_ceil(2));
            join(balanced(terms, join), balanced(later, join))
        }
    }
}
