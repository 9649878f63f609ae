//! From the parser's tree to a typed expression.

use arrow::datatypes::{DataType, Schema};
use photic_expr::{
    Binder, Comparison, Dialect, Error, Op, Result, Scalar, TypedExpr, col, parse_type,
};
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, Expr, Ident, Subscript, UnaryOperator, Value,
};

use crate::grammar::with_parsed;
use crate::syntax::{arguments, json_path};
use crate::{intervals, literals};

/// The deepest syntax. A long chain of ANDs or ORs counts as one level.
const MAX_DEPTH: usize = 256;

/// The parameters of the lambdas in reach, by their names in lower case. The innermost are last.
pub(crate) type Variables = [(String, TypedExpr)];

/// Compiles expressions over some columns.
#[derive(Clone, Copy, Debug)]
pub struct Compiler<'a> {
    pub(crate) dialect: &'a Dialect,
    pub(crate) columns: &'a Schema,
    pub(crate) variables: &'a Variables,
    pub(crate) review: fn(TypedExpr) -> Result<TypedExpr>,
    pub(crate) depth: usize,
}

impl<'a> Compiler<'a> {
    /// One that gives expressions the meanings of `dialect`.
    pub fn new(dialect: &'a Dialect, columns: &'a Schema) -> Self {
        Self { dialect, columns, variables: &[], review: Ok, depth: 0 }
    }

    /// Passes each call and operator through `review` as it is bound, within lambdas too.
    #[must_use]
    pub fn through(self, review: fn(TypedExpr) -> Result<TypedExpr>) -> Self {
        Self { review, ..self }
    }

    /// The expression that `sql` is.
    pub fn compile(self, sql: &str) -> Result<TypedExpr> {
        with_parsed(sql, |tree| self.expr(tree))
    }

    /// The expression that a tree from [`SparkGrammar`](crate::SparkGrammar) is.
    pub fn expr(self, expr: &Expr) -> Result<TypedExpr> {
        if self.depth == MAX_DEPTH {
            let cause = format!("an expression is nested over {MAX_DEPTH} deep");
            return Err(Error::Unsupported(format!("{cause}; make several of it")));
        }
        Self { depth: self.depth + 1, ..self }.root(expr)?.ok_or_else(|| {
            let cause = format!("Photic cannot be sure to compute `{expr}` as Spark does");
            Error::Unsupported(format!("{cause}; put it another way"))
        })
    }

