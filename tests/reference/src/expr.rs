//! Expressions, as trees that are walked once a row.

use std::borrow::Cow;

use arrow::compute::kernels::{numeric, temporal};
use arrow::datatypes::DataType;
use hashbrown::{HashMap, HashSet};
use photic_expr::{self as described, Comparison, DatePart, Op, Scalar, TypedExpr};
use photic_kernels::{Error, Result};

use crate::arrays::{array_of, value_of};
use crate::numbers::{arithmetic, cast, fit};
use crate::{Row, Value, text};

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
            op => Self::Call(Call {
                op: op.clone(),
                args,
                arg_types: expr.args().iter().map(|arg| plain(arg.data_type())).collect(),
                data_type: plain(expr.data_type()),
            }),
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

    /// Whether a condition is TRUE. The first term of an AND that is not rules the row out.
    pub(crate) fn holds(&self, row: &[Value]) -> Result<bool> {
        let Self::Call(Call { op: Op::And, args, .. }) = self else {
            return Ok(matches!(*self.evaluate(row)?, Value::Bool(true)));
        };
        for term in args {
            if !term.holds(row)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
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
    fn evaluate(&self, row: &[Value]) -> Result<Value> {
        let arg = |position: usize| self.args[position].evaluate(row);
        match (&self.op, self.args.len()) {
            (Op::And, _) => self.connect(row, false),
            (Op::Or, _) => self.connect(row, true),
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
            (Op::Function(function), count) => {
                let array = |position| array_of(&*arg(position)?, &self.arg_types[position]);
                let arrays = (0..count).map(array).collect::<Result<Vec<_>>>()?;
                Ok(value_of(&function.invoke(&arrays, 1)?))
            }
            (_, 1) => self.apply(&[&*arg(0)?]),
            (_, 2) => self.apply(&[&*arg(0)?, &*arg(1)?]),
            _ => self.apply(&[&*arg(0)?, &*arg(1)?, &*arg(2)?]),
        }
    }

    /// AND or OR, which the first term that equals `decisive` decides.
    fn connect(&self, row: &[Value], decisive: bool) -> Result<Value> {
        let mut result = Value::Bool(!decisive);
        for term in &self.args {
            match *term.evaluate(row)? {
                Value::Bool(bool) if bool == decisive => return Ok(Value::Bool(decisive)),
                Value::Null => result = Value::Null,
                _ => {}
            }
        }
        Ok(result)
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
            (Op::Arithmetic(op), _) => {
                arithmetic(*op, (first, first_type), (args[1], &self.arg_types[1]), data_type)?
            }
            (Op::Negate, Value::Int(int)) => fit(int.checked_neg(), data_type, "negation")?,
            (Op::Negate, Value::Float(float)) => Value::Float(-float),
            (Op::Negate, Value::Other(interval)) => value_of(&numeric::neg(interval)?),
            (Op::Abs, Value::Int(int)) => fit(int.checked_abs(), data_type, "abs")?,
            (Op::Abs, Value::Float(float)) => Value::Float(float.abs()),
            (Op::Cast(_), _) => cast(first, first_type, data_type)?,
            (Op::TryCast(_), _) => cast(first, first_type, data_type).unwrap_or(Value::Null),
            (Op::Like { ignore_case }, _) => {
                Value::Bool(text::like(first.text(), args[1].text(), *ignore_case))
            }
            (Op::Upper, _) => first.text().to_uppercase().as_str().into(),
            (Op::Lower, _) => first.text().to_lowercase().as_str().into(),
            (Op::Length, _) => Value::Int(first.text().chars().count() as i128),
            (Op::ByteLength, _) => Value::Int(first.bytes().len() as i128),
            (Op::Substring, _) => {
                let count = args.get(2).map(|count| count.int());
                text::substring(first.text(), args[1].int(), count)?.as_str().into()
            }
            (Op::DatePart(part), _) => {
                value_of(&temporal::date_part(&array_of(first, first_type)?, arrow_part(*part)?)?)
            }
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

fn arrow_part(part: DatePart) -> Result<temporal::DatePart> {
    Ok(match part {
        DatePart::Year => temporal::DatePart::Year,
        DatePart::Quarter => temporal::DatePart::Quarter,
        DatePart::Month => temporal::DatePart::Month,
        DatePart::Day => temporal::DatePart::Day,
        DatePart::DayOfWeek => temporal::DatePart::DayOfWeekSunday0,
        DatePart::DayOfYear => temporal::DatePart::DayOfYear,
        DatePart::Hour => temporal::DatePart::Hour,
        DatePart::Minute => temporal::DatePart::Minute,
        DatePart::Second => temporal::DatePart::Second,
        _ => return Err(Error::Internal(format!("the row executor has no {part:?}"))),
    })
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
