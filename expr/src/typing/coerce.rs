//! Brings values of different types to one, by DataFusion's rules. Other dialects cast first.
//!
//! A constant takes the type of what it meets whenever it can do so exactly. Columns then stay
//! bare, which is what pruning and the comparison kernels look for.

use arrow::compute::{CastOptions, can_cast_types, cast_with_options};
use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::{Layout, Value, int_bounds};
use photic_kernels::{Error, Result};

use crate::op::Op;
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::{cast_factor, digits, is_free_cast, plain, power_of_ten, units_per_day};

/// The type to which values of both types are cast before they meet.
pub fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    let (a, b) = (plain(a), plain(b));
    if a == b {
        return Some(a.clone());
    }
    one_way(a, b).or_else(|| one_way(b, a))
}

fn one_way(a: &DataType, b: &DataType) -> Option<DataType> {
    Some(match (a, b) {
        (_, Null) => a.clone(),
        (Float64, _) if b.is_numeric() => Float64,
        (Float32, _) if b.is_integer() => Float32,
        (Float32, _) if b.is_decimal() => Float64,
        _ if a.is_integer() && b.is_integer() => {
            let mut integers =
                [UInt8, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64].into_iter();
            integers.find(|t| is_free_cast(a, t) && is_free_cast(b, t)).unwrap_or(Decimal128(20, 0))
        }
        (Decimal32(..) | Decimal64(..) | Decimal128(..), _) => {
            let ((p1, s1), (p2, s2)) = (digits(a)?, digits(b)?);
            let precision = s1.max(s2) + (p1 - s1).max(p2 - s2);
            Decimal128(precision.min(DECIMAL128_MAX_PRECISION.into()) as u8, s1.max(s2) as i8)
        }
        (Utf8View, Utf8 | LargeUtf8) | (LargeUtf8, Utf8) => a.clone(),
        (Binary | LargeBinary | BinaryView, _) if Layout::of(b) == Layout::Bytes => BinaryView,
        (Date64 | Timestamp(..), Date32) | (Timestamp(..), Date64) => a.clone(),
        (Timestamp(u1, z1), Timestamp(u2, z2)) => Timestamp(*u1.max(u2), z1.clone().or(z2.clone())),
        _ => return None,
    })
}

impl Scalar {
    /// The same value in another type, if that type holds it exactly. Text is parsed.
    pub(crate) fn exactly_as(&self, to: &DataType) -> Option<Self> {
        let from = plain(self.data_type());
        let value = match self.value() {
            value if self.is_null() || from == to || is_free_cast(from, to) => value.clone(),
            Value::Int(int) if to.is_floating() => {
                let exact_below = if *to == Float64 { 1 << 53 } else { 1 << 24 };
                let is_exact = from.is_integer() && int.unsigned_abs() <= exact_below;
                (is_exact && *to != Float16).then_some(Value::Float(*int as f64))?
            }
            Value::Int(int) => Value::Int(match cast_factor(from, to) {
                Some(factor) => int.checked_mul(factor)?,
                None => cast_factor(to, from).filter(|f| int % f == 0).map(|f| int / f)?,
            }),
            Value::Float(float) if *to == Float32 => {
                (f64::from(*float as f32) == *float).then_some(Value::Float(*float))?
            }
            Value::Float(float) => {
                // 0.05 stands for the decimal that prints the same, while floats tell those apart.
                let factor = power_of_ten(digits(to)?.1)? as f64;
                let int = (float * factor).round();
                (int.abs() < 1e15 && int / factor == *float).then_some(Value::Int(int as i128))?
            }
            Value::Bytes(_) if from.is_string() && (to.is_temporal() || to.is_integer()) => {
                let strict = CastOptions { safe: false, ..CastOptions::default() };
                let parsed = cast_with_options(&self.to_array().ok()?, to, &strict).ok()?;
                return Self::from_array(&parsed, 0).ok().filter(|_| !self.is_finer_than(to));
            }
            _ => return None,
        };
        let fits = |int| int_bounds(to).is_some_and(|bounds| bounds.contains(int));
        (!matches!(&value, Value::Int(int) if !fits(int))).then(|| Self::new(to.clone(), value))
    }

    /// Whether this text has digits of a second that a timestamp of type `to` would drop.
    fn is_finer_than(&self, to: &DataType) -> bool {
        let (Value::Bytes(text), Timestamp(..), Some(units)) =
            (self.value(), to, units_per_day(to))
        else {
            return false;
        };
        let fraction = text.iter().skip_while(|&&byte| byte != b'.').skip(1);
        let digits = fraction.take_while(|byte| byte.is_ascii_digit());
        digits.skip((units / 86_400).ilog10() as usize).any(|&digit| digit != b'0')
    }
}

impl TypedExpr {
    /// This expression as `to`. A constant that `to` holds exactly is converted at once.
    pub fn cast(self, to: &DataType) -> Result<Self> {
        self.convert(Op::Cast(to.clone()), to)
    }

    pub(super) fn convert(self, op: Op, to: &DataType) -> Result<Self> {
        let from = self.data_type();
        if from == to {
            return Ok(self);
        }
        // A float stands for a decimal only by a guess, which an explicit cast need not make.
        let constant = self.as_literal().filter(|_| !from.is_floating());
        if let Some(constant) = constant.and_then(|constant| constant.exactly_as(to)) {
            return Ok(Self::literal(constant).computed_from(&self));
        }
        if !can_cast_types(from, to) {
            return Err(Error::Unsupported(format!(
                "there is no cast from {from} to {to}; convert the value with a function"
            )));
        }
        Ok(Self::new(op, vec![self], to.clone()))
    }

    /// The expression under any casts that change nothing in memory.
    pub fn without_free_casts(&self) -> &Self {
        match (self.op(), self.args()) {
            (Op::Cast(to) | Op::TryCast(to), [arg]) if is_free_cast(arg.data_type(), to) => {
                arg.without_free_casts()
            }
            _ => self,
        }
    }

    /// The expressions, cast to their common type.
    pub fn unify(exprs: Vec<Self>) -> Result<Vec<Self>> {
        let common = common_of(exprs.iter().map(Self::data_type))?;
        exprs.into_iter().map(|expr| expr.cast(&common)).collect()
    }
}

pub(super) fn common_of<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Result<DataType> {
    types.into_iter().try_fold(Null, |common, next| {
        common_type(&common, next).ok_or_else(|| {
            Error::InvalidPlan(format!(
                "{common} and {next} have no common type; cast one to the other"
            ))
        })
    })
}
