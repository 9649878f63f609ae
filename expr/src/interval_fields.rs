//! The fields of an interval type, as in `INTERVAL DAY TO HOUR`.
//!
//! They decide how Spark prints an interval and which number it stands for, but Arrow's types have
//! no room for them. So an expression carries them while it is bound. A column has lost them.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{IntervalUnit, TimeUnit};

/// An interval that has months: `YEAR TO MONTH`, or what `make_interval` gives.
pub(crate) const MONTHS: DataType = Interval(IntervalUnit::MonthDayNano);
/// `INTERVAL DAY`. A date that is moved by one stays a date.
pub(crate) const DAYS: DataType = Duration(TimeUnit::Second);
/// An interval whose last field is `HOUR` or `MINUTE`.
const MINUTES: DataType = Duration(TimeUnit::Millisecond);
/// An interval whose last field is `SECOND`.
pub(crate) const SECONDS: DataType = Duration(TimeUnit::Microsecond);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Field {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

impl Field {
    const ALL: [Self; 6] =
        [Self::Year, Self::Month, Self::Day, Self::Hour, Self::Minute, Self::Second];

    /// The one that holds a unit, as `DAY` holds `WEEKS`.
    pub(crate) fn of_unit(unit: &str) -> Option<Self> {
        Some(match unit.to_ascii_lowercase().trim_end_matches('s') {
            "year" => Self::Year,
            "month" => Self::Month,
            "week" | "day" => Self::Day,
            "hour" => Self::Hour,
            "minute" => Self::Minute,
            "second" | "millisecond" | "microsecond" => Self::Second,
            _ => return None,
        })
    }

    /// In months for a year or a month, and else in microseconds.
    pub(crate) fn length(self) -> i64 {
        [12, 1, 86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000][self as usize]
    }

    /// The type of an interval whose last field this is.
    pub(crate) fn data_type(self) -> DataType {
        [MONTHS, MONTHS, DAYS, MINUTES, MINUTES, SECONDS][self as usize].clone()
    }
}

/// The first and the last field of an interval type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalFields {
    pub(crate) first: Field,
    pub(crate) last: Field,
}

impl IntervalFields {
    pub(crate) const YEAR_TO_MONTH: Self = Self { first: Field::Year, last: Field::Month };
    pub(crate) const DAY: Self = Self { first: Field::Day, last: Field::Day };
    pub(crate) const DAY_TO_SECOND: Self = Self { first: Field::Day, last: Field::Second };
    /// Months, days and time side by side, as `make_interval` gives them.
    pub(crate) const CALENDAR: Self = Self { first: Field::Year, last: Field::Second };

    /// Those that hold all of `units`, such as `weeks` and `HOUR`. None if one is no unit, or if
    /// months are mixed with days or time.
    pub fn of_units<'a>(units: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let mut each = units
            .into_iter()
            .map(|unit| Field::of_unit(unit).map(|it| Self { first: it, last: it }));
        let first = each.next()??;
        each.try_fold(first, |all, next| all.union(next?))
    }

    /// Those of each interval in the name of a type, such as `ARRAY<INTERVAL DAY TO HOUR>`.
    pub(crate) fn in_type_name(name: &str) -> Vec<Self> {
        let words =
            name.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty());
        let words: Vec<_> = words.map(str::to_ascii_lowercase).collect();
        let fields = |at| match &words[at..] {
            [start, ..] if start != "interval" => None,
            [_, first, to, last, ..] if to == "to" => Self::of_units([first.as_str(), last]),
            [_, only, ..] => Self::of_units([only.as_str()]),
            _ => None,
        };
        (0..words.len()).filter_map(fields).collect()
    }

    /// Those that hold both, if the two are of one kind.
    pub(crate) fn union(self, other: Self) -> Option<Self> {
        let kind = |it: Self| (it.first < Field::Day, it.last < Field::Day);
        let (first, last) = (self.first.min(other.first), self.last.max(other.last));
        (kind(self) == kind(other)).then_some(Self { first, last })
    }

    pub(crate) fn is_year_month(self) -> bool {
        self.last < Field::Day
    }

    pub(crate) fn each(self) -> impl Iterator<Item = Field> {
        Field::ALL.into_iter().filter(move |it| (self.first..=self.last).contains(it))
    }

    /// As a number, for a kernel to get them as a constant argument.
    pub(crate) fn code(self) -> u8 {
        10 * self.first as u8 + self.last as u8
    }

    pub(crate) fn of_code(code: u8) -> Option<Self> {
        let field = |at: u8| Field::ALL.get(usize::from(at)).copied();
        Some(Self { first: field(code / 10)?, last: field(code % 10)? })
    }
}

/// As `DAY TO HOUR`.
impl Display for IntervalFields {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [first, last] = [self.first, self.last].map(|it| format!("{it:?}").to_uppercase());
        if first == last { f.write_str(&first) } else { write!(f, "{first} TO {last}") }
    }
}

/// The fields of each interval in a type, in the order in which the type lists them.
pub(crate) type Labels = Arc<[IntervalFields]>;

/// How many intervals a type is, or has among its parts.
pub(crate) fn count_intervals(data_type: &DataType) -> usize {
    match data_type {
        List(part) | Map(part, _) => count_intervals(part.data_type()),
        Struct(fields) => fields.iter().map(|it| count_intervals(it.data_type())).sum(),
        Dictionary(_, values) => count_intervals(values),
        other => matches!(other, Duration(_) | Interval(_)).into(),
    }
}

/// The microseconds in one of a duration's units.
pub(crate) fn microseconds_in(duration: &DataType) -> i64 {
    [(DAYS, 1_000_000), (MINUTES, 1000)].iter().find(|it| it.0 == *duration).map_or(1, |it| it.1)
}
