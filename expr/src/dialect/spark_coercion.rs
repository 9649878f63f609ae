//! The casts that Spark adds by itself.
//!
//! Operands are brought to one type here, after which the special forms have nothing to decide.

use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::{Layout, Value};
use photic_kernels::{Comparison, Error, Result};

use crate::compute::collections::{column_types, is_ordered};
use crate::function::is_about_a_row;
use crate::functions::{
    in_each_part, in_units, no_common_type, spark_cast, tightest, wider_decimal, with_fewest_digits,
};
use crate::interval_fields::{IntervalFields, Labels, count_intervals};
use crate::op::Op;
use crate::registry::{Binder, Param, Reading, known_null};
use crate::scalar::Scalar;
use crate::typed::{TypedExpr, check_arguments};
use crate::types::{digits, plain, power_of_ten, unsupported};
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
            Op::Compare(how) => {
                if let Some(constant) = beyond_integers(*how, &args) {
                    return Ok(TypedExpr::literal(constant.into()));
                }
                let is_equality = matches!(how, Comparison::Eq | Comparison::NotEq);
                let args = if is_equality { self.equatable(args)? } else { self.comparable(args)? };
                let null =
                    known_null(&TypedExpr::new(op.clone(), args.clone(), Boolean), Reading::Usual);
                return TypedExpr::call(op, args).map(|comparison| null.unwrap_or(comparison));
            }
            Op::NotDistinct => self.equatable(args)?,
            Op::And | Op::Or if let Some(failing) = first_failing(&op, &args) => vec![failing],
            Op::Coalesce | Op::Catch => self.unify(args)?,
            Op::Case => self.with_unified_results(args)?,
            // Spark coerces each comparison that these stand for by itself.
            Op::Between if args[0].is_repeatable() => {
                let low = compare(&args[0], Comparison::GtEq, args[1].clone())?;
                let high = compare(&args[0], Comparison::LtEq, args[2].clone())?;
                return self.apply(Op::And, vec![low, high]);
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
            Op::NullIf => match self.equatable(args.clone())? {
                compared
                    if compared[0] == args[0]
                        && args[0].is_constant()
                        && args[0].folded().as_literal().is_some_and(Scalar::is_null) =>
                {
                    return Ok(args.remove(0));
                }
                compared if compared[0] == args[0] => {
                    return Ok(TypedExpr::call(op, compared)?.with_labels(args[0].labels()));
                }
                compared => {
                    args[0].check_copyable("NULLIF")?;
                    let equal = self.apply(Op::Compare(Comparison::Eq), compared)?;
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

    /// The same for `=`. With ANSI mode off, a boolean beside a number is 1 or 0.
    fn equatable(self, mut pair: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        for (own, other) in [(0, 1), (1, 0)] {
            let number = plain(pair[other].data_type()).clone();
            if self.is_legacy && *plain(pair[own].data_type()) == Boolean && number.is_numeric() {
                pair[own] = self.binder.cast(pair[own].clone(), &number)?;
            }
        }
        self.comparable(pair)
    }

    /// The values in the type in which they are compared.
    fn comparable(self, mut values: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        if values.iter().any(|value| plain(value.data_type()).is_decimal()) {
            values = values.into_iter().map(with_fewest_digits).collect::<Result<_>>()?;
        }
        // The parts of arrays and structs are cast less freely than values that stand alone.
        let values = self.cast_all(values, |a, b| {
            self.wider(a, b).filter(|_| !a.is_nested() || tightest(a, b).is_some())
        })?;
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
        let mut types: Vec<_> = values.iter().map(|it| plain(it.data_type())).collect();
        // With ANSI mode off, text comes first, since it can join two types that cannot meet by themselves.
        types.sort_by_key(|it| self.is_legacy && !has_text(it));
        let common = types.into_iter().try_fold(Null, |all, next| {
            common_of(&all, next).ok_or_else(|| no_common_type(&all, next))
        })?;
        let labels = common_labels(&values, &common)?;
        values
            .into_iter()
            .map(|value| Ok(self.binder.cast(value, &common)?.with_labels(labels.clone())))
            .collect()
    }

    fn wider(self, a: &DataType, b: &DataType) -> Option<DataType> {
        if a != b && a.is_nested() && b.is_nested() {
            return in_each_part(a, b, |a, b| self.wider_or_text(a, b));
        }
        let one_way = |a: &DataType, b: &DataType| {
            Some(match (a, b) {
                (_, Null) => a.clone(),
                _ if a.is_string() && b.is_string() => common_type(a, b)?,
                // Text is read as the other's type. ANSI mode reads it as the widest of its kind.
                _ if b.is_string() && a.is_decimal() => Float64,
                _ if b.is_string() && a.is_integer() && !self.is_legacy => Int64,
                _ if b.is_string() && a.is_floating() && !self.is_legacy => Float64,
                (Duration(_), _) if b.is_string() => return None,
                _ if b.is_string() && Layout::of(a) != Layout::Opaque => a.clone(),
                (Duration(own), Duration(other)) => Duration(*own.max(other)),
                (Float32, _) if b.is_integer() && !self.is_legacy => Float64,
                _ if a.is_decimal() => wider_decimal(a, b)?,
                _ => return None,
            })
        };
        one_way(a, b).or_else(|| one_way(b, a)).or_else(|| common_type(a, b))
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
        Interval(_) if value.fields() == Some(IntervalFields::CALENDAR) => {
            Err(unsupported("comparisons", value.data_type()))
        }
        Interval(_) => in_units(binder, value),
        nested if nested.is_nested() && is_ordered(nested) => value.as_key(true),
        _ => Ok(value),
    }
}

/// The order of an integer and a written decimal that no `BIGINT` reaches. Spark settles it without
/// looking at the integer, so it holds of NULL too.
fn beyond_integers(how: Comparison, pair: &[TypedExpr]) -> Option<bool> {
    let at = pair.iter().position(|it| it.data_type().is_decimal() && it.is_written())?;
    let (Value::Int(unscaled), (_, places)) =
        (pair[at].as_literal()?.value(), digits(pair[at].data_type())?)
    else {
        return None;
    };
    let is_beyond = i64::try_from(unscaled / power_of_ten(places)?).is_err();
    let is_first_less = (*unscaled > 0) == (at == 1);
    let holds = match how {
        Comparison::Lt | Comparison::LtEq => is_first_less,
        Comparison::Gt | Comparison::GtEq => !is_first_less,
        Comparison::Eq | Comparison::NotEq => return None,
    };
    (is_beyond && plain(pair[1 - at].data_type()).is_signed_integer()).then_some(holds)
}

fn has_text(data_type: &DataType) -> bool {
    data_type.is_string() || matches!(data_type, List(_)) && has_text(column_types(data_type)[0])
}

/// The fields that hold the intervals of all the values, if those of each are known.
fn common_labels(values: &[TypedExpr], common: &DataType) -> Result<Option<Labels>> {
    let each: Option<Vec<_>> =
        values.iter().filter(|it| it.has_fields()).map(TypedExpr::labels).collect();
    let Some([first, others @ ..]) = each.as_deref() else { return Ok(None) };
    // A part that is an untyped NULL in one value has no place among its labels.
    if others.iter().chain([first]).any(|it| it.len() != count_intervals(common)) {
        return Ok(None);
    }
    let union = |all: Labels, next: &Labels| {
        all.iter().zip(&**next).map(|(a, b)| a.union(*b)).collect::<Option<_>>()
    };
    others.iter().try_fold(first.clone(), union).map(Some).ok_or_else(|| {
        let cause = "intervals of different kinds have no common type";
        Error::InvalidPlan(format!("{cause}; make them all with make_interval, or none"))
    })
}

/// A term of an AND or OR that is a constant which fails, if only constants that decide nothing
/// come before it. Spark raises its error whatever follows.
fn first_failing(op: &Op, terms: &[TypedExpr]) -> Option<TypedExpr> {
    let conditions = terms.iter().all(|it| matches!(plain(it.data_type()), Boolean | Null));
    let last = terms.iter().rposition(TypedExpr::can_fail).filter(|_| conditions)?;
    for term in terms[..=last].iter().take_while(|it| it.is_constant()) {
        match term.evaluate_constant() {
            Ok(value) if value == (*op == Op::Or).into() => break,
            Ok(_) => {}
            Err(error) => return is_about_a_row(&error).then(|| term.clone()),
        }
    }
    None
}
