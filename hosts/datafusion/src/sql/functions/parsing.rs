//! `to_timestamp` and its kin in any year. DataFusion's read all text through nanoseconds.

use std::sync::Arc;

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{DateTime, NaiveDateTime};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewArray};
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Int64Type, TimeUnit};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

use crate::embed::overrides::Override;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Parsing;

impl Parsing {
    pub(super) const FUNCTIONS: [&str; 5] = [
        "to_timestamp",
        "to_timestamp_seconds",
        "to_timestamp_millis",
        "to_timestamp_micros",
        "to_unixtime",
    ];
}

impl Override for Parsing {
    fn return_type(&self, _: &ScalarUDF, data_type: &DataType) -> DataType {
        match data_type {
            DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            other => other.clone(),
        }
    }

    fn invoke(&self, builtin: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let from = call.args.first().map(ColumnarValue::data_type);
        let result: ArrayRef = match from {
            Some(from) if from.is_string() => Arc::new(from_text(&call)?),
            _ if builtin.name() != "to_timestamp" => return builtin.invoke_with_args(call),
            Some(from) if call.args.len() == 1 => {
                let values = call.args[0].to_array(call.number_rows)?;
                if from.is_numeric() { Arc::new(from_seconds(&values)?) } else { values }
            }
            _ => return exec_err!("to_timestamp takes one value, or text and formats; give those"),
        };
        Ok(ColumnarValue::Array(cast(&result, call.return_type())?))
    }
}

fn cast(values: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

fn from_seconds(seconds: &dyn Array) -> Result<Int64Array> {
    let seconds = cast(seconds, &DataType::Decimal128(18, 6))?;
    // Eighteen digits fit, so only a NULL's slot can be cut short.
    Ok(seconds.as_primitive::<Decimal128Type>().unary::<_, Int64Type>(|micros| micros as i64))
}

/// Each text, read by the first of the formats after it that fits, in the unit of the result.
fn from_text(call: &ScalarFunctionArgs) -> Result<Int64Array> {
    let (unit, zone) = match call.return_type() {
        DataType::Timestamp(unit, zone) => (*unit, zone.as_deref()),
        _ => {
            let zone = call.config_options.execution.time_zone.as_ref();
            (TimeUnit::Second, zone.map(|zone| zone.as_str()))
        }
    };
    let zone: Tz = zone.unwrap_or("+00:00").parse()?;
    let strings = |arg: &ColumnarValue| -> Result<StringViewArray> {
        if !arg.data_type().is_string() {
            return exec_err!("a timestamp's format is {}; give it as text", arg.data_type());
        }
        Ok(cast(&arg.to_array(call.number_rows)?, &DataType::Utf8View)?.as_string_view().clone())
    };
    let args = call.args.iter().map(strings).collect::<Result<Vec<_>>>()?;
    let read = |row: usize, text: &str| -> Result<Option<DateTime<Tz>>> {
        if args.len() == 1 {
            return Ok(Some(string_to_datetime(&zone, text)?));
        }
        let mut outcome = Ok(None);
        for formats in args[1..].iter().filter(|formats| formats.is_valid(row)) {
            let format = formats.value(row);
            match with_format(text, format, zone) {
                Ok(time) => return Ok(Some(time)),
                Err(why) => {
                    let cause = format!("'{text}' is no timestamp of the form '{format}' ({why})");
                    outcome = Err(exec_datafusion_err!("{cause}; add a format that fits it"));
                }
            }
        }
        outcome
    };
    let count = |time: DateTime<Tz>| match unit {
        TimeUnit::Second => time.timestamp(),
        TimeUnit::Millisecond => time.timestamp_millis(),
        _ => time.timestamp_micros(),
    };
    let texts = args[0].iter().enumerate();
    texts.map(|(row, text)| Ok(text.map_or(Ok(None), |text| read(row, text))?.map(count))).collect()
}

/// Text with no offset is in `zone`, unless a last ` %Z` names another.
fn with_format(
    text: &str,
    format: &str,
    zone: Tz,
) -> Result<DateTime<Tz>, Box<dyn std::error::Error>> {
    let (text, format, zone) = match format.trim_end().strip_suffix(" %Z") {
        Some(format) => {
            let (text, name) = text.trim_end().rsplit_once(' ').ok_or("it names no zone")?;
            (text, format, name.parse()?)
        }
        None if format.contains("%Z") => return Err("%Z must come last, after a space".into()),
        None => (text, format, zone),
    };
    let mut fields = Parsed::new();
    parse(&mut fields, text, StrftimeItems::new(format))?;
    if let Ok(instant) = fields.to_datetime() {
        return Ok(instant.with_timezone(&zone));
    }
    let local = fields.to_naive_datetime_with_offset(0);
    let local = local.or_else(|_| fields.to_naive_date().map(NaiveDateTime::from))?;
    Ok(local.and_local_timezone(zone).single().ok_or("the zone skips or repeats that time")?)
}