    /// None if the syntax at the root is not known.
    fn root(self, expr: &Expr) -> Result<Option<TypedExpr>> {
        let literal = |constant: Option<Scalar>| Ok(constant.map(TypedExpr::literal));
        let value = match expr {
            Expr::Nested(inner) | Expr::Named { expr: inner, .. } => self.expr(inner),
            Expr::Identifier(name) => self.path(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(names) => self.path(names),
            Expr::CompoundFieldAccess { root, access_chain } => {
                return self.access(root, access_chain);
            }
            Expr::JsonAccess { value, path } if let Some(path) = json_path(path) => {
                (self.review)(self.dialect.call(":", vec![self.expr(value)?, text(&path)])?)
            }
            Expr::Value(value) => return literal(literals::constant(value, false)),
            Expr::Interval(ast::Interval { value, .. }) if let Expr::Value(it) = &**value => {
                return Ok(it.value.clone().into_string().and_then(|it| intervals::constant(&it)));
            }
            Expr::TypedString(it) => self.typed_constant(it),
            Expr::Cast { kind, expr, data_type, .. } => {
                let (value, is_try) = (self.expr(expr)?, *kind == CastKind::TryCast);
                (self.review)(self.dialect.cast_as(value, &data_type.to_string(), is_try)?)
            }
            Expr::UnaryOp { op, expr } => match (op, &**expr) {
                // The least INT is one constant, and not the negation of a BIGINT.
                (UnaryOperator::Minus, Expr::Value(it))
                    if matches!(it.value, Value::Number(..)) =>
                {
                    return literal(literals::constant(it, true));
                }
                (UnaryOperator::Minus, _) => self.call("-", [&**expr]),
                (UnaryOperator::Plus, _) => self.call("positive", [&**expr]),
                (UnaryOperator::BitwiseNot, _) => self.call("~", [&**expr]),
                (UnaryOperator::Not | UnaryOperator::BangNot, _) => self.apply(Op::Not, [&**expr]),
                _ => return Ok(None),
            },
            Expr::BinaryOp { left, op, right } => return self.binary(left, op, right),
            Expr::Case { operand, conditions, else_result, .. } => {
                let branches = conditions.iter().flat_map(|it| [&it.condition, &it.result]);
                let args =
                    operand.as_deref().into_iter().chain(branches).chain(else_result.as_deref());
                self.apply(if operand.is_some() { Op::SimpleCase } else { Op::Case }, args)
            }
            Expr::Function(call) => return self.function(call),
            Expr::Tuple(values) => self.row(values),
            Expr::Struct { values, fields } if fields.is_empty() => self.row(values),
            predicate => return self.predicate(predicate),
        };
        value.map(Some)
    }

    fn predicate(self, expr: &Expr) -> Result<Option<TypedExpr>> {
        let is = |value: &Expr, truth: bool| {
            self.dialect
                .apply(Op::NotDistinct, vec![self.expr(value)?, TypedExpr::literal(truth.into())])
        };
        let positive = match expr {
            Expr::IsNull(value)
            | Expr::IsNotNull(value)
            | Expr::IsUnknown(value)
            | Expr::IsNotUnknown(value) => self.apply(Op::IsNull, [&**value]),
            Expr::IsTrue(value) | Expr::IsNotTrue(value) => is(value, true),
            Expr::IsFalse(value) | Expr::IsNotFalse(value) => is(value, false),
            Expr::IsDistinctFrom(a, b) | Expr::IsNotDistinctFrom(a, b) => {
                self.apply(Op::NotDistinct, [&**a, b])
            }
            Expr::InList { expr, list, .. } => self.call("in", [&**expr].into_iter().chain(list)),
            Expr::Between { expr, low, high, .. } => self.apply(Op::Between, [&**expr, low, high]),
            Expr::Like { escape_char: Some(escape), .. }
            | Expr::ILike { escape_char: Some(escape), .. }
                if !matches!(&**escape, Expr::Value(it) if matches!(it.value, Value::SingleQuotedString(_))) =>
            {
                return Err(Error::InvalidPlan(format!(
                    "ESCAPE {escape} has no string; give one character in quotes"
                )));
            }
            Expr::Like { negated, any, expr: value, pattern, escape_char }
            | Expr::ILike { negated, any, expr: value, pattern, escape_char } => {
                let name = if matches!(expr, Expr::Like { .. }) { "like" } else { "ilike" };
                let (connective, patterns) = patterns(*any, pattern);
                let each = patterns.into_iter().map(|pattern| {
                    self.negated(
                        *negated,
                        self.call(
                            name,
                            [&**value, pattern].into_iter().chain(escape_char.as_deref()),
                        )?,
                    )
                });
                return Ok(connective(each.collect::<Result<_>>()?));
            }
            Expr::RLike { expr, pattern, .. } => self.call("rlike", [&**expr, pattern]),
            _ => return Ok(None),
        };
        let is_negated = matches!(
            expr,
            Expr::IsNotNull(_)
                | Expr::IsNotUnknown(_)
                | Expr::IsNotTrue(_)
                | Expr::IsNotFalse(_)
                | Expr::IsDistinctFrom(..)
                | Expr::InList { negated: true, .. }
                | Expr::Between { negated: true, .. }
                | Expr::RLike { negated: true, .. }
        );
        self.negated(is_negated, positive?).map(Some)
    }

    fn negated(self, is_negated: bool, condition: TypedExpr) -> Result<TypedExpr> {
        if is_negated { self.dialect.apply(Op::Not, vec![condition]) } else { Ok(condition) }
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
            Plus | Minus | Multiply | Divide | Modulo | BitwiseAnd | BitwiseOr | BitwiseXor
            | Custom(_) => self.call(&op.to_string(), [left, right]),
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

    /// A lambda's parameter or a column, and the fields within it.
    fn path(self, names: &[Ident]) -> Result<TypedExpr> {
        let first = &names[0].value;
        let root = match self.variables.iter().rfind(|it| it.0 == first.to_lowercase()) {
            Some((_, parameter)) => parameter.clone(),
            None => col(first.clone()).bind(self.columns)?,
        };
        names[1..]
            .iter()
            .try_fold(root, |outer, name| self.dialect.call(".", vec![outer, text(&name.value)]))
    }

    fn access(self, root: &Expr, steps: &[AccessExpr]) -> Result<Option<TypedExpr>> {
        let mut value = self.expr(root)?;
        for step in steps {
            let (name, key) = match step {
                AccessExpr::Dot(Expr::Identifier(field)) => (".", text(&field.value)),
                AccessExpr::Dot(field @ Expr::Value(_)) => (".", self.expr(field)?),
                AccessExpr::Subscript(Subscript::Index { index }) => ("[]", self.expr(index)?),
                _ => return Ok(None),
            };
            value = self.dialect.call(name, vec![value, key])?;
        }
        Ok(Some(value))
    }

    /// Unlike a cast, `DATE 'soon'` is an error with ANSI mode off too.
    fn typed_constant(self, constant: &ast::TypedString) -> Result<TypedExpr> {
        let written = self.expr(&Expr::Value(constant.value.clone()))?;
        let value = self.dialect.cast(written, &self.data_type(&constant.data_type)?)?;
        if value.as_literal().is_none_or(Scalar::is_null) {
            return Err(Error::InvalidPlan(format!(
                "{constant} is not such a value; write it as 2024-12-31 23:59:59, or part of that"
            )));
        }
        Ok(value)
    }

    fn data_type(self, written: &ast::DataType) -> Result<DataType> {
        parse_type(&written.to_string(), &self.dialect.timestamp_type())
    }

    fn call<'e>(self, name: &str, args: impl IntoIterator<Item = &'e Expr>) -> Result<TypedExpr> {
        (self.review)(self.dialect.call(name, self.each(args)?)?)
    }

    fn apply<'e>(self, op: Op, args: impl IntoIterator<Item = &'e Expr>) -> Result<TypedExpr> {
        (self.review)(self.dialect.apply(op, self.each(args)?)?)
    }

    fn each<'e>(self, args: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<TypedExpr>> {
        args.into_iter().map(|arg| self.expr(arg)).collect()
    }
}

pub(crate) fn text(value: &str) -> TypedExpr {
    TypedExpr::literal(value.into())
}

type Connective = fn(Vec<TypedExpr>) -> Option<TypedExpr>;

/// The patterns of `LIKE ANY (...)`, `LIKE ALL (...)` or a plain `LIKE`, and what joins their tests.
fn patterns(is_any: bool, written: &Expr) -> (Connective, Vec<&Expr>) {
    match written {
        Expr::Tuple(all) if is_any => (TypedExpr::any, all.iter().collect()),
        Expr::Function(call) if let Some(all) = arguments(call) => {
            match call.name.to_string().as_str() {
                "like some" => (TypedExpr::any, all),
                "like all" => (TypedExpr::all, all),
                _ => (TypedExpr::all, vec![written]),
            }
        }
        _ => (TypedExpr::all, vec![written]),
    }
}
