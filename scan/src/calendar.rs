//! Rebases the dates and times that Spark wrote in its legacy calendar.
//!
//! Spark 2, and later ones in `LEGACY` mode, count days as `java.util.GregorianCalendar` does, which
//! is Julian before 1582-10-15. To rebase is to keep the year, month and day and count again, so
//! the day -719164 becomes -719162: both are 0001-01-01. Those Java classes also give a zone its
//! present standard offset before 1900, where the tz database has local mean time.

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayData, ArrayRef, AsArray, make_array};
use arrow::datatypes::{
    DataType, Date32Type, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType,
};
use arrow::error::ArrowError;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone};
use parquet::file::metadata::FileMetaData;
use photic_expr::Value;

use crate::adapt::per_second;

/// 1582-10-15, the first day that the calendars agree on.
const FIRST_GREGORIAN_DAY: i64 = -141_427;

/// 1900-01-01, from which they agree on the time in every zone.
const FIRST_AGREED_DAY: i64 = -25_567;

const SECONDS_A_DAY: i64 = 86_400;

/// More than a zone's offsets and a leap day can add to the calendars' difference.
const SLACK_DAYS: i64 = 3;

/// Spark rebases by tables that it made from an older tz database. These zones have been revised
/// since, so their times would come out wrong. `test_spark_files.py` checks all the others.
const REVISED_ZONES: &str = "\
    Africa/Blantyre Africa/Bujumbura Africa/Casablanca Africa/El_Aaiun Africa/Gaborone \
    Africa/Harare Africa/Kigali Africa/Lubumbashi Africa/Lusaka Africa/Maputo America/Asuncion \
    America/Chihuahua America/Godthab America/Matamoros America/Nipigon America/Nuuk \
    America/Ojinaga America/Rainy_River America/Scoresbysund America/Thunder_Bay \
    America/Yellowknife Antarctica/Casey Antarctica/Vostok Asia/Almaty Asia/Amman \
    Asia/Choibalsan Asia/Damascus Asia/Manila Asia/Qostanay CET CST6CDT EET EST5EDT \
    Europe/Uzhgorod Europe/Zaporozhye MET MST7MDT PST8PDT WET";

/// What in a file is in the legacy calendar.
#[derive(Debug, Default)]
pub(crate) struct LegacyCalendar {
    /// Dates, and times that are not INT96.
    has_dates: bool,
    has_int96: bool,
    /// The writer's, which Spark has recorded since 3.2.
    zone: Option<String>,
}

impl LegacyCalendar {
    pub(crate) fn of(file: &FileMetaData) -> Self {
        let entry = |key: &str| {
            let mut entries = file.key_value_metadata().into_iter().flatten();
            entries.find(|it| it.key.strip_prefix("org.apache.spark.") == Some(key))
        };
        let version = entry("version").and_then(|version| {
            let mut numbers = version.value.as_ref()?.split('.').map(|it| it.parse::<u32>().ok());
            numbers.next()?.zip(numbers.next()?)
        });
        let is_legacy = |key, until| entry(key).is_some() || version.is_some_and(|it| it < until);
        Self {
            has_dates: is_legacy("legacyDateTime", (3, 0)),
            has_int96: is_legacy("legacyINT96", (3, 1)),
            zone: entry("timeZone").and_then(|zone| zone.value.clone()),
        }
    }

    /// Whether it has old times, and does not name a zone in which they can be rebased.
    pub(crate) fn lacks_zone(&self) -> bool {
        (self.has_dates || self.has_int96)
            && self.zone.as_deref().and_then(WriterZone::named).is_none()
    }

    /// What a column needs, if anything. Spark stores all the times of a file in one way.
    pub(crate) fn rebase(&self, data_type: &DataType, is_int96: bool) -> Option<Rebase> {
        let (dates, times) =
            (self.has_dates, if is_int96 { self.has_int96 } else { self.has_dates });
        let rebase = (dates || times).then(|| Rebase { dates, times, zone: self.zone.clone() })?;
        rebase.applies_to(data_type).then_some(rebase)
    }
}

/// The rebasing of one column.
#[derive(Clone, Debug)]
pub(crate) struct Rebase {
    dates: bool,
    times: bool,
    zone: Option<String>,
}

