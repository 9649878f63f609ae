//! DataFusion's operators and built-in functions, spelt in Photic's operations.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::all_default_functions;
use datafusion::functions_nested::all_default_nested_functions;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Case, Expr, ExprSchemable, Like, Operator, ScalarUDF};
use photic_expr::{Binder, Comparison, Dialect, Op, Scalar, TypedExpr, Value};

use super::attempt::{Attempt, decline};
use super::leaves::literal;
use crate::embed::hidden::Hidden;
use crate::embed::overrides::Overridden;
use crate::embed::registry_function::RegistryFunction;

/// The longest list of computed values that `IN` turns into comparisons. The value is repeated for
/// each, so a longer list is left to the host.
const MAX_COMPUTED_IN_LIST: usize = 64;

/// The root of `expr` over `args`, which are its children, with the type that the host gives it.
pub(super) fn native(expr: &Expr, args: &[TypedExpr], schema: &DFSchema) -> Attempt<TypedExpr> {
    let ours = root(expr, args)?;
    if *ours.data_type() == DataType::Boolean {
        return Ok(ours);
    }
    cast(ours, &expr.get_type(schema)?)
}

pub(super) fn cast(expr: TypedExpr, to: &DataType) -> Attempt<TypedExpr> {
    match expr.data_type() {
        from if from == to => Ok(expr),
        DataType::Null => Ok(TypedExpr::literal(Scalar::null(to.clone()))),
        _ => call(Op::Cast(to.clone()), [expr]),
    }
}

fn root(expr: &Expr, args: &[TypedExpr]) -> Attempt<TypedExpr> {
    let all = |op| call(op, args);
    let is = |value| call(Op::NotDistinct, [args[0].clone(), literal(&ScalarValue::from(value))?]);
    match expr {
        Expr::BinaryExpr(binary) => operator(binary.op, args),
        Expr::Not(_) => all(Op::Not),
        Expr::Negative(_) => named("-", args),
        Expr::IsNull(_) | Expr::IsUnknown(_) => all(Op::IsNull),
        Expr::IsNotNull(_) | Expr::IsNotUnknown(_) => negate(true, all(Op::IsNull)?),
        Expr::IsTrue(_) => is(true),
        Expr::IsFalse(_) => is(false),
        Expr::IsNotTrue(_) => negate(true, is(true)?),
        Expr::IsNotFalse(_) => negate(true, is(false)?),
        Expr::Cast(to) => cast(args[0].clone(), to.field.data_type()),
        Expr::TryCast(to) => all(Op::TryCast(to.field.data_type().clone())),
        Expr::Like(Like { negated, escape_char: None | Some('\\'), case_insensitive, .. }) => {
            negate(*negated, like(*case_insensitive, args)?)
        }
        Expr::Like(Like { negated, escape_char: Some(escape), case_insensitive, .. }) => {
            let escape = TypedExpr::literal(escape.to_string().into());
            negate(*negated, like(*case_insensitive, &[args, &[escape]].concat())?)
        }
        Expr::Between(between) => negate(between.negated, all(Op::Between)?),
        Expr::InList(list) => negate(list.negated, in_list(&args[0], &args[1..])?),
        Expr::Case(node) => case(node, args),
        Expr::ScalarFunction(node) => function(node, args),
        _ => decline("Photic has no such expression"),
    }
}

fn operator(operator: Operator, args: &[TypedExpr]) -> Attempt<TypedExpr> {
    use Operator::*;
    // Structs and lists are compared by their keys.
    let compared = |op| match args {
        [a, b] if a.data_type() == b.data_type() && a.data_type().is_nested() => {
            call(op, [a.clone().as_key(true)?, b.clone().as_key(true)?])
        }
        _ => call(op, args),
    };
    let compare = |how| compared(Op::Compare(how));
    let matches =
        |flags: &str| named("regexp_like", &[args, &[TypedExpr::literal(flags.into())]].concat());
    let positive = match operator {
        // A search for a constant is faster, and its share of matches is known.
        Gt | NotEq if let Some(operands) = sought(args) => named("contains", operands),
        Eq => compare(Comparison::Eq),
        NotEq => compare(Comparison::NotEq),
        Lt => compare(Comparison::Lt),
        LtEq => compare(Comparison::LtEq),
        Gt => compare(Comparison::Gt),
        GtEq => compare(Comparison::GtEq),
        Plus | Minus | Multiply | Divide | Modulo | StringConcat => {
            named(&operator.to_string(), args)
        }
        BitwiseAnd | BitwiseOr | BitwiseShiftLeft | BitwiseShiftRight => {
            named(&operator.to_string(), args)
        }
        BitwiseXor => named("^", args),
        RegexMatch | RegexNotMatch => matches(""),
        RegexIMatch | RegexNotIMatch => matches("i"),
        IsNotDistinctFrom | IsDistinctFrom => compared(Op::NotDistinct),
        LikeMatch | NotLikeMatch => like(false, args),
        ILikeMatch | NotILikeMatch => like(true, args),
        _ => decline(format!("Photic has no {operator} operator")),
    };
    let is_negated = matches!(
        operator,
        IsDistinctFrom | NotLikeMatch | NotILikeMatch | RegexNotMatch | RegexNotIMatch
    );
    negate(is_negated, positive?)
}

