//! Expressions, as trees that are walked once a row.

use std::borrow::Cow;

use arrow::datatypes::DataType;
use hashbrown::{HashMap, HashSet};
use photic_expr::{self as described, Binder, Comparison, Dialect, Op, Scalar, TypedExpr};
use photic_kernels::{Error, Result};

use crate::arrays::{array_of, value_of};
use crate::functions::Function;
use crate::numbers::cast;
use crate::typing;
use crate::value::{Row, Value};

/// The value of each scalar subquery that has run.
pub(crate) type Parameters = HashMap<usize, Value>;

/// An expression whose constants have been turned into values.
pub(crate) enum Expr {
    Column(usize),
    Constant(Value),
    InList(Box<Expr>, HashSet<Value>),
    Call(Call),
}

pub(crate) struct Call {
    op: Op,
    /// What a call means, unless it is a UDF's.
    function: Option<Function>,
    args: Vec<Expr>,
    arg_types: Vec<DataType>,
    data_type: DataType,
}

impl Expr {
    pub(crate) fn new(expr: &TypedExpr, parameters: &Parameters) -> Self {
        let mut args: Vec<_> = expr.args().iter().map(|arg| Self::new(arg, parameters)).collect();
        match expr.op() {
            Op::Column(index) => Self::Column(*index),
            Op::Literal(scalar) => Self::Constant(constant(scalar)),
            Op::Parameter(id) => Self::Constant(parameters[id].clone()),
            Op::InList(list) => {
                Self::InList(args.remove(0).into(), list.iter().map(constant).collect())
            }
            _ => Self::Call(Call::new(expr, args)),
        }
    }

    #[inline]
    pub(crate) fn evaluate<'a>(&'a self, row: &'a [Value]) -> Result<Cow<'a, Value>> {
        Ok(match self {
            Self::Column(index) => Cow::Borrowed(&row[*index]),
            Self::Constant(value) => Cow::Borrowed(value),
            Self::InList(value, list) => Cow::Owned(in_list(&*value.evaluate(row)?, list)),
            Self::Call(call) => Cow::Owned(call.evaluate(row)?),
        })
    }

    /// Whether a condition is TRUE. Here NULL rules a row out of an AND, as FALSE does.
    pub(crate) fn holds(&self, row: &[Value]) -> Result<bool> {
        let Self::Call(Call { op: op @ (Op::And | Op::Or), args, .. }) = self else {
            return Ok(matches!(*self.evaluate(row)?, Value::Bool(true)));
        };
        let decisive = *op == Op::Or;
        let terms = args.iter().map(|term| term.holds(row).map(Value::Bool));
        Ok(connect(terms, decisive)? == Value::Bool(true))
    }
}

/// AND or OR, which any term that equals `decisive` decides, even after one that fails.
fn connect(terms: impl Iterator<Item = Result<Value>>, decisive: bool) -> Result<Value> {
    let mut result = Ok(Value::Bool(!decisive));
    for term in terms {
        match term {
            Ok(Value::Bool(bool)) if bool == decisive => return Ok(Value::Bool(decisive)),
            Ok(Value::Bool(_)) => {}
            unknown => result = result.and(unknown),
        }
    }
    result
}

/// The value or the error that an expression without parameters gives on each row.
pub fn evaluate_each(expr: &TypedExpr, rows: &[Row]) -> Vec<Result<Value>> {
    let expr = Expr::new(expr, &Parameters::new());
    rows.iter().map(|row| expr.evaluate(row).map(Cow::into_owned)).collect()
}

/// Overwrites `output` with the value of each expression.
pub(crate) fn evaluate_all(exprs: &[Expr], row: &[Value], output: &mut Row) -> Result<()> {
    output.clear();
    for expr in exprs {
        output.push(expr.evaluate(row)?.into_owned());
    }
    Ok(())
}

impl Call {
    /// Panics if the engine's type for `expr` is not ours.
    fn new(expr: &TypedExpr, args: Vec<Expr>) -> Self {
        let arg_types: Vec<_> = expr.args().iter().map(|arg| plain(arg.data_type())).collect();
        let (function, ours) = match expr.op().function() {
            None => (None, typing::of_special_form(expr.op(), &arg_types)),
            Some(udf) if udf.as_udf().is_some() => (None, Some(expr.data_type().clone())),
            Some(called) => {
                let again = Dialect::datafusion().call(called.name(), expr.args().to_vec());
                // With a constant that folding has made, the same name may now bind to a LIKE.
                let is_datafusions = again.is_ok_and(|it| {
                    it.op().function().is_some_and(|it| it == called || it.is_like())
                });
                let function =
                    Function::named(called.name(), args.len()).filter(|_| is_datafusions);
                let function =
                    function.unwrap_or_else(|| panic!("the row executor has no {called:?}"));
                (Some(function), typing::of_call(function, &arg_types))
            }
        };
        let data_type = plain(expr.data_type());
        let op = expr.op().clone();
        assert_eq!(ours.as_ref().map(plain), Some(data_type.clone()), "{op:?} of {arg_types:?}");
        Self { op, function, args, arg_types, data_type }
    }

