//! From the parser's tree to a typed expression.

use arrow::datatypes::Schema;
use photic_expr::{Binder, Comparison, Dialect, Error, Op, Result, Scalar, Syntax, TypedExpr, col};
use sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Expr, FunctionArg,
    FunctionArgExpr, FunctionArguments, Ident, TrimWhereField, UnaryOperator, Value,
};

use super::literals;
use super::parse::with_parsed;
use super::refusal::refusal;

/// The deepest syntax. A long chain of ANDs or ORs counts as one level.
const MAX_DEPTH: usize = 256;

/// `sql`, over `columns`.
pub(in crate::constraints) fn compile(
    dialect: &Dialect,
    sql: &str,
    columns: &Schema,
) -> Result<TypedExpr> {
    with_parsed(sql, |tree| Compiler { dialect, columns, depth: 0 }.expr(tree))
}

#[derive(Clone, Copy)]
struct Compiler<'a> {
    dialect: &'a Dialect,
    columns: &'a Schema,
    depth: usize,
}

impl Compiler<'_> {
    fn expr(self, expr: &Expr) -> Result<TypedExpr> {
        if self.depth == MAX_DEPTH {
            let cause = format!("a rule is nested over {MAX_DEPTH} deep");
            return Err(Error::Unsupported(format!("{cause}; make several rules of it")));
        }
        Self { depth: self.depth + 1, ..self }.root(expr)?.ok_or_else(|| refusal(expr))
    }

    /// None if the syntax at the root is not known.
    fn root(self, expr: &Expr) -> Result<Option<TypedExpr>> {
        let literal = |constant: Option<Scalar>| Ok(constant.map(TypedExpr::literal));
        let is = |value: &Expr, truth: bool| {
            let args = vec![self.expr(value)?, TypedExpr::literal(truth.into())];
            self.dialect.apply(Op::NotDistinct, args)
        };
        let negated = matches!(
            expr,
            Expr::IsNotNull(_)
                | Expr::IsNotTrue(_)
                | Expr::IsNotFalse(_)
                | Expr::IsDistinctFrom(..)
                | Expr::InList { negated: true, .. }
                | Expr::Between { negated: true, .. }
                | Expr::Like { negated: true, .. }
                | Expr::ILike { negated: true, .. }
                | Expr::RLike { negated: true, .. }
        );
        let positive = match expr {
            Expr::Nested(inner) => self.expr(inner)?,
            Expr::Identifier(name) => self.path(std::slice::from_ref(name))?,
            Expr::CompoundIdentifier(names) => self.path(names)?,
            Expr::Value(value) => return literal(literals::constant(value, false)),
            Expr::Interval(interval) => return literal(literals::interval(interval)),
            Expr::TypedString(it) => {
                let text = Expr::Value(it.value.clone());
                return self.cast(&text, &it.data_type, Op::Cast);
            }
            Expr::Cast { kind, expr, data_type, format: None } => {
                let op = if *kind == CastKind::TryCast { Op::TryCast } else { Op::Cast };
                return self.cast(expr, data_type, op);
            }
            Expr::UnaryOp { op, expr } => match (op, &**expr) {
                // The least INT is one constant, and not the negation of a BIGINT.
                (UnaryOperator::Minus, Expr::Value(it))
                    if matches!(it.value, Value::Number(..)) =>
                {
                    return literal(literals::constant(it, true));
                }
                (UnaryOperator::Minus, _) => self.call("-", [&**expr])?,
                (UnaryOperator::Plus, _) => {
                    let value = self.expr(expr)?;
                    return Ok(value.data_type().is_numeric().then_some(value));
                }
                (UnaryOperator::Not | UnaryOperator::BangNot, _) => {
                    self.apply(Op::Not, [&**expr])?
                }
                _ => return Ok(None),
            },
            Expr::BinaryOp { left, op, right } => return self.binary(left, op, right),
            Expr::IsNull(value) | Expr::IsNotNull(value) => self.apply(Op::IsNull, [&**value])?,
            Expr::IsTrue(value) | Expr::IsNotTrue(value) => is(value, true)?,
            Expr::IsFalse(value) | Expr::IsNotFalse(value) => is(value, false)?,
            Expr::IsDistinctFrom(a, b) | Expr::IsNotDistinctFrom(a, b) => {
                self.apply(Op::NotDistinct, [&**a, b])?
            }
            Expr::InList { expr, list, .. } => {
                self.call("in", [&**expr].into_iter().chain(list))?
            }
            Expr::Between { expr, low, high, .. } => {
                self.apply(Op::Between, [&**expr, low, high])?
            }
            Expr::Like { any: false, expr, pattern, escape_char, .. } => {
                self.call("like", [&**expr, pattern].into_iter().chain(escape_char.as_deref()))?
            }
            Expr::ILike { any: false, expr, pattern, escape_char, .. } => {
                self.call("ilike", [&**expr, pattern].into_iter().chain(escape_char.as_deref()))?
            }
            Expr::RLike { expr, pattern, .. } => self.call("rlike", [&**expr, pattern])?,
            Expr::Case { operand, conditions, else_result, .. } => {
                let branches = conditions.iter().flat_map(|it| [&it.condition, &it.result]);
                let args =
                    operand.as_deref().into_iter().chain(branches).chain(else_result.as_deref());
                self.apply(if operand.is_some() { Op::SimpleCase } else { Op::Case }, args)?
            }
            call => return self.function(call),
        };
        if negated {
            self.dialect.apply(Op::Not, vec![positive]).map(Some)
        } else {
            Ok(Some(positive))
        }
    }

    fn binary<'e>(
        self,
        mut left: &'e Expr,
        op: &BinaryOperator,
        right: &'e Expr,
    ) -> Result<Option<TypedExpr>> {
        use BinaryOperator::*;
        let compare = |how| self.apply(Op::Compare(how), [left, right]);
        let result = match op {
            Eq => compare(Comparison::Eq),
            NotEq => compare(Comparison::NotEq),
            Lt => compare(Comparison::Lt),
            LtEq => compare(Comparison::LtEq),
            Gt => compare(Comparison::Gt),
            GtEq => compare(Comparison::GtEq),
            Spaceship => self.apply(Op::NotDistinct, [left, right]),
            Plus | Minus | Multiply | Divide | Modulo => self.call(&op.to_string(), [left, right]),
            StringConcat => self.call("concat", [left, right]),
            And | Or => {
                let mut terms = vec![right];
                while let Expr::BinaryOp { left: earlier, op: same, right } = left
                    && same == op
                {
                    terms.push(right);
                    left = earlier;
                }
                terms.push(left);
                self.apply(if *op == And { Op::And } else { Op::Or }, terms.into_iter().rev())
            }
            _ => return Ok(None),
        };
        result.map(Some)
    }

    /// A call, in the common syntax or in one of the function's own.
    fn function(self, call: &Expr) -> Result<Option<TypedExpr>> {
        use CeilFloorKind::DateTimeField as To;
        use DateTimeField::*;
        let result = match call {
            Expr::Function(call) => {
                let name = call.name.to_string();
                let Some(args) = arguments(call).filter(|_| self.dialect.has_function(&name))
                else {
                    return Ok(None);
                };
                self.call(&name, args)
            }
            Expr::Extract {
                field: field @ (Year | Quarter | Month | Day | Hour | Minute),
                expr,
                ..
            } => self.call(&field.to_string(), [&**expr]),
            Expr::Ceil { expr, field: To(NoDateTime) } => self.call("ceil", [&**expr]),
            Expr::Floor { expr, field: To(NoDateTime) } => self.call("floor", [&**expr]),
            Expr::Substring { expr, substring_from: Some(start), substring_for: count, .. } => {
                self.call("substring", [&**expr, start].into_iter().chain(count.as_deref()))
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    None | Some(TrimWhereField::Both) => "trim",
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                };
                self.call(name, trim_what.as_deref().into_iter().chain([&**expr]))
            }
            _ => return Ok(None),
        };
        result.map(Some)
    }

    /// A column, and the fields within it.
    fn path(self, names: &[Ident]) -> Result<TypedExpr> {
        let mut names = names.iter().map(|name| name.value.replace("``", "`"));
        let column = col(names.next().unwrap_or_default()).bind(self.columns)?;
        names.try_fold(column, |outer, name| {
            self.dialect.call(".", vec![outer, TypedExpr::literal(name.into())])
        })
    }

    fn cast(
        self,
        value: &Expr,
        to: &ast::DataType,
        op: fn(arrow::datatypes::DataType) -> Op,
    ) -> Result<Option<TypedExpr>> {
        let to = literals::data_type(to, self.dialect.timestamp_type());
        to.map(|to| self.apply(op(to), [value])).transpose()
    }

    fn call<'e>(self, name: &str, args: impl IntoIterator<Item = &'e Expr>) -> Result<TypedExpr> {
        self.dialect.call(name, self.each(args)?).and_then(alike_in_every_java)
    }

    fn apply<'e>(self, op: Op, args: impl IntoIterator<Item = &'e Expr>) -> Result<TypedExpr> {
        self.dialect.apply(op, self.each(args)?).and_then(alike_in_every_java)
    }

    fn each<'e>(self, args: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<TypedExpr>> {
        args.into_iter().map(|arg| self.expr(arg)).collect()
    }
}

/// The arguments of a call that has nothing else.
fn arguments(call: &ast::Function) -> Option<Vec<&Expr>> {
    let args = match &call.args {
        FunctionArguments::None => &[][..],
        FunctionArguments::List(list)
            if list.clauses.is_empty() && list.duplicate_treatment.is_none() =>
        {
            &list.args
        }
        _ => return None,
    };
    let args = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    let is_plain = call.over.is_none() && call.filter.is_none() && call.within_group.is_empty();
    args.collect::<Option<_>>().filter(|_| is_plain && call.null_treatment.is_none())
}

/// Refuses a node that makes text of a float, or has an argument that does. Java before 19 prints
/// more digits for some, so two writers with Spark would not even agree with each other.
fn alike_in_every_java(node: TypedExpr) -> Result<TypedExpr> {
    let prints_float = |it: &TypedExpr| {
        it.op().function().is_some_and(|function| function.syntax() == Syntax::Cast)
            && it.data_type().is_string()
            && it.args()[0].data_type().is_floating()
    };
    if prints_float(&node) || node.args().iter().any(prints_float) {
        let cause = "the text of a float depends on the version of Java";
        return Err(Error::Unsupported(format!("{cause}; cast it to a decimal first")));
    }
    Ok(node)
}