impl Rebase {
    fn applies_to(&self, data_type: &DataType) -> bool {
        use DataType::*;
        match data_type {
            Date32 => self.dates,
            // Spark's times without a zone came after the legacy calendar.
            Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, Some(_)) => self.times,
            Struct(fields) => fields.iter().any(|field| self.applies_to(field.data_type())),
            List(inner) | LargeList(inner) | FixedSizeList(inner, _) | Map(inner, _) => {
                self.applies_to(inner.data_type())
            }
            _ => false,
        }
    }

    pub(crate) fn apply(&self, array: ArrayRef) -> Result<ArrayRef, ArrowError> {
        let data_type = array.data_type().clone();
        let data = match data_type {
            _ if !self.applies_to(&data_type) => return Ok(array),
            DataType::Date32 => {
                let rebased = |day: i32| rebased_day(day.into()).try_into().unwrap_or(day);
                array.as_primitive::<Date32Type>().unary::<_, Date32Type>(rebased).into_data()
            }
            DataType::Timestamp(TimeUnit::Millisecond, _) => {
                type Millis = TimestampMillisecondType;
                let times = array.as_primitive::<Millis>();
                times.try_unary::<_, Millis, _>(self.times(1_000))?.into_data()
            }
            DataType::Timestamp(..) => {
                type Micros = TimestampMicrosecondType;
                let times = array.as_primitive::<Micros>();
                times.try_unary::<_, Micros, _>(self.times(1_000_000))?.into_data()
            }
            _ => {
                let data = array.into_data();
                let child = |it: &ArrayData| Ok(self.apply(make_array(it.clone()))?.into_data());
                let children: Result<_, ArrowError> = data.child_data().iter().map(child).collect();
                data.into_builder().child_data(children?).build()?
            }
        };
        Ok(make_array(data.into_builder().data_type(data_type).build()?))
    }

    /// Rebases times that count in this part of a second.
    fn times(&self, per_second: i64) -> impl Fn(i64) -> Result<i64, ArrowError> {
        let name = self.zone.as_deref().unwrap_or("UTC");
        let zone = WriterZone::named(name);
        move |time| {
            let (second, rest) = (time.div_euclid(per_second), time.rem_euclid(per_second));
            if second >= FIRST_AGREED_DAY * SECONDS_A_DAY {
                return Ok(time);
            }
            let rebased = zone.and_then(|zone| zone.rebased(second)?.checked_mul(per_second));
            rebased.map(|time| time + rest).ok_or_else(|| {
                let cause =
                    format!("a time in Spark's legacy calendar cannot be rebased in `{name}`");
                ArrowError::CastError(cause)
            })
        }
    }
}

#[derive(Clone, Copy)]
struct WriterZone {
    rules: Tz,
    standard_offset: i64,
}

impl WriterZone {
    fn named(name: &str) -> Option<Self> {
        if REVISED_ZONES.split(' ').any(|revised| revised == name) {
            return None;
        }
        // Java also spells UTC as `Z`, and an offset as `GMT+08:00`.
        let offset = ["GMT", "UTC"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let name =
            if name == "Z" { "UTC" } else { offset.filter(|it| it.contains(':')).unwrap_or(name) };
        let rules: Tz = name.parse().ok()?;
        // Summer time is the greater offset, in either hemisphere.
        let [january, july] = [1, 7].map(|month| NaiveDate::from_ymd_opt(2037, month, 1));
        let offsets = [january?, july?].map(|day| offset_at(rules, day.and_time(NaiveTime::MIN)));
        Some(Self { rules, standard_offset: offsets[0].min(offsets[1]) })
    }

    fn rebased(self, second: i64) -> Option<i64> {
        let local = second + self.standard_offset;
        let day = rebased_day(local.div_euclid(SECONDS_A_DAY));
        let local = day * SECONDS_A_DAY + local.rem_euclid(SECONDS_A_DAY);
        let clock = DateTime::from_timestamp(local, 0)?.naive_utc();
        let offset = match self.rules.offset_from_local_datetime(&clock).latest() {
            Some(offset) => offset.fix().local_minus_utc().into(),
            // The clocks skipped this time, and Java then takes the offset from before.
            None => offset_at(self.rules, clock.checked_sub_signed(TimeDelta::days(2))?),
        };
        Some(local - offset)
    }
}

fn offset_at(rules: Tz, utc: NaiveDateTime) -> i64 {
    rules.offset_from_utc_datetime(&utc).fix().local_minus_utc().into()
}

/// The Julian calendar has a leap day in each century year, and the Gregorian in every fourth. A
/// 29 February that only the Julian has becomes 1 March.
fn rebased_day(day: i64) -> i64 {
    /// 1 March of the year 0, in the Julian calendar.
    const ORIGIN: i64 = -719_470;
    const DAYS_A_CENTURY: i64 = 36_525;
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    let centuries = (day - ORIGIN).div_euclid(DAYS_A_CENTURY);
    day + 2 - centuries + centuries.div_euclid(4)
}

/// The bounds of values of some type that may be in either calendar.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EitherCalendar {
    units_a_day: i128,
    /// No value from this day on is moved.
    first_fixed_day: i64,
    slack_days: i64,
}

impl EitherCalendar {
    /// None if rebasing changes no value of the type.
    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        let (units_a_day, first_fixed_day, slack_days) = match data_type {
            DataType::Date32 => (1, FIRST_GREGORIAN_DAY, 0),
            DataType::Timestamp(unit, Some(_)) => {
                let units = per_second(*unit) * i128::from(SECONDS_A_DAY);
                (units, FIRST_AGREED_DAY + SLACK_DAYS, SLACK_DAYS)
            }
            _ => return None,
        };
        Some(Self { units_a_day, first_fixed_day, slack_days })
    }

    /// Whether no value from `min` up is moved.
    pub(crate) fn agree_from(self, min: &Value) -> bool {
        matches!(*min, Value::Int(min) if min >= i128::from(self.first_fixed_day) * self.units_a_day)
    }

    /// `bound`, moved `outwards`, by 1 or -1, to hold its value whether or not that is rebased.
    pub(crate) fn widen(self, bound: Value, outwards: i64) -> Option<Value> {
        match bound {
            Value::Int(count) if !self.agree_from(&bound) => {
                let day = i64::try_from(count.div_euclid(self.units_a_day)).ok()?;
                // A zone can move a time across the day on which the difference changes.
                let day = day + outwards * self.slack_days;
                let days = (outwards * (rebased_day(day) - day)).max(0) + self.slack_days;
                Some(Value::Int(count + i128::from(outwards * days) * self.units_a_day))
            }
            bound => Some(bound),
        }
    }
}
