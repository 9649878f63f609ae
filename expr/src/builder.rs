//! Expressions as users write them: over columns known by name, with types still unchecked.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use photic_kernels::{Comparison, Error, Result};

use crate::arithmetic::Arithmetic;
use crate::compute::dates::DatePart;
use crate::dialect::Dialect;
use crate::display::{Sql, precedence, write_function, write_op};
use crate::function::{Precedence, ScalarFunction, Syntax};
use crate::op::Op;
use crate::registry::Binder;
use crate::scalar::Scalar;
use crate::typed::{MAX_DEPTH, TypedExpr, too_deep};

/// A computation on the columns of one row, with SQL's meaning.
///
/// Start from [`col`] and [`lit`], and combine with methods and the operators `+ - * / % !`.
/// Names and types are checked when the expression joins a plan.
///
/// ```
/// use photic_expr::{col, lit};
///
/// let revenue = col("price") * (lit(1) - col("discount"));
/// let wanted = col("shipped").gt_eq(lit("1994-01-01")).and(col("mode").in_list(["AIR", "RAIL"]));
/// assert_eq!(revenue.name(), "price * (1 - discount)");
/// assert_eq!(wanted.name(), "shipped >= '1994-01-01' AND mode IN ('AIR', 'RAIL')");
/// ```
#[derive(Clone, Debug)]
pub struct Expr {
    kind: Kind,
    alias: Option<String>,
}

#[derive(Clone, Debug)]
enum Kind {
    Column(String),
    Call(Callee, Vec<Expr>),
    Bound(TypedExpr),
}

#[derive(Clone, Debug)]
enum Callee {
    Special(Op),
    /// A function of the dialect in which the expression is bound.
    Named(String),
    Udf(Arc<dyn ScalarFunction>),
}

impl From<Op> for Callee {
    fn from(op: Op) -> Self {
        Self::Special(op)
    }
}

impl From<&str> for Callee {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

/// The input column with this name. If none has it exactly, case is ignored.
pub fn col(name: impl Into<String>) -> Expr {
    Expr { kind: Kind::Column(name.into()), alias: None }
}

/// A constant. In a comparison it takes the other side's type, so text can stand for a date.
pub fn lit(value: impl Into<Scalar>) -> Expr {
    Expr::apply(Op::Literal(value.into()), [])
}

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident => $op:expr,)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(self) -> Self {
            Self::apply($op, [self])
        }
    )*};
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident => $op:expr,)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(self, other: Self) -> Self {
            Self::apply($op, [self, other])
        }
    )*};
}

impl Expr {
    fn apply(callee: impl Into<Callee>, args: impl IntoIterator<Item = Self>) -> Self {
        Self { kind: Kind::Call(callee.into(), args.into_iter().collect()), alias: None }
    }

    binary! {
        /// `self = other`. NaN equals NaN, and the two zeros are equal.
        eq => Op::Compare(Comparison::Eq),
        /// `self <> other`.
        not_eq => Op::Compare(Comparison::NotEq),
        /// `self < other`. NaN is above all else, and strings compare by their UTF-8 bytes.
        lt => Op::Compare(Comparison::Lt),
        /// `self <= other`.
        lt_eq => Op::Compare(Comparison::LtEq),
        /// `self > other`.
        gt => Op::Compare(Comparison::Gt),
        /// `self >= other`.
        gt_eq => Op::Compare(Comparison::GtEq),
        /// Equality in which NULL equals NULL. Never NULL.
        is_not_distinct_from => Op::NotDistinct,
        /// Whether the text matches a pattern: `%` is any text, `_` any character, `\` the escape.
        like => "like",
        /// [`Self::like`], ignoring case.
        ilike => "ilike",
        /// The characters from position `other` on, counting from 1.
        substring_from => "substring",
    }

    unary! {
        /// Whether the value is NULL.
        is_null => Op::IsNull,
        /// The number without its sign.
        abs => "abs",
        /// The text in upper case.
        upper => "upper",
        /// The text in lower case.
        lower => "lower",
        /// The number of characters.
        length => "length",
        /// The number of bytes.
        byte_length => "octet_length",
        /// The value, or NULL in the rows for which any part of it fails: SQL's `TRY`.
        or_null => Op::Try,
    }

    /// Whether the value is not NULL.
    #[must_use]
    pub fn is_not_null(self) -> Self {
        !self.is_null()
    }

