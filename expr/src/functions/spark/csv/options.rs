//! The options of the CSV functions. Some have one default for reading and another for writing.

use photic_kernels::Result;

use crate::function::CallSite;
use crate::functions::spark::options::{Setting, TimeFormats};

const LACKING: [&str; 11] = [
    "charToEscapeQuoteEscaping",
    "comment",
    "enableDateTimeParsingFallback",
    "lineSep",
    "locale",
    "maxCharsPerColumn",
    "maxColumns",
    "multiLine",
    "singleVariantColumn",
    "timeFormat",
    "unescapedQuoteHandling",
];

pub(super) struct Options {
    pub times: TimeFormats,
    pub separator: String,
    pub quote: char,
    pub escape: char,
    pub trims_start: bool,
    pub trims_end: bool,
    pub null: Option<String>,
    pub empty: String,
    /// The texts of NaN, of infinity and of its negative.
    pub not_finite: [String; 3],
    /// The field of the struct that gets a record which does not suit the others.
    pub corrupt_record: String,
    pub fails_fast: bool,
    pub prefers_date: bool,
    pub quotes_all: bool,
    pub escapes_quotes: bool,
}

impl Options {
    pub(super) fn of(site: &CallSite<'_>, is_writing: bool) -> Result<Self> {
        let mut settings = Setting::all(site)?;
        let mut options = Self {
            times: TimeFormats::take(site, &mut settings)?,
            separator: ",".into(),
            quote: '"',
            escape: '\\',
            trims_start: is_writing,
            trims_end: is_writing,
            null: None,
            empty: if is_writing { "\"\"" } else { "" }.into(),
            not_finite: ["NaN", "Inf", "-Inf"].map(String::from),
            corrupt_record: "_corrupt_record".into(),
            fails_fast: false,
            prefers_date: true,
            quotes_all: false,
            escapes_quotes: true,
        };
        // `sep` wins over its other name.
        settings.sort_by_key(|it| it.name == "sep");
        settings.into_iter().try_for_each(|it| options.set(it)).map(|()| options)
    }

    fn set(&mut self, setting: Setting) -> Result<()> {
        match setting.name.as_str() {
            "sep" | "delimiter" => self.separator = separator(&setting)?,
            "quote" => self.quote = character(&setting)?,
            "escape" => self.escape = character(&setting)?,
            "ignoreleadingwhitespace" => self.trims_start = setting.flag()?,
            "ignoretrailingwhitespace" => self.trims_end = setting.flag()?,
            "nullvalue" => self.null = Some(setting.value),
            "emptyvalue" => self.empty = setting.value,
            "nanvalue" => self.not_finite[0] = setting.value,
            "positiveinf" => self.not_finite[1] = setting.value,
            "negativeinf" => self.not_finite[2] = setting.value,
            "columnnameofcorruptrecord" => self.corrupt_record = setting.value,
            "mode" => self.fails_fast = setting.fails_fast()?,
            "preferdate" => self.prefers_date = setting.flag()?,
            "quoteall" => self.quotes_all = setting.flag()?,
            "escapequotes" => self.escapes_quotes = setting.flag()?,
            _ => setting.check_not_among(&LACKING)?,
        }
        Ok(())
    }

    pub(super) fn null(&self) -> &str {
        self.null.as_deref().unwrap_or_default()
    }

    /// The float that is not finite, if `text` stands for one.
    pub(super) fn special_float(&self, text: &str) -> Option<f64> {
        let at = self.not_finite.iter().position(|it| it == text)?;
        Some([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][at])
    }
}

/// The empty text stands for NUL, which turns quotes or escapes off for any usual record.
fn character(setting: &Setting) -> Result<char> {
    match setting.value.as_str() {
        "" => Ok('\0'),
        text => text.parse().map_err(|_| setting.wrong("one character")),
    }
}

/// It may spell a character with a backslash, as `\t`.
fn separator(setting: &Setting) -> Result<String> {
    let wrong = || setting.wrong(r"some characters, with \\ for a backslash");
    let (mut all, mut rest) = (String::new(), setting.value.chars());
    while let Some(next) = rest.next() {
        all.push(match (next == '\\').then(|| rest.next()) {
            None => next,
            Some(Some('t')) => '\t',
            Some(Some('r')) => '\r',
            Some(Some('b')) => '\x08',
            Some(Some('f')) => '\x0c',
            Some(Some(own @ ('"' | '\'' | '\\'))) => own,
            Some(_) => return Err(wrong()),
        });
    }
    Some(all).filter(|it| !it.is_empty()).ok_or_else(wrong)
}
