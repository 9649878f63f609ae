//! Between instants and the clock on the wall, both in microseconds since 1970.

use arrow::array::timezone::Tz;
use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};
use photic_kernels::{Error, Result};

use crate::types::{is_unshifted, plain};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;

/// A time zone. The default is UTC.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Zone(Option<Tz>);

impl Zone {
    pub(crate) fn named(name: &str) -> Result<Self> {
        let remedy = "give one such as Asia/Tokyo or +09:00";
        let unknown = |_| Error::InvalidPlan(format!("there is no time zone {name:?}; {remedy}"));
        name.parse().map(|zone| Self(Some(zone))).map_err(unknown)
    }

    /// The zone in which values of a date or timestamp type are read.
    pub(crate) fn of(data_type: &DataType) -> Result<Self> {
        match plain(data_type) {
            DataType::Timestamp(_, Some(name)) if !is_unshifted(data_type) => Self::named(name),
            _ => Ok(Self::default()),
        }
    }

    /// What the clock shows at `instant`.
    pub(crate) fn clock(self, instant: i64) -> Result<NaiveDateTime> {
        let utc = DateTime::from_timestamp_micros(instant).ok_or_else(out_of_range)?.naive_utc();
        let Some(zone) = self.0 else { return Ok(utc) };
        utc.checked_add_offset(zone.offset_from_utc_datetime(&utc).fix()).ok_or_else(out_of_range)
    }

    /// When the clock shows `time`, as Java has it: a time that occurs twice is the earlier, and one
    /// that was skipped moves on by the length of the gap.
    pub(crate) fn instant(self, time: NaiveDateTime) -> Result<i64> {
        let seconds_ahead = self.0.map_or(Some(0), |zone| {
            let before_gap = || {
                let day_before = time.checked_sub_days(chrono::Days::new(1))?;
                Some(zone.offset_from_utc_datetime(&day_before))
            };
            let offset = zone.offset_from_local_datetime(&time).earliest().or_else(before_gap)?;
            Some(offset.fix().local_minus_utc())
        });
        Ok(micros(time) - i64::from(seconds_ahead.ok_or_else(out_of_range)?) * SECOND)
    }

    /// The same, but of a time that occurs twice, the one whose offset is that of the instant `near`.
    pub(crate) fn instant_near(self, time: NaiveDateTime, near: i64) -> Result<i64> {
        let at_same_offset = near + (micros(time) - micros(self.clock(near)?));
        if self.clock(at_same_offset)? == time { Ok(at_same_offset) } else { self.instant(time) }
    }
}

/// A clock's time as a timestamp without a zone holds it.
pub(crate) fn micros(time: NaiveDateTime) -> i64 {
    time.and_utc().timestamp_micros()
}

pub(crate) fn out_of_range() -> Error {
    Error::InvalidValue("a time is over 260,000 years away; leave such rows out".into())
}