    /// `self AND other`. A row for which one is false raises no error in the other.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        self.chain(Op::And, other)
    }

    /// `self OR other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        self.chain(Op::Or, other)
    }

    /// This value, or `other` where it is NULL.
    #[must_use]
    pub fn coalesce(self, other: Self) -> Self {
        self.chain(Op::Coalesce, other)
    }

    /// Keeps a long chain of one operation flat.
    fn chain(self, op: Op, next: Self) -> Self {
        match self.kind {
            Kind::Call(Callee::Special(inner), mut args) if inner == op => {
                args.push(next);
                Self::apply(op, args)
            }
            kind => Self::apply(op, [Self { kind, alias: None }, next]),
        }
    }

    /// `low <= self AND self <= high`.
    #[must_use]
    pub fn between(self, low: Self, high: Self) -> Self {
        match self.kind {
            Kind::Column(_) => self.clone().gt_eq(low).and(self.lt_eq(high)),
            _ => Self::apply(Op::Between, [self, low, high]),
        }
    }

    /// Whether the value is one of the constants.
    #[must_use]
    pub fn in_list(self, values: impl IntoIterator<Item = impl Into<Scalar>>) -> Self {
        Self::apply(Op::InList(values.into_iter().map(Into::into).collect()), [self])
    }

    /// The value as another type. One that does not fit is an error.
    #[must_use]
    pub fn cast(self, to: DataType) -> Self {
        Self::apply(Op::Cast(to), [self])
    }

    /// The value as another type, or NULL if it does not fit.
    #[must_use]
    pub fn try_cast(self, to: DataType) -> Self {
        Self::apply(Op::TryCast(to), [self])
    }

    /// `count` characters from position `start`, counting from 1.
    #[must_use]
    pub fn substring(self, start: Self, count: Self) -> Self {
        Self::apply("substring", [self, start, count])
    }

    /// A field of a date or timestamp. The time zone is the session's, or else the timestamp's own.
    #[must_use]
    pub fn date_part(self, part: DatePart) -> Self {
        Self::apply(part.function_name(), [self])
    }

    /// The result of the first `(condition, result)` whose condition is true, or else `otherwise`.
    pub fn case(branches: impl IntoIterator<Item = (Self, Self)>, otherwise: Self) -> Self {
        let branches = branches.into_iter().flat_map(<[Self; 2]>::from);
        Self::apply(Op::Case, branches.chain([otherwise]))
    }

    /// A call of the dialect's function with this name.
    pub fn function(name: &str, args: impl IntoIterator<Item = Self>) -> Self {
        Self::apply(name, args)
    }

    /// A call of a user-defined function.
    pub fn call(function: Arc<dyn ScalarFunction>, args: impl IntoIterator<Item = Self>) -> Self {
        Self::apply(Callee::Udf(function), args)
    }

    /// Names the column that this expression makes.
    #[must_use]
    pub fn alias(self, name: impl Into<String>) -> Self {
        Self { alias: Some(name.into()), ..self }
    }

    /// The name of the column that this expression makes: its alias, or else its text.
    pub fn name(&self) -> String {
        self.alias.clone().unwrap_or_else(|| self.to_string())
    }

    /// Resolves names against `input`, and checks types, in the default dialect.
    pub fn bind(&self, input: &Schema) -> Result<TypedExpr> {
        self.bind_in(&Dialect::default(), input)
    }

    /// The same, in `dialect`.
    pub fn bind_in(&self, dialect: &Dialect, input: &Schema) -> Result<TypedExpr> {
        self.bind_within(dialect, input, MAX_DEPTH)
    }

    fn bind_within(&self, dialect: &Dialect, input: &Schema, depth: usize) -> Result<TypedExpr> {
        let (callee, args) = match &self.kind {
            Kind::Bound(expr) => return Ok(expr.clone()),
            Kind::Column(name) => return resolve(name, input),
            Kind::Call(callee, args) => (callee, args),
        };
        let depth = depth.checked_sub(1).ok_or_else(too_deep)?;
        let mut bound = Vec::with_capacity(args.len());
        for arg in args {
            bound.push(arg.bind_within(dialect, input, depth)?);
        }
        let call = match callee {
            Callee::Special(op) => dialect.apply(op.clone(), bound),
            Callee::Named(name) => dialect.call(name, bound),
            Callee::Udf(function) => TypedExpr::udf(function.clone(), bound),
        };
        call.map_err(|error| match error {
            Error::InvalidPlan(why) => Error::InvalidPlan(format!("in `{self}`: {why}")),
            other => other,
        })
    }
}

fn resolve(name: &str, input: &Schema) -> Result<TypedExpr> {
    let names = || input.fields().iter().map(|field| field.name());
    let find = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
        names().enumerate().filter(|(_, other)| test(other)).map(|(index, _)| index).collect()
    };
    let mut found = find(&|other| other == name);
    if found.is_empty() {
        found = find(&|other| other.to_lowercase() == name.to_lowercase());
    }
    match found[..] {
        [index] => Ok(TypedExpr::column(index, input.field(index).data_type().clone())),
        [] => Err(Error::NoSuchColumn { name: name.into(), available: names().cloned().collect() }),
        _ => Err(Error::InvalidPlan(format!(
            "{} columns are named `{name}`; give them different aliases first",
            found.len()
        ))),
    }
}

impl From<TypedExpr> for Expr {
    fn from(expr: TypedExpr) -> Self {
        Self { kind: Kind::Bound(expr), alias: None }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operator:ident,)*) => {$(
        impl std::ops::$trait for Expr {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::apply(Arithmetic::$operator.symbol(), [self, other])
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder,);

impl std::ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Self::apply("-", [self])
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::apply(Op::Not, [self])
    }
}

/// Every dialect writes its operators alike.
fn syntax(name: &str, args: &[Expr]) -> Syntax {
    Dialect::default().syntax(name, args.len())
}

impl Sql for Expr {
    fn precedence(&self) -> Precedence {
        match &self.kind {
            Kind::Column(_) | Kind::Call(Callee::Udf(_), _) => Precedence::Atom,
            Kind::Call(Callee::Special(op), _) => precedence(op),
            Kind::Call(Callee::Named(name), args) => syntax(name, args).precedence(),
            Kind::Bound(expr) => precedence(expr.op()),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Column(name) => f.write_str(name),
            Kind::Call(Callee::Special(op), args) => write_op(f, op, args),
            Kind::Call(Callee::Named(name), args) => {
                write_function(f, name, syntax(name, args), args)
            }
            Kind::Call(Callee::Udf(udf), args) => write_function(f, udf.name(), Syntax::Call, args),
            Kind::Bound(expr) => expr.display(&Schema::empty()).fmt(f),
        }
    }
}
