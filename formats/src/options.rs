//! What the user says of text files, where they cannot speak for themselves.

use std::str::FromStr;

/// How to read a file. With none set, what the file leaves ambiguous is an error.
///
/// JSON Lines heeds only the encoding.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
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
