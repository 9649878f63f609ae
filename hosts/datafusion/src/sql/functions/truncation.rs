//! `date_trunc` in any year.
//!
//! DataFusion's computes in nanoseconds. But the calendar repeats every 400 years, weekdays too,
//! and zones have no changes of offset far from the present. So a distant time is moved by whole
//! eras, truncated there, and moved back.

use std::ops::Range;
use std::sync::Arc;

use chrono::{DateTime, Offset, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{Array, AsArray, TimestampMicrosecondArray};
use datafusion::arrow::datatypes::{DataType, Field, TimeUnit, TimestampMicrosecondType};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

use crate::embed::overrides::Override;

/// Microseconds in 400 years.
const ERA: i64 = 146_097 * 86_400_000_000;

/// The years 1720 to 2220. Nanoseconds reach a little further each way.
const NEAR: Range<i64> = -ERA / 8 * 5..ERA / 8 * 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Truncation;

impl Override for Truncation {
    fn timestamp_argument(&self) -> Option<usize> {
        Some(1)
    }

    fn invoke(&self, builtin: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let DataType::Timestamp(TimeUnit::Microsecond, zone) = call.args[1].data_type() else {
            return builtin.invoke_with_args(call);
        };
        let times = call.args[1].to_array(call.number_rows)?;
        let times = times.as_primitive::<TimestampMicrosecondType>();
        if times.values().iter().all(|time| NEAR.contains(time)) {
            return builtin.invoke_with_args(call);
        }
        let truncate = |times: TimestampMicrosecondArray| -> Result<TimestampMicrosecondArray> {
            let return_field = Arc::new(Field::new("", times.data_type().clone(), true));
            let args = vec![call.args[0].clone(), ColumnarValue::Array(Arc::new(times))];
            let call = ScalarFunctionArgs { args, return_field, ..call.clone() };
            let rows = call.number_rows;
            Ok(builtin.invoke_with_args(call)?.into_array(rows)?.as_primitive().clone())
        };
        let rules: Tz = zone.as_deref().unwrap_or("+00:00").parse()?;
        let [past, future] = [NEAR.start, NEAR.end].map(|time| offset_at(time, rules));
        // The time on the zone's clock, within half an era of 1970.
        let moved = |time: i64| {
            let local = (time % ERA + if time < 0 { past } else { future }) % ERA;
            local - local / (ERA / 2) * ERA
        };
        let near: TimestampMicrosecondArray =
            times.unary_opt(|time| NEAR.contains(&time).then_some(time));
        let near = truncate(near.with_timezone_opt(zone.clone()))?;
        let far = truncate(times.unary(moved))?;
        let result = times.iter().enumerate().map(|(row, time)| match time {
            Some(time) if NEAR.contains(&time) => Ok(Some(near.value(row))),
            Some(time) => {
                time.checked_sub(moved(time) - far.value(row)).map(Some).ok_or_else(|| {
                    exec_datafusion_err!("date_trunc overflows a timestamp; use a smaller unit")
                })
            }
            None => Ok(None),
        });
        let result = result.collect::<Result<TimestampMicrosecondArray>>()?;
        Ok(ColumnarValue::Array(Arc::new(result.with_timezone_opt(zone))))
    }
}

/// How many microseconds the zone's clock is ahead of UTC.
fn offset_at(time: i64, zone: Tz) -> i64 {
    let time = DateTime::from_timestamp_micros(time).unwrap_or_default().naive_utc();
    i64::from(zone.offset_from_utc_datetime(&time).fix().local_minus_utc()) * 1_000_000
}
