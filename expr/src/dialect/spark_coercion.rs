//! The casts that Spark adds by itself.
//!
//! Operands are brought to one type here, after which the special forms have nothing to decide.

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::Layout;
use photic_kernels::{Comparison, Error, Result, sql_type};

use crate::compute::collections::{column_types, is_ordered, list_of, map_of, struct_of};
use crate::functions::{digits_of_type, in_units, spark_cast, spark_decimal, with_fewest_digits};
use crate::op::Op;
use crate::registry::{Binder, Param};
use crate::scalar::Scalar;
use crate::typed::{TypedExpr, check_arguments};
use crate::types::{item_of, plain};
use crate::typing::common_type;

#[derive(Clone, Copy)]
pub(super) struct Spark<'a> {
    pub binder: &'a dyn Binder,
    /// Whether ANSI mode is off.
    pub is_legacy: bool,
}

impl Spark<'_> {
    pub(super) fn apply(self, op: Op, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
        check_arguments(&args)?;
        let compare = |value: &TypedExpr, how, other| {
            self.apply(Op::Compare(how), vec![value.clone(), other])
        };
        let args = match &op {
            Op::Cast(to) | Op::TryCast(to) => {
                let is_try = matches!(op, Op::TryCast(_));
                let cast = spark_cast(self.binder, args.remove(0), to, self.is_legacy, is_try)?;
                // Beside a decimal, `7` has one digit and `CAST(7 AS INT)` ten, so it stays a cast.
                let is_integer = cast.as_literal().is_some() && to.is_integer();
                let as_written =
                    |cast| TypedExpr::new(Op::Cast(to.clone()), vec![cast], to.clone());
                return Ok(if is_integer { as_written(cast) } else { cast });
            }
            Op::InList(list) if !list.is_empty() => {
                args.extend(list.iter().cloned().map(TypedExpr::literal));
                return self.binder.call("in", args);
            }
            Op::Compare(_) | Op::NotDistinct => self.comparable(args)?,
            Op::Coalesce => self.unify(args)?,
            Op::Case => self.with_unified_results(args)?,
            // Spark coerces each comparison that these stand for by itself.
            Op::Between if args[0].is_repeatable() => {
                let low = compare(&args[0], Comparison::GtEq, args[1].clone())?;
                let high = compare(&args[0], Comparison::LtEq, args[2].clone())?;
                return TypedExpr::call(Op::And, vec![low, high]);
            }
            Op::SimpleCase if args[0].is_repeatable() => {
                let value = args.remove(0);
                for [when, _] in args.as_chunks_mut().0 {
                    *when = compare(&value, Comparison::Eq, when.clone())?;
                }
                return self.apply(Op::Case, args);
            }
            Op::Between => self.comparable(args)?,
            Op::SimpleCase => {
                let value = args.remove(0);
                let mut args = self.with_unified_results(args)?;
                let whens =
                    args.as_chunks().0.iter().map(|[when, _]: &[TypedExpr; 2]| when.clone());
                let mut compared = self.comparable([value].into_iter().chain(whens).collect())?;
                let branches = args.as_chunks_mut().0.iter_mut();
                branches.zip(compared.drain(1..)).for_each(|([when, _], typed)| *when = typed);
                [compared, args].concat()
            }
            // The result keeps the first argument's type, whatever the two are compared as.
            Op::NullIf => match self.comparable(args.clone())? {
                compared if compared[0] == args[0] => compared,
                compared => {
                    args[0].check_copyable("NULLIF")?;
                    let equal = TypedExpr::call(Op::Compare(Comparison::Eq), compared)?;
                    let null = TypedExpr::literal(Scalar::null(plain(args[0].data_type()).clone()));
                    return TypedExpr::call(Op::Case, vec![equal, null, args.remove(0)]);
                }
            },
            Op::Column(_) | Op::Literal(_) | Op::Parameter(_) | Op::Call(_) | Op::InList(_) => args,
            Op::And | Op::Or | Op::Not | Op::IsNull | Op::Try | Op::MayHold => args,
        };
        TypedExpr::call(op, args)
    }

    /// The values in the type of a CASE or COALESCE of them.
    pub(super) fn unify(self, values: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        self.cast_all(values, |a, b| self.wider_or_text(a, b))
    }

    /// With ANSI mode off, what meets text becomes text.
    fn wider_or_text(self, a: &DataType, b: &DataType) -> Option<DataType> {
        match (a.is_string(), b.is_string()) {
            (true, false) | (false, true) if self.is_legacy && !a.is_null() && !b.is_null() => {
                let (text, other) = if a.is_string() { (a, b) } else { (b, a) };
                (other.is_numeric() || other.is_temporal()).then(|| text.clone())
            }
            _ => self.wider(a, b),
        }
    }

    /// The values in the type in which they are compared.
    fn comparable(self, mut values: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        if values.iter().any(|value| plain(value.data_type()).is_decimal()) {
            values = values.into_iter().map(with_fewest_digits).collect::<Result<_>>()?;
        }
        let values = self.cast_all(values, |a, b| self.wider(a, b))?;
        values.into_iter().map(|value| as_comparable(self.binder, value)).collect()
    }

    fn with_unified_results(self, mut args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        let count = args.len();
        let is_result = |at: &usize| at % 2 == 1 || at + 1 == count;
        let results =
            self.unify((0..count).filter(is_result).map(|at| args[at].clone()).collect())?;
        (0..count).filter(is_result).zip(results).for_each(|(at, result)| args[at] = result);
        Ok(args)
    }

    fn cast_all(
        self,
        values: Vec<TypedExpr>,
        common_of: impl Fn(&DataType, &DataType) -> Option<DataType>,
    ) -> Result<Vec<TypedExpr>> {
        let common =
            values.iter().map(|it| plain(it.data_type())).try_fold(Null, |all, next| {
                common_of(&all, next).ok_or_else(|| {
                    Error::InvalidPlan(format!(
                        "{} and {} have no common type; cast one to the other",
                        sql_type(&all),
                        sql_type(next)
                    ))
                })
            })?;
        values.into_iter().map(|value| self.binder.cast(value, &common)).collect()
    }

    fn wider(self, a: &DataType, b: &DataType) -> Option<DataType> {
        if a != b && a.is_nested() && b.is_nested() {
            return self.wider_in_each_part(a, b);
        }
        let one_way = |a: &DataType, b: &DataType| {
            Some(match (a, b) {
                (_, Null) => a.clone(),
                _ if a.is_string() && b.is_string() => common_type(a, b)?,
                // Text is read as the other's type. ANSI mode reads it as the widest of its kind.
                _ if b.is_string() && a.is_decimal() => Float64,
                _ if b.is_string() && a.is_integer() && !self.is_legacy => Int64,
                _ if b.is_string() && a.is_floating() && !self.is_legacy => Float64,
                _ if b.is_string() && Layout::of(a) != Layout::Opaque => a.clone(),
                (Duration(own), Duration(other)) => Duration(*own.max(other)),
                (Float32, _) if b.is_integer() && !self.is_legacy => Float64,
                _ if a.is_decimal() && digits_of_type(b).is_some() => {
                    let ((whole, places), (its_whole, its_places)) =
                        (digits_of_type(a)?, digits_of_type(b)?);
                    let whole = whole.max(its_whole);
                    let room = i32::from(DECIMAL128_MAX_PRECISION) - whole;
                    spark_decimal(whole, places.max(its_places).min(room))
                }
                _ => return None,
            })
        };
        one_way(a, b).or_else(|| one_way(b, a)).or_else(|| common_type(a, b))
    }

    fn wider_in_each_part(self, a: &DataType, b: &DataType) -> Option<DataType> {
        let wider = |a: &DataType, b: &DataType| self.wider_or_text(plain(a), plain(b));
        let (own, other) = (column_types(a), column_types(b));
        let parts = || own.iter().zip(&other).map(|(a, b)| wider(a, b)).collect::<Option<Vec<_>>>();
        match (a, b) {
            (Map(..), Map(..)) => parts().map(|parts| map_of(&parts[0], &parts[1])),
            (Struct(fields), Struct(_)) if own.len() == other.len() => {
                Some(struct_of(fields.iter().map(|field| field.name()).zip(&parts()?)))
            }
            _ => Some(list_of(&wider(item_of(a)?, item_of(b)?)?)),
        }
    }

    pub(super) fn implicit_cast(self, from: &DataType, param: Param) -> Option<DataType> {
        let is_text = from.is_string();
        match param {
            Param::Text | Param::Bytes if !from.is_nested() => Some(Utf8),
            Param::Binary if is_text => Some(Binary),
            Param::Long if is_text || from.is_numeric() => Some(Int64),
            Param::Date if is_text || matches!(from, Date64 | Timestamp(..)) => Some(Date32),
            Param::Integer if is_text || from.is_numeric() => Some(Int32),
            Param::Double | Param::Number if is_text => Some(Float64),
            Param::Day if is_text => Some(Date32),
            Param::Clock | Param::Instant if is_text => Some(self.binder.timestamp_type()),
            _ => None,
        }
    }
}

/// A value that the plain comparisons take, and that is in order as `value` is.
fn as_comparable(binder: &dyn Binder, value: TypedExpr) -> Result<TypedExpr> {
    match plain(value.data_type()) {
        Interval(_) => in_units(binder, value),
        nested if nested.is_nested() && is_ordered(nested) => value.as_key(true),
        _ => Ok(value),
    }
}