    fn evaluate(&self, row: &[Value]) -> Result<Value> {
        let arg = |position: usize| self.args[position].evaluate(row);
        match (&self.op, self.args.len()) {
            (Op::And | Op::Or, count) => {
                connect((0..count).map(|at| arg(at).map(Cow::into_owned)), self.op == Op::Or)
            }
            (Op::Try, _) => Ok(arg(0).map_or(Value::Null, Cow::into_owned)),
            (Op::Catch, _) => arg(0).or_else(|_| arg(1)).map(Cow::into_owned),
            (Op::MayHold, _) => Ok(Value::Bool(self.args[0].holds(row).unwrap_or(true))),
            (Op::IsNull, _) => Ok(Value::Bool(arg(0)?.is_null())),
            (Op::NotDistinct, _) => Ok(Value::Bool(arg(0)? == arg(1)?)),
            (Op::Case, count) => {
                for branch in self.args.chunks_exact(2) {
                    if branch[0].holds(row)? {
                        return Ok(branch[1].evaluate(row)?.into_owned());
                    }
                }
                Ok(arg(count - 1)?.into_owned())
            }
            (Op::SimpleCase, count) => {
                let value = arg(0)?;
                for branch in self.args[1..].chunks_exact(2) {
                    if branch[0].evaluate(row)? == value && !value.is_null() {
                        return Ok(branch[1].evaluate(row)?.into_owned());
                    }
                }
                Ok(arg(count - 1)?.into_owned())
            }
            (Op::NullIf, _) => {
                let value = arg(0)?;
                Ok(if value == arg(1)? { Value::Null } else { value.into_owned() })
            }
            (Op::Between, _) => {
                let (value, mut result) = (arg(0)?, Value::Bool(true));
                for (position, comparison) in [(1, Comparison::GtEq), (2, Comparison::LtEq)] {
                    let bound = arg(position)?;
                    if value.is_null() || bound.is_null() {
                        result = Value::Null;
                    } else if !compare(comparison, &value, &bound) {
                        return Ok(Value::Bool(false));
                    }
                }
                Ok(result)
            }
            (Op::Coalesce, count) => {
                let mut values = (0..count).map(arg);
                let first = values.find(|value| !value.as_ref().is_ok_and(|value| value.is_null()));
                Ok(first.transpose()?.map_or(Value::Null, Cow::into_owned))
            }
            (Op::Call(function), count) if let Some(function) = function.as_udf() => {
                let array = |position| array_of(&*arg(position)?, &self.arg_types[position]);
                let arrays = (0..count).map(array).collect::<Result<Vec<_>>>()?;
                Ok(value_of(&function.invoke(&arrays, 1)?))
            }
            (_, 1) => self.apply(&[&*arg(0)?]),
            (_, 2) => self.apply(&[&*arg(0)?, &*arg(1)?]),
            _ => self.apply(&[&*arg(0)?, &*arg(1)?, &*arg(2)?]),
        }
    }

    /// An operation that is NULL if any argument is.
    #[inline]
    fn apply(&self, args: &[&Value]) -> Result<Value> {
        if args.iter().any(|arg| arg.is_null()) {
            return Ok(Value::Null);
        }
        let (first, first_type, data_type) = (args[0], &self.arg_types[0], &self.data_type);
        Ok(match (&self.op, first) {
            (Op::Compare(comparison), _) => Value::Bool(compare(*comparison, first, args[1])),
            (Op::Not, Value::Bool(bool)) => Value::Bool(!bool),
            _ if let Some(function) = self.function => {
                function.apply(args, &self.arg_types, data_type)?
            }
            (Op::Cast(_), _) => cast(first, first_type, data_type)?,
            (Op::TryCast(_), _) => cast(first, first_type, data_type).unwrap_or(Value::Null),
            (op, _) => return Err(Error::Internal(format!("{op:?} cannot take {first_type}"))),
        })
    }
}

#[inline]
fn compare(comparison: Comparison, left: &Value, right: &Value) -> bool {
    let order = left.cmp(right);
    match comparison {
        Comparison::Eq => order.is_eq(),
        Comparison::NotEq => order.is_ne(),
        Comparison::Lt => order.is_lt(),
        Comparison::LtEq => order.is_le(),
        Comparison::Gt => order.is_gt(),
        Comparison::GtEq => order.is_ge(),
    }
}

fn in_list(value: &Value, list: &HashSet<Value>) -> Value {
    if value.is_null() {
        Value::Null
    } else if list.contains(value) {
        Value::Bool(true)
    } else if list.contains(&Value::Null) {
        Value::Null
    } else {
        Value::Bool(false)
    }
}

fn constant(scalar: &Scalar) -> Value {
    match scalar.value() {
        described::Value::Null => Value::Null,
        described::Value::Bool(bool) => Value::Bool(*bool),
        described::Value::Int(int) => Value::Int(*int),
        described::Value::Float(float) => Value::Float(*float),
        described::Value::Bytes(bytes) => Value::Bytes(bytes[..].into()),
        described::Value::Opaque(array) => value_of(array),
    }
}

/// A type without its dictionary encoding, which rows do not have.
pub(crate) fn plain(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain(values),
        other => other.clone(),
    }
}
