//! Between instants and the clock on the wall, both in microseconds since 1970.

use arrow::array::timezone::Tz;
use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDate, NaiveDateTime, Offset, TimeZone};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Values};
use photic_kernels::{Error, Result};

use crate::types::{is_unshifted, plain, units_per_day};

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

    /// What the clock shows at each of `instants`, in their own units. None if one is too far away.
    pub(crate) fn clocks(
        self,
        cx: &Context,
        data_type: &DataType,
        instants: &Flat,
    ) -> Option<Values> {
        let Some(mut offsets) = Offsets::of(self) else { return Some(instants.values.clone()) };
        let per_second = units_per_day(data_type)? / 86_400;
        let mut clocks = cx.map(&instants.values.to_ints::<i64>(cx), |instant| instant);
        for (_, time) in clocks.iter_mut().enumerate().filter(|(row, _)| instants.is_valid(*row)) {
            *time = time.checked_add(offsets.at(time.div_euclid(per_second))? * per_second)?;
        }
        Some(Values::I64(clocks.freeze()))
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

    /// When the clock of `other` shows what this one does at `instant`, however far away that is.
    pub(crate) fn at_same_time_in(self, other: Self, instant: i64) -> Result<i64> {
        let spare = spare_cycles(instant / DAY) * CYCLE_DAYS * DAY;
        other.instant(self.clock(instant - spare)?)?.checked_add(spare).ok_or_else(out_of_range)
    }

    /// The same, but of a time that occurs twice, the one whose offset is that of the instant `near`.
    pub(crate) fn instant_near(self, time: NaiveDateTime, near: i64) -> Result<i64> {
        let at_same_offset = near + (micros(time) - micros(self.clock(near)?));
        if self.clock(at_same_offset)? == time { Ok(at_same_offset) } else { self.instant(time) }
    }
}

/// The days whose offsets are remembered at once: over a year.
const REMEMBERED_DAYS: usize = 512;

/// A zone's offsets from UTC in seconds, remembered by day, since nearly all days have just one.
pub(crate) struct Offsets {
    zone: Tz,
    /// A day since 1970, and its [`Self::steady`] offset.
    days: [(i64, Option<i32>); REMEMBERED_DAYS],
}

impl Offsets {
    /// None for UTC.
    pub(crate) fn of(zone: Zone) -> Option<Self> {
        Some(Self { zone: zone.0?, days: [(i64::MIN, None); _] })
    }

    fn look_up(&self, second: i64) -> Option<i32> {
        let utc = DateTime::from_timestamp(second, 0)?.naive_utc();
        Some(self.zone.offset_from_utc_datetime(&utc).fix().local_minus_utc())
    }

    /// The offset, if it is the same for a day either side of `second`. Then it does not matter
    /// whether that is an instant or a time on the clock.
    #[inline]
    pub(crate) fn steady(&mut self, second: i64) -> Option<i64> {
        let day = second.div_euclid(86_400);
        let slot = day as usize % REMEMBERED_DAYS;
        if self.days[slot].0 != day {
            let mut midnights =
                (day - 1..=day + 2).map(|day| self.look_up(day.checked_mul(86_400)?));
            let first = midnights.next().flatten();
            self.days[slot] = (day, first.filter(|_| midnights.all(|other| other == first)));
        }
        self.days[slot].1.map(i64::from)
    }

    /// The offset at an instant, unless that is too far away.
    #[inline]
    pub(crate) fn at(&mut self, second: i64) -> Option<i64> {
        self.steady(second).or_else(|| self.look_up(second).map(i64::from))
    }
}

/// The calendar repeats after 400 years, which have this many days.
pub(crate) const CYCLE_DAYS: i64 = 146_097;

/// How many cycles to take off a day to bring it within the 260,000 years that `chrono` counts.
pub(crate) fn spare_cycles(days: i64) -> i64 {
    const KEPT: i64 = 600;
    days / CYCLE_DAYS - (days / CYCLE_DAYS).clamp(-KEPT, KEPT)
}

/// The date that is `days` after 1970 began.
pub(crate) fn date_of(days: i64) -> Result<NaiveDate> {
    days.try_into().ok().and_then(NaiveDate::from_epoch_days).ok_or_else(out_of_range)
}

/// A clock's time as a timestamp without a zone holds it.
pub(crate) fn micros(time: NaiveDateTime) -> i64 {
    time.and_utc().timestamp_micros()
}

pub(crate) fn out_of_range() -> Error {
    Error::InvalidValue("a time is over 260,000 years away; leave such rows out".into())
}
