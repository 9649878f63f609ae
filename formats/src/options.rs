//! What the user says of text files, where they cannot speak for themselves.

use std::str::FromStr;

use crate::error::{Fault, invalid};
use crate::format::FileFormat;

/// Each flag of the `photic` command that a message may name, and the same option in SQL.
const FLAGS: [(&str, &str); 8] = [
    ("--encoding", "encoding"),
    ("--delimiter", "delimiter"),
    ("--skip-rows", "skipRows"),
    ("--day-first", "dayFirst"),
    ("--month-first", "monthFirst"),
    ("--decimal-point", "decimalPoint"),
    ("--decimal-comma", "decimalComma"),
    ("--merge-schema", "mergeSchema"),
];

/// How to read a file. With none set, what the file leaves ambiguous is an error.
///
/// JSON heeds only the encoding.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct ReadOptions {
    pub(crate) format: Option<FileFormat>,
    pub(crate) is_headerless: bool,
    names: Option<Vec<String>>,
    pub(crate) merges_schemas: bool,
    are_flags: bool,
    pub(crate) encoding: Option<&'static encoding_rs::Encoding>,
    pub(crate) delimiter: Option<char>,
    pub(crate) skip_rows: Option<u64>,
    pub(crate) nulls: Vec<String>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) decimal_mark: Option<DecimalMark>,
}

impl ReadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The files' format. The default is what their extensions say.
    pub fn format(self, format: FileFormat) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Whether the first row of CSV names its columns, as by default. If not, they are `_c0`, `_c1` and so on.
    pub fn header(self, has_header: bool) -> Self {
        Self { is_headerless: !has_header, ..self }
    }

    /// Names the columns of CSV, if it has no [header](Self::header).
    pub fn names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Lets the CSV files of one folder have different columns. One that a file lacks is NULL.
    pub fn merge_schema(self, merges_schemas: bool) -> Self {
        Self { merges_schemas, ..self }
    }

    /// Makes messages name each option as the `photic` command does, and not as SQL does.
    pub fn as_flags(self) -> Self {
        Self { are_flags: true, ..self }
    }

    /// The encoding of a file with no BOM. The default is UTF-8.
    pub fn encoding(self, Encoding(encoding): Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }

    /// The character between fields. The default is whichever of `,`, `;`, `|` and tab fits.
    pub fn delimiter(self, Delimiter(delimiter): Delimiter) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// How many lines come before the header. The default is to pass over any title.
    pub fn skip_rows(self, lines: u64) -> Self {
        Self { skip_rows: Some(lines), ..self }
    }

    /// Adds a field that means NULL, as an empty one does, such as `N/A`.
    pub fn null(mut self, text: impl Into<String>) -> Self {
        self.nulls.push(text.into());
        self
    }

    /// How to read `01/02/2026`. This also admits years of two digits.
    pub fn date_order(self, order: DateOrder) -> Self {
        Self { date_order: Some(order), ..self }
    }

    /// How to read `1,234` and `1.234`.
    pub fn decimal_mark(self, mark: DecimalMark) -> Self {
        Self { decimal_mark: Some(mark), ..self }
    }

    /// Sets an option by its name in SQL, such as `skipRows` or `skip_rows`.
    pub fn set(self, name: &str, value: &str) -> photic::Result<Self> {
        let misfit =
            |wanted: &str| invalid(format!("the option `{name}` cannot be {value:?}; {wanted}"));
        let switch =
            || value.to_lowercase().parse::<bool>().map_err(|_| misfit("give true or false"));
        let (orders, marks) = (
            [DateOrder::DayFirst, DateOrder::MonthFirst],
            [DecimalMark::Point, DecimalMark::Comma],
        );
        Ok(match name.to_lowercase().replace('_', "").as_str() {
            "format" => self.format(value.parse()?),
            "header" => self.header(switch()?),
            "mergeschema" => self.merge_schema(switch()?),
            "encoding" | "charset" => self.encoding(value.parse().map_err(misfit)?),
            "delimiter" | "sep" => self.delimiter(value.parse().map_err(misfit)?),
            "skiprows" => {
                self.skip_rows(value.parse().map_err(|_| misfit("give a count of lines"))?)
            }
            "null" | "nullvalue" => self.null(value),
            "dayfirst" => self.date_order(orders[usize::from(!switch()?)]),
            "monthfirst" => self.date_order(orders[usize::from(switch()?)]),
            "decimalpoint" => self.decimal_mark(marks[usize::from(!switch()?)]),
            "decimalcomma" => self.decimal_mark(marks[usize::from(switch()?)]),
            // These ask Spark for what Photic always does.
            "inferschema" | "infercolumntypes" | "multiline" | "recursivefilelookup"
                if switch()? =>
            {
                self
            }
            "mode" if value.eq_ignore_ascii_case("failfast") => self,
            "quote" | "escape" if value == "\"" => self,
            _ => {
                let known = FLAGS.map(|(_, name)| name).join(", ");
                let remedy = format!("choose among format, header, nullValue, {known}");
                return Err(invalid(format!(
                    "Photic has no option `{name}` = {value:?}; {remedy}"
                )));
            }
        })
    }

    pub(crate) fn names_for(&self, width: usize) -> Result<Vec<String>, Fault> {
        match &self.names {
            None => Ok((0..width).map(|at| format!("_c{at}")).collect()),
            Some(names) if names.len() == width => Ok(names.clone()),
            Some(names) => {
                let cause = format!("it has {width} fields for {} columns", names.len());
                Err(Fault(format!("{cause}; list the columns that it has")))
            }
        }
    }

    /// `message`, which names options as flags, as this user would write them.
    pub(crate) fn respelt(&self, message: &str) -> String {
        let flags = FLAGS.iter().filter(|_| !self.are_flags);
        flags.fold(message.into(), |text, (flag, name)| {
            text.replace(flag, &format!("the option {name}"))
        })
    }
}

/// Which part of a date comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// `01/02/2026` is the first of February.
    DayFirst,
    /// `01/02/2026` is the second of January.
    MonthFirst,
}

/// What comes before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

/// A character encoding, parsed from a name such as `windows-1252`.
#[derive(Clone, Copy, Debug)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = encoding_rs::Encoding::for_label_no_replacement(name.as_bytes());
        found.map(Self).ok_or("expected a name such as utf-8, utf-16le, windows-1250 or shift_jis")
    }
}

/// A character that can part fields, parsed from itself or from `tab`.
#[derive(Clone, Copy, Debug)]
pub struct Delimiter(char);

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            _ if text == "tab" || text == "\\t" => Ok(Self('\t')),
            Ok(character) if !matches!(character, '"' | '\r' | '\n') => Ok(Self(character)),
            _ => Err("expected one character other than a quote, or `tab`"),
        }
    }
}
