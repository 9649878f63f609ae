//! DataFusion's operators and built-in functions, spelt in Photic's operations.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::{core, datetime, math, string, unicode};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Case, Expr, ExprSchemable, Like, Operator};
use photic_expr::{Arithmetic, Comparison, DatePart, Op, Scalar, TypedExpr};

use super::expr::literal;
use super::{Attempt, decline};
use crate::session::Hidden;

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
        Expr::Negative(_) => all(Op::Negate),
        Expr::IsNull(_) | Expr::IsUnknown(_) => all(Op::IsNull),
        Expr::IsNotNull(_) | Expr::IsNotUnknown(_) => negate(true, all(Op::IsNull)?),
        Expr::IsTrue(_) => is(true),
        Expr::IsFalse(_) => is(false),
        Expr::IsNotTrue(_) => negate(true, is(true)?),
        Expr::IsNotFalse(_) => negate(true, is(false)?),
        Expr::Cast(to) => cast(args[0].clone(), to.field.data_type()),
        Expr::TryCast(to) => all(Op::TryCast(to.field.data_type().clone())),
        Expr::Like(Like { negated, escape_char: None | Some('\\'), case_insensitive, .. }) => {
            negate(*negated, all(Op::Like { ignore_case: *case_insensitive })?)
        }
        Expr::Like(Like {
            negated, escape_char: Some(escape), case_insensitive, pattern, ..
        }) => {
            let text = pattern.as_literal().and_then(|pattern| pattern.try_as_str().flatten());
            let Some(text) = text else { return decline("its pattern is not a constant") };
            let pattern = literal(&ScalarValue::Utf8View(Some(with_backslashes(text, *escape))))?;
            let like = Op::Like { ignore_case: *case_insensitive };
            negate(*negated, call(like, [&args[0], &pattern])?)
        }
        Expr::Between(between) => negate(between.negated, all(Op::Between)?),
        Expr::InList(list) => negate(list.negated, in_list(&args[0], &args[1..])?),
        Expr::Case(node) => case(node, args),
        Expr::ScalarFunction(node) => function(node, args),
        _ => decline("Photic has no such expression"),
    }
}

/// A LIKE pattern with `\` in place of its own `escape`.
fn with_backslashes(pattern: &str, escape: char) -> String {
    let (mut result, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        if character == escape {
            result.extend(['\\', characters.next().unwrap_or(escape)]);
        } else if character == '\\' {
            result.push_str(r"\\");
        } else {
            result.push(character);
        }
    }
    result
}

fn operator(operator: Operator, args: &[TypedExpr]) -> Attempt<TypedExpr> {
    let op = match operator {
        Operator::Eq => Op::Compare(Comparison::Eq),
        Operator::NotEq => Op::Compare(Comparison::NotEq),
        Operator::Lt => Op::Compare(Comparison::Lt),
        Operator::LtEq => Op::Compare(Comparison::LtEq),
        Operator::Gt => Op::Compare(Comparison::Gt),
        Operator::GtEq => Op::Compare(Comparison::GtEq),
        Operator::Plus => Op::Arithmetic(Arithmetic::Add),
        Operator::Minus => Op::Arithmetic(Arithmetic::Subtract),
        Operator::Multiply => Op::Arithmetic(Arithmetic::Multiply),
        Operator::Divide => Op::Arithmetic(Arithmetic::Divide),
        Operator::Modulo => Op::Arithmetic(Arithmetic::Remainder),
        Operator::IsNotDistinctFrom | Operator::IsDistinctFrom => Op::NotDistinct,
        Operator::LikeMatch | Operator::NotLikeMatch => Op::Like { ignore_case: false },
        Operator::ILikeMatch | Operator::NotILikeMatch => Op::Like { ignore_case: true },
        _ => return decline(format!("Photic has no {operator} operator")),
    };
    let negated = matches!(
        operator,
        Operator::IsDistinctFrom | Operator::NotLikeMatch | Operator::NotILikeMatch
    );
    negate(negated, call(op, args)?)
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

fn function(node: &ScalarFunction, args: &[TypedExpr]) -> Attempt<TypedExpr> {
    let text = |position: usize| node.args.get(position)?.as_literal()?.try_as_str()?;
    let like = |before: &str, after: &str| {
        let Some(needle) = text(1) else { return decline("its second argument is not a constant") };
        let needle = needle.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
        let pattern = literal(&ScalarValue::Utf8View(Some(format!("{before}{needle}{after}"))))?;
        call(Op::Like { ignore_case: false }, [&args[0], &pattern])
    };
    // A user's function of the same name is not ours to run.
    let is = |builtin| node.func == builtin;
    match node.name() {
        "abs" if is(math::abs()) => call(Op::Abs, args),
        "upper" if is(string::upper()) => call(Op::Upper, args),
        "lower" if is(string::lower()) => call(Op::Lower, args),
        "octet_length" if is(string::octet_length()) => call(Op::ByteLength, args),
        "character_length" if is(unicode::character_length()) => call(Op::Length, args),
        "substr" if is(unicode::substr()) => call(Op::Substring, args),
        "starts_with" if is(string::starts_with()) => like("", "%"),
        "ends_with" if is(string::ends_with()) => like("%", ""),
        "contains" if is(string::contains()) => like("%", "%"),
        "coalesce" if is(core::coalesce()) => call(Op::Coalesce, args),
        "nvl" if is(core::nvl()) => call(Op::Coalesce, args),
        "nullif" if is(core::nullif()) => call(Op::NullIf, args),
        "date_part" if is(datetime::date_part()) => match text(0).and_then(date_part) {
            Some(part) => call(Op::DatePart(part), [&args[1]]),
            None => decline("Photic has no such date part"),
        },
        name => match Hidden::of(&node.func) {
            Some(Hidden::Unfolded) => Ok(args[0].clone()),
            Some(Hidden::Between) => call(Op::Between, args),
            Some(Hidden::Coalesce) => call(Op::Coalesce, args),
            None => decline(format!("Photic has no {name} function")),
        },
    }
}

fn date_part(name: &str) -> Option<DatePart> {
    Some(match name.trim_matches(['\'', '"']).to_ascii_lowercase().as_str() {
        "year" | "years" => DatePart::Year,
        "quarter" => DatePart::Quarter,
        "month" | "months" => DatePart::Month,
        "week" | "weeks" => DatePart::Week,
        "day" | "days" => DatePart::Day,
        "dow" => DatePart::DayOfWeek,
        "doy" => DatePart::DayOfYear,
        "hour" | "hours" => DatePart::Hour,
        "minute" | "minutes" => DatePart::Minute,
        "second" | "seconds" => DatePart::Second,
        _ => return None,
    })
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