/// The arguments of `strpos`, if `compared` are a call of that and zero.
fn sought(compared: &[TypedExpr]) -> Option<&[TypedExpr]> {
    let position = compared[0].without_free_casts();
    let is_zero = *compared[1].folded().as_literal()?.value() == Value::Int(0);
    (is_zero && position.op().function()?.name() == "strpos").then(|| position.args())
}

fn like(ignore_case: bool, args: &[TypedExpr]) -> Attempt<TypedExpr> {
    named(if ignore_case { "ilike" } else { "like" }, args)
}

fn in_list(value: &TypedExpr, list: &[TypedExpr]) -> Attempt<TypedExpr> {
    let constant = |item: &TypedExpr| {
        item.as_literal().filter(|item| item.data_type() == value.data_type()).cloned()
    };
    if let Some(constants) = list.iter().map(constant).collect() {
        return call(Op::InList(constants), [value]);
    }
    if list.len() > MAX_COMPUTED_IN_LIST {
        return decline("the list is long and not constant");
    }
    if list.len() > 1 && !value.is_repeatable() {
        return decline("the list is not constant, and the value is large or volatile");
    }
    let tests = list.iter().map(|item| equal(value, item)).collect::<Attempt<Vec<_>>>()?;
    TypedExpr::any(tests).map_or_else(|| literal(&false.into()), Ok)
}

fn case(node: &Case, args: &[TypedExpr]) -> Attempt<TypedExpr> {
    let (operand, rest) = args.split_at(usize::from(node.expr.is_some()));
    let (branches, otherwise) = rest.as_chunks();
    // DataFusion spells COALESCE as a CASE that computes each argument twice.
    let is_coalesce = |(when, then): &(Box<Expr>, Box<Expr>)| matches!(&**when, Expr::IsNotNull(tested) if tested == then);
    if operand.is_empty() && !otherwise.is_empty() && node.when_then_expr.iter().all(is_coalesce) {
        return call(Op::Coalesce, branches.iter().map(|[_, then]| then).chain(otherwise));
    }

    let mut args = operand.to_vec();
    for [when, then] in branches {
        let when =
            if operand.is_empty() { cast(when.clone(), &DataType::Boolean)? } else { when.clone() };
        args.extend([when, then.clone()]);
    }
    args.push(otherwise.first().cloned().unwrap_or_else(|| null_like(&branches[0][1])));
    call(if operand.is_empty() { Op::Case } else { Op::SimpleCase }, args)
}

/// One of DataFusion's own functions runs natively if the registry has one of its name.
fn function(node: &ScalarFunction, args: &[TypedExpr]) -> Attempt<TypedExpr> {
    static BUILT_IN: LazyLock<Vec<Arc<ScalarUDF>>> =
        LazyLock::new(|| [all_default_functions(), all_default_nested_functions()].concat());
    let name = node.name();
    // A user's function of the same name is not ours to run.
    let is_built_in =
        || BUILT_IN.iter().any(|it| it.name() == name && **it == *Overridden::builtin(&node.func));
    match Hidden::of(&node.func) {
        Some(Hidden::Unfolded) => Ok(args[0].clone()),
        Some(Hidden::Between) => call(Op::Between, args),
        Some(Hidden::Coalesce) => call(Op::Coalesce, args),
        None if let Some(ours) = RegistryFunction::of(&node.func) => Ok(ours.bind(args.to_vec())?),
        None if Dialect::datafusion().has_function(name) && is_built_in() => named(name, args),
        None => decline(format!("Photic has no {name} function")),
    }
}

fn named(name: &str, args: &[TypedExpr]) -> Attempt<TypedExpr> {
    Ok(Dialect::datafusion().call(name, args.to_vec())?)
}

fn call(
    op: Op,
    args: impl IntoIterator<Item = impl std::borrow::Borrow<TypedExpr>>,
) -> Attempt<TypedExpr> {
    Ok(TypedExpr::call(op, args.into_iter().map(|arg| arg.borrow().clone()).collect())?)
}

fn equal(left: &TypedExpr, right: &TypedExpr) -> Attempt<TypedExpr> {
    call(Op::Compare(Comparison::Eq), [left, right])
}

fn negate(negated: bool, expr: TypedExpr) -> Attempt<TypedExpr> {
    if negated { call(Op::Not, [expr]) } else { Ok(expr) }
}

fn null_like(expr: &TypedExpr) -> TypedExpr {
    TypedExpr::literal(Scalar::null(expr.data_type().clone()))
}

/// `expr`, if computing it twice gives the same value.
pub(super) fn repeatable(expr: &TypedExpr) -> Attempt<&TypedExpr> {
    if expr.is_volatile() { decline("its operand is volatile") } else { Ok(expr) }
}
