//! `schema_of_csv`: the type that holds a sample.

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::Microsecond;
use photic_kernels::{Error, Result, sql_type};

use super::options::Options;
use crate::function::{CallSite, Kernel};
use crate::functions::spark::decimals::parse_scaled;
use crate::functions::spark::options::check_sample;
use crate::functions::spark::parsing::time_of_day;
use crate::functions::spark::spelling::enclosed;
use crate::functions::spark::text_values::read;
use crate::type_names::CLOCK;

pub(super) fn kernel(site: &CallSite<'_>) -> Result<Kernel> {
    check_sample(site)?;
    let options = Options::of(site, false)?;
    Ok(Kernel::text_of_rows(move |out, row| {
        let fields = options.fields(row.text(0)?)?;
        if fields.is_empty() {
            return Err(Error::InvalidValue("a sample of CSV is empty; give a record".into()));
        }
        enclosed(out, ["STRUCT<", ", ", ">"], 0..fields.len(), |out, at| {
            let inferred = fields[at].as_ref().map_or(Utf8, |text| options.type_of(text));
            write!(out, "_c{at}: {}", sql_type(&inferred));
            Ok(())
        })
    }))
}

impl Options {
    fn type_of(&self, text: &str) -> DataType {
        let is = |data_type: &DataType| read(text, data_type, &self.times).is_some();
        let instant = Timestamp(Microsecond, Some("UTC".into()));
        match () {
            () if is(&Int32) => Int32,
            () if is(&Int64) => Int64,
            () if let Some(digits) = whole_digits(text) => Decimal128(digits, 0),
            () if is(&Float64) || self.special_float(text).is_some() => Float64,
            () if self.prefers_date && self.times.is_date(text) => Date32,
            () if is(&instant) || self.times.clock.is_some() && is(&CLOCK) => instant,
            // Spark takes a time of day for one of today.
            () if self.times.instant.is_none() && time_of_day(text).is_some() => instant,
            () if is(&Boolean) => Boolean,
            () => Utf8,
        }
    }
}

/// How many digits a number has, if the last that is written is that of its ones.
fn whole_digits(text: &str) -> Option<u8> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let places = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits = parse_scaled(text, 0)??.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
    (exponent.parse() == Ok(places) && digits <= DECIMAL128_MAX_PRECISION).then_some(digits)
}
