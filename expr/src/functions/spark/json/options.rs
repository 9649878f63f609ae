//! The options of `from_json`, `to_json` and `schema_of_json`.

use photic_kernels::Result;

use crate::function::CallSite;
use crate::functions::spark::json_tree::Leniency;
use crate::functions::spark::options::{Setting, TimeFormats};

const LACKING: [&str; 20] = [
    "allowBackslashEscapingAnyCharacter",
    "allowComments",
    "allowNonNumericNumbers",
    "allowSingleQuotes",
    "allowUnquotedControlChars",
    "allowUnquotedFieldNames",
    "charset",
    "dropFieldIfAllNull",
    "enableDateTimeParsingFallback",
    "encoding",
    "inferTimestamp",
    "lineSep",
    "locale",
    "multiLine",
    "prefersDecimal",
    "pretty",
    "primitivesAsString",
    "singleVariantColumn",
    "timeFormat",
    "writeNonAsciiCharacterAsCodePoint",
];

pub(super) struct Options {
    pub times: TimeFormats,
    pub leniency: Leniency,
    /// The field of a struct that gets a text which does not suit the others.
    pub corrupt_record: String,
    pub fails_fast: bool,
    pub keeps_nulls: bool,
    pub sorts_keys: bool,
}

impl Options {
    pub(super) fn of(site: &CallSite<'_>) -> Result<Self> {
        let mut settings = Setting::all(site)?;
        let mut options = Self {
            times: TimeFormats::take(site, &mut settings)?,
            leniency: Leniency::default(),
            corrupt_record: "_corrupt_record".into(),
            fails_fast: false,
            keeps_nulls: false,
            sorts_keys: false,
        };
        for setting in settings {
            match setting.name.as_str() {
                "allownumericleadingzeros" => options.leniency.leading_zeros = setting.flag()?,
                "ignorenullfields" => options.keeps_nulls = !setting.flag()?,
                "columnnameofcorruptrecord" => options.corrupt_record = setting.value,
                "mode" => options.fails_fast = setting.fails_fast()?,
                "sortkeys" => options.sorts_keys = setting.flag()?,
                _ => setting.check_not_among(&LACKING)?,
            }
        }
        Ok(options)
    }
}
