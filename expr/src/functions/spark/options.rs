//! The options of the functions that read and write JSON, CSV and XML, which are a constant map.

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use chrono::NaiveTime;
use photic_kernels::{Error, Result};

use super::date_pattern::DatePattern;
use super::parsing;
use super::printing::Style;
use crate::compute::collections::{Collections, column_types};
use crate::compute::zone::{DAY, Zone, micros, out_of_range};
use crate::function::{CallSite, TextWriter};
use crate::types::mismatch;

/// The letters of Java's `SimpleDateFormat`.
const OLD_LETTERS: &str = "GyYMLwWDdFEuaHkKhmsSzZX";

/// One entry of the map.
pub(super) struct Setting {
    /// In lower case.
    pub name: String,
    pub value: String,
}

impl Setting {
    /// Those of the fourth argument, if there is one. Of two with one name, the later counts.
    pub(super) fn all(site: &CallSite<'_>) -> Result<Vec<Self>> {
        let Some(map) = site.args.get(3) else { return Ok(Vec::new()) };
        let computed =
            || Error::Unsupported("a function's options are computed; give a constant map".into());
        let entries =
            Collections::new(&map.constant.ok_or_else(computed)?.to_array()?).of_rows(|_| true)?;
        let are_texts = column_types(map.data_type).iter().all(|it| it.is_string());
        if !are_texts && !entries.columns[0].is_empty() {
            return Err(mismatch("options of MAP<STRING, STRING>", map.data_type));
        }
        let (names, values) =
            (cast(&entries.columns[0], &Utf8)?, cast(&entries.columns[1], &Utf8)?);
        let pairs = names.as_string::<i32>().iter().flatten().zip(values.as_string::<i32>());
        let setting = |(name, value): (&str, Option<&str>)| {
            let null = || Error::InvalidPlan(format!("the option {name} is NULL; leave it out"));
            Ok(Self { name: name.to_lowercase(), value: value.ok_or_else(null)?.into() })
        };
        pairs.map(setting).collect()
    }

    pub(super) fn flag(&self) -> Result<bool> {
        self.value.to_ascii_lowercase().parse().map_err(|_| self.wrong("true or false"))
    }

    /// Whether the `mode` is FAILFAST. Spark takes one that it does not know for PERMISSIVE.
    pub(super) fn fails_fast(&self) -> Result<bool> {
        if self.value.eq_ignore_ascii_case("dropmalformed") {
            return Err(self.wrong("PERMISSIVE or FAILFAST"));
        }
        Ok(self.value.eq_ignore_ascii_case("failfast"))
    }

    pub(super) fn wrong(&self, wanted: &str) -> Error {
        Error::InvalidPlan(format!("the option {} is '{}'; give {wanted}", self.name, self.value))
    }

    /// Refuses one of the options that Spark has and Photic `lacks`. Both ignore any other name.
    pub(super) fn check_not_among(&self, lacks: &[&str]) -> Result<()> {
        match lacks.iter().find(|it| it.eq_ignore_ascii_case(&self.name)) {
            Some(name) => {
                Err(Error::Unsupported(format!("the option {name} is not supported; leave it out")))
            }
            None => Ok(()),
        }
    }
}

/// Refuses the NULL constant as the text from which a type is inferred.
pub(super) fn check_sample(site: &CallSite<'_>) -> Result<()> {
    let null =
        || Error::InvalidPlan("the sample for a schema is NULL; give one of the values".into());
    site.args[0].constant.is_none_or(|it| !it.is_null()).then_some(()).ok_or_else(null)
}

/// How dates and timestamps are spelt. Without a pattern, they are read as a cast reads them.
pub(super) struct TimeFormats {
    pub style: Style,
    /// A wrong pattern is the message for it. Spark finds that out only from a value.
    date: Option<Result<DatePattern, String>>,
    pub instant: Option<Result<DatePattern, String>>,
    pub clock: Option<Result<DatePattern, String>>,
    usual: [DatePattern; 3],
}

impl TimeFormats {
    /// Takes its own options out of `settings`. The call has the arguments of a [`Style`].
    pub(super) fn take(site: &CallSite<'_>, settings: &mut Vec<Setting>) -> Result<Self> {
        let mut take = |name: &str| settings.extract_if(.., |it| it.name == name).last();
        let mut style = Style::of(site)?;
        if let Some(own) = take("timezone") {
            style.zone = parsing::zone(&own.value).map_or_else(|| Zone::named(&own.value), Ok)?;
        }
        let mut pattern = |name| {
            let read = |text: String| match DatePattern::new(&text) {
                // Spark raises an error only if its version 2 would have taken the pattern.
                Err(Error::InvalidPlan(message))
                    if text.contains(|it: char| {
                        it.is_ascii_alphabetic() && !OLD_LETTERS.contains(it)
                    }) =>
                {
                    Ok(Err(message))
                }
                other => other.map(Ok),
            };
            take(name).map(|it| read(it.value)).transpose()
        };
        Ok(Self {
            style,
            date: pattern("dateformat")?,
            instant: pattern("timestampformat")?,
            clock: pattern("timestampntzformat")?,
            usual: [
                DatePattern::new("yyyy-MM-dd")?,
                DatePattern::new("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?,
                DatePattern::new("yyyy-MM-dd'T'HH:mm:ss.SSS")?,
            ],
        })
    }

    /// The days or the microseconds of the date or timestamp that `text` spells.
    pub(super) fn read(&self, text: &str, to: &DataType) -> Option<i64> {
        let pattern = match to {
            Date32 => &self.date,
            Timestamp(_, Some(_)) => &self.instant,
            _ => &self.clock,
        };
        let (clock, zone) = match (pattern, to) {
            (Some(pattern), _) => pattern.as_ref().ok()?.parse(text).ok()?,
            (None, Date32) => {
                (parsing::date(parsing::trimmed(text))?.0.and_time(NaiveTime::MIN), None)
            }
            (None, _) => parsing::timestamp(parsing::trimmed(text))?,
        };
        match to {
            Date32 => Some(clock.date().to_epoch_days().into()),
            Timestamp(_, Some(_)) => zone.unwrap_or(self.style.zone).instant(clock).ok(),
            _ => zone.is_none().then(|| micros(clock)),
        }
    }

    /// Whether `text` is a date in the given pattern, or else in the one that is written.
    pub(super) fn is_date(&self, text: &str) -> bool {
        self.date
            .as_ref()
            .map_or(Ok(&self.usual[0]), Result::as_ref)
            .is_ok_and(|it| it.parse(text).is_ok())
    }

    /// Refuses a wrong pattern, as Spark does before it writes anything.
    pub(super) fn check_for_writing(&self) -> Result<()> {
        let wrong = [&self.date, &self.instant, &self.clock]
            .into_iter()
            .flatten()
            .find_map(|it| it.as_ref().err());
        wrong.map_or(Ok(()), |message| Err(Error::InvalidPlan(message.clone())))
    }

    /// Writes a date or a timestamp.
    pub(super) fn write(&self, out: &mut TextWriter, time: i64, of: &DataType) -> Result<()> {
        let (own, usual, time, zone) = match of {
            Date32 => {
                (&self.date, 0, time.checked_mul(DAY).ok_or_else(out_of_range)?, Zone::default())
            }
            Timestamp(_, Some(_)) => (&self.instant, 1, time, self.style.zone),
            _ => (&self.clock, 2, time, Zone::default()),
        };
        let pattern = own.as_ref().map_or(Ok(&self.usual[usual]), Result::as_ref);
        pattern.map_err(|message| Error::InvalidPlan(message.clone()))?.write(out, time, zone)
    }
}
