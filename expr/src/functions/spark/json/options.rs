//! The options of `from_json` and `to_json`, which are a constant map.

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::DataType::Utf8;
use photic_kernels::{Error, Result};

use crate::compute::collections::Collections;
use crate::compute::zone::Zone;
use crate::function::CallSite;
use crate::functions::spark::date_pattern::DatePattern;
use crate::functions::spark::parsing;

#[derive(Default)]
pub(super) struct Options {
    pub zone: Zone,
    pub date: Option<DatePattern>,
    pub instant: Option<DatePattern>,
    pub clock: Option<DatePattern>,
    pub fails_fast: bool,
    pub keeps_nulls: bool,
    pub sorts_keys: bool,
}

impl Options {
    /// The second argument is the session's zone, and the third is the map if there is one.
    pub(super) fn of(site: &CallSite<'_>) -> Result<Self> {
        let mut options =
            Self { zone: Zone::named(site.args[1].required_text("a zone")?)?, ..Self::default() };
        let Some(map) = site.args.get(2) else { return Ok(options) };
        let computed = || {
            Error::Unsupported(
                "the options of a JSON function are computed; give a constant map".into(),
            )
        };
        let map =
            Collections::new(&map.constant.ok_or_else(computed)?.to_array()?).of_rows(|_| true)?;
        let (names, values) = (cast(&map.columns[0], &Utf8)?, cast(&map.columns[1], &Utf8)?);
        for (name, value) in
            names.as_string::<i32>().iter().flatten().zip(values.as_string::<i32>())
        {
            options.set(name, value.unwrap_or_default())?;
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        match (name.to_ascii_lowercase().as_str(), value.to_ascii_lowercase().as_str()) {
            ("dateformat", _) => self.date = Some(DatePattern::new(value)?),
            ("timestampformat", _) => self.instant = Some(DatePattern::new(value)?),
            ("timestampntzformat", _) => self.clock = Some(DatePattern::new(value)?),
            ("timezone", _) => {
                self.zone = parsing::zone(value).map_or_else(|| Zone::named(value), Ok)?
            }
            ("mode", mode @ ("permissive" | "failfast")) => self.fails_fast = mode == "failfast",
            ("ignorenullfields", is @ ("true" | "false")) => self.keeps_nulls = is == "false",
            ("sortkeys", is @ ("true" | "false")) => self.sorts_keys = is == "true",
            _ => {
                return Err(Error::Unsupported(format!(
                    "the JSON option {name} = '{value}' is not supported; leave it out"
                )));
            }
        }
        Ok(())
    }
}
