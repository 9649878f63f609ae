//! Casts to and from intervals. An interval stands for a number of its last field.
//!
//! A value that does not fit is an error with ANSI mode off too.

use std::sync::LazyLock;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::i256;
use photic_kernels::{Error, Result};

use super::decimals::{rounded_quotient, wide_power_of_ten};
use super::interval_text;
use super::intervals::{from_units, in_units, months_of};
use super::nested_casts::no_cast;
use super::parsing::trimmed;
use super::printing::unknown_fields;
use crate::function::{CallSite, Function, Kernel, Properties};
use crate::interval_fields::{Field, IntervalFields, microseconds_in};
use crate::op::Op;
use crate::registry::Binder;
use crate::type_names::{DAYS, MONTHS, SECONDS};
use crate::typed::TypedExpr;
use crate::types::{digits, plain};

/// A function of a value and the code of some fields, and its twin that gives NULL for its errors.
struct Cast([Function; 2]);

impl Cast {
    fn new(name: &str, kernel: fn(&CallSite<'_>, IntervalFields) -> Kernel) -> Self {
        Self([(name.to_owned(), false), (format!("try_{name}"), true)].map(
            |(name, fails_to_null)| {
                Properties { fails_to_null, ..Properties::named(&name) }.with_kernel(move |site| {
                    let fields =
                        IntervalFields::of_code(site.args[1].required_integer("a type")? as u8);
                    Ok(kernel(site, fields.ok_or_else(unknown_fields)?))
                })
            },
        ))
    }

    fn call(
        &self,
        value: TypedExpr,
        fields: IntervalFields,
        to: &DataType,
        is_try: bool,
    ) -> TypedExpr {
        let args = vec![value, TypedExpr::literal(i32::from(fields.code()).into())];
        TypedExpr::new(Op::Call(self.0[usize::from(is_try)].clone()), args, to.clone())
    }
}

/// The fields that a type says by itself, as far as its numbers go.
fn implied_fields(data_type: &DataType) -> Option<IntervalFields> {
    let implied = [(DAYS, IntervalFields::DAY), (SECONDS, IntervalFields::DAY_TO_SECOND)];
    implied.into_iter().find(|it| it.0 == *plain(data_type)).map(|it| it.1)
}

/// An interval as an integer or a decimal.
pub(super) fn to_number(interval: TypedExpr, to: &DataType, is_try: bool) -> Result<TypedExpr> {
    static CAST: LazyLock<Cast> = LazyLock::new(|| Cast::new("interval_as_number", number_kernel));
    match interval.fields().or(implied_fields(interval.data_type())).ok_or_else(unknown_fields)? {
        IntervalFields::CALENDAR => Err(no_cast(&MONTHS, to)),
        fields => Ok(CAST.call(interval, fields, to, is_try)),
    }
}

fn number_kernel(site: &CallSite<'_>, fields: IntervalFields) -> Kernel {
    let (from, to) = (plain(site.args[0].data_type).clone(), site.result.clone());
    let one = digits(&to).and_then(|(_, places)| wide_power_of_ten(places)).unwrap_or(i256::ONE);
    // Only seconds have a fraction, which a decimal rounds and an integer drops.
    let step =
        if fields.last == Field::Second && to.is_decimal() { 1 } else { fields.last.length() };
    Kernel::of_rows(site, move |row| -> Result<i128> {
        let units = match &from {
            Interval(_) => months_of(row.interval(0))?.into(),
            duration => row.int(0) * i128::from(microseconds_in(duration)),
        };
        let whole_steps = i256::from_i128(units - units % i128::from(step));
        let scaled = whole_steps
            .checked_mul(one)
            .and_then(|it| rounded_quotient(it, fields.last.length().into()));
        scaled.ok_or_else(|| Error::Overflow { operation: "a cast", data_type: to.clone() })
    })
}

/// A text, an exact number or another interval as an interval. What is finer than its last field
/// is dropped.
pub(crate) fn to_interval(
    binder: &dyn Binder,
    value: TypedExpr,
    fields: IntervalFields,
    is_try: bool,
) -> Result<TypedExpr> {
    static OF_TEXT: LazyLock<Cast> = LazyLock::new(|| Cast::new("text_as_interval", text_kernel));
    static OF_NUMBER: LazyLock<Cast> =
        LazyLock::new(|| Cast::new("number_as_interval", units_kernel));
    static CUT: LazyLock<Cast> = LazyLock::new(|| {
        Cast::new("truncate_interval", |site, fields| {
            let step = if fields.last == Field::Second { 1 } else { fields.last.length() };
            Kernel::of_rows(site, move |row| row.long(0) - row.long(0) % step)
        })
    });
    let (to, count) = (fields.last.data_type(), if fields.is_year_month() { Int32 } else { Int64 });
    let is_calendar = value.fields() == Some(IntervalFields::CALENDAR);
    let units = match (plain(value.data_type()), &to) {
        (Null, _) => return Ok(binder.cast(value, &to)?.with_fields(Some(fields))),
        (text, _) if text.is_string() => OF_TEXT.call(value, fields, &count, is_try),
        (number, _) if digits(number).is_some() => OF_NUMBER.call(value, fields, &count, is_try),
        (Duration(_), Duration(_)) | (Interval(_), Interval(_)) if !is_calendar => {
            CUT.call(in_units(binder, value)?, fields, &count, is_try)
        }
        (other, _) => return Err(no_cast(other, &to)),
    };
    Ok(from_units(binder, units, &to)?.with_fields(Some(fields)))
}

fn text_kernel(site: &CallSite<'_>, fields: IntervalFields) -> Kernel {
    Kernel::of_rows(site, move |row| {
        let text = row.text(0)?;
        interval_text::read(trimmed(text), fields).ok_or_else(|| {
            let cause = format!("cannot cast '{text}' to INTERVAL {fields}");
            Error::InvalidValue(format!("{cause}; use TRY_CAST to get NULL for such values"))
        })
    })
}

fn units_kernel(site: &CallSite<'_>, fields: IntervalFields) -> Kernel {
    let one = digits(site.args[0].data_type).and_then(|(_, places)| wide_power_of_ten(places));
    let step = if fields.last == Field::Second { 1 } else { fields.last.length().into() };
    Kernel::of_rows(site, move |row| {
        let exact = i256::from_i128(row.int(0)) * i256::from(fields.last.length());
        let units = one.and_then(|one| rounded_quotient(exact, one)).map(|it| it - it % step);
        units.ok_or_else(|| Error::Overflow {
            operation: "a cast",
            data_type: fields.last.data_type(),
        })
    })
}
