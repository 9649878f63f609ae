//! Brings values of different types to one, and says which casts cost nothing or cannot fail.
//!
//! A constant takes the type of what it meets whenever it can do so exactly. Columns then stay
//! bare, which is what pruning and the comparison kernels look for.

use std::ops::RangeInclusive;

use arrow::compute::{CastOptions, can_cast_types, cast_with_options};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, TimeUnit};

use crate::{Error, Result};
use crate::{Op, Scalar, TypedExpr, Value};
use photic_kernels::vector::{Layout, int_bounds};

/// The type of the values, without any dictionary encoding.
pub(crate) fn plain(data_type: &DataType) -> &DataType {
    if let Dictionary(_, values) = data_type { plain(values) } else { data_type }
}

/// The precision and scale of an integer or decimal type that fits 128 bits.
pub(crate) fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    Some(match plain(data_type) {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 | UInt64 => (20, 0),
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) => (i32::from(*p), i32::from(*s)),
        _ => return None,
    })
}

/// Ten to the power of `exponent`, if that is a whole number that fits.
pub(crate) fn power_of_ten(exponent: i32) -> Option<i128> {
    10i128.checked_pow(exponent.try_into().ok()?)
}

/// How many of a date's or timestamp's units make a day.
pub(crate) fn units_per_day(data_type: &DataType) -> Option<i64> {
    Some(match plain(data_type) {
        Date32 => 1,
        Timestamp(TimeUnit::Second, _) => 86_400,
        Date64 | Timestamp(TimeUnit::Millisecond, _) => 86_400_000,
        Timestamp(TimeUnit::Microsecond, _) => 86_400_000_000,
        Timestamp(TimeUnit::Nanosecond, _) => 86_400_000_000_000,
        _ => return None,
    })
}

/// Whether the type's clock reads the same as its stored value: it has no time zone, or UTC.
pub(crate) fn is_unshifted(data_type: &DataType) -> bool {
    !matches!(plain(data_type), Timestamp(_, Some(zone)) if !matches!(&**zone, "UTC" | "+00:00"))
}

/// What a cast multiplies by, if it does nothing else to the integers that hold its values.
pub(crate) fn cast_factor(from: &DataType, to: &DataType) -> Option<i128> {
    if let (Some((_, from)), Some((_, to))) = (digits(from), digits(to)) {
        return power_of_ten(to - from);
    }
    let both_zoned = matches!((from, to), (Timestamp(_, Some(_)), Timestamp(_, Some(_))));
    let (coarse, fine) = (units_per_day(from)?, units_per_day(to)?);
    let same_clock = both_zoned || is_unshifted(from) && is_unshifted(to);
    (same_clock && matches!(plain(to), Timestamp(..)) && fine >= coarse)
        .then(|| i128::from(fine / coarse))
}

/// Whether `outer` holds all of `inner`.
pub(crate) fn covers(outer: &RangeInclusive<i128>, inner: &RangeInclusive<i128>) -> bool {
    outer.start() <= inner.start() && inner.end() <= outer.end()
}

/// Whether every value of `from` is held in memory just as the same value of `to` is.
pub fn is_free_cast(from: &DataType, to: &DataType) -> bool {
    let (from, to) = (plain(from), plain(to));
    match (Layout::of(from), Layout::of(to)) {
        (Layout::Bytes, Layout::Bytes) => from.is_string() || !to.is_string(),
        (Layout::Float, Layout::Float) => from == to || *to == Float64,
        (Layout::Int, Layout::Int) if from != to => {
            let bounds = int_bounds(to).zip(int_bounds(from));
            cast_factor(from, to) == Some(1) && bounds.is_some_and(|(to, from)| covers(&to, &from))
        }
        (Layout::Opaque, _) => false,
        _ => from == to,
    }
}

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

    pub(crate) fn convert(self, op: Op, to: &DataType) -> Result<Self> {
        let from = self.data_type();
        if from == to {
            return Ok(self);
        }
        // A float stands for a decimal only by a guess, which an explicit cast need not make.
        let constant = self.as_literal().filter(|_| !from.is_floating());
        if let Some(constant) = constant.and_then(|constant| constant.exactly_as(to)) {
            return Ok(Self::literal(constant));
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

pub(crate) fn common_of<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Result<DataType> {
    types.into_iter().try_fold(Null, |common, next| {
        common_type(&common, next).ok_or_else(|| {
            Error::InvalidPlan(format!(
                "{common} and {next} have no common type; cast one to the other"
            ))
        })
    })
}
