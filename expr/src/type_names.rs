//! Types by their names in SQL, such as `decimal(10,2)` and `array<struct<id:bigint>>`.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit;
use photic_kernels::{Error, Result};

use crate::compute::collections::{list_of, map_of, struct_of};
use crate::interval_fields::Field;
pub(crate) use crate::interval_fields::{DAYS, MONTHS, SECONDS};

/// The digits of a `DECIMAL` that names none.
const DEFAULT_PRECISION: u8 = 10;

/// The deepest type that is read.
const MAX_DEPTH: usize = 100;

/// The type that `text` names. `id BIGINT, name STRING` is a struct, and `TIMESTAMP` is `instant`.
pub fn parse_type(text: &str, instant: &DataType) -> Result<DataType> {
    let read = |whole: fn(&mut Reader<'_>) -> Option<DataType>| {
        let mut reader = Reader { rest: text.trim_start(), instant, depth: 0 };
        whole(&mut reader).filter(|_| reader.rest.is_empty())
    };
    read(|it| it.data_type()).or_else(|| read(|it| it.fields())).ok_or_else(|| {
        let remedy = "give one such as INT, DECIMAL(10, 2) or ARRAY<STRING>";
        Error::Unsupported(format!("Photic has no type {text}; {remedy}"))
    })
}

struct Reader<'a> {
    rest: &'a str,
    instant: &'a DataType,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn data_type(&mut self) -> Option<DataType> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        let data_type = match self.word()?.to_ascii_lowercase().as_str() {
            "void" => Null,
            "boolean" | "bool" => Boolean,
            "tinyint" | "byte" => Int8,
            "smallint" | "short" => Int16,
            "int" | "integer" => Int32,
            "bigint" | "long" => Int64,
            "float" | "real" => Float32,
            "double" => (self.takes_words(&["precision"]), Float64).1,
            "decimal" | "dec" | "numeric" => match self.numbers()?[..] {
                [] => Decimal128(DEFAULT_PRECISION, 0),
                [digits @ 1..=38] => Decimal128(digits as u8, 0),
                [digits @ 1..=38, places] if places <= digits => {
                    Decimal128(digits as u8, places as i8)
                }
                _ => return None,
            },
            "string" | "text" | "varchar" | "char" | "character" => self.numbers().map(|_| Utf8)?,
            "binary" => Binary,
            "variant" => photic_kernels::variant_type(),
            "date" => Date32,
            "time" => self.numbers().filter(|it| matches!(it[..], [] | [6])).map(|_| TIME)?,
            "timestamp_ntz" => CLOCK,
            "timestamp" if self.takes_words(&["without", "time", "zone"]) => CLOCK,
            "timestamp" | "timestamp_ltz" => {
                let _ = self.takes_words(&["with", "time", "zone"])
                    || self.takes_words(&["with", "local", "time", "zone"]);
                self.instant.clone()
            }
            "interval" => {
                let first = self.word()?;
                interval_type(if self.takes_words(&["to"]) { self.word()? } else { first })?
            }
            "array" => self.enclosed(|it| Some(list_of(&it.data_type()?)))?,
            "map" => self.enclosed(|it| {
                let key = it.data_type().filter(|_| it.takes(','))?;
                Some(map_of(&key, &it.data_type()?))
            })?,
            "struct" => self.enclosed(Self::fields)?,
            _ => return None,
        };
        self.depth -= 1;
        Some(data_type)
    }

    fn fields(&mut self) -> Option<DataType> {
        let mut fields = Vec::new();
        while fields.is_empty() || self.takes(',') {
            let name = self.name()?;
            self.takes(':');
            fields.push((name, self.data_type()?));
            self.takes_words(&["not", "null"]);
        }
        Some(struct_of(fields.iter().map(|(name, data_type)| (name, data_type))))
    }

    fn enclosed(&mut self, inner: fn(&mut Self) -> Option<DataType>) -> Option<DataType> {
        self.takes('<').then(|| inner(self))?.filter(|_| self.takes('>'))
    }

    /// Any that follow in parentheses.
    fn numbers(&mut self) -> Option<Vec<u32>> {
        let mut numbers = Vec::new();
        while self.takes(if numbers.is_empty() { '(' } else { ',' }) {
            numbers.push(self.word()?.parse().ok()?);
        }
        (numbers.is_empty() || self.takes(')')).then_some(numbers)
    }

    fn name(&mut self) -> Option<String> {
        let mut parts = Vec::new();
        while let Some(quoted) = self.rest.strip_prefix('`') {
            let part;
            (part, self.rest) = quoted.split_once('`')?;
            parts.push(part);
        }
        self.rest = self.rest.trim_start();
        Some(if parts.is_empty() { self.word()?.into() } else { parts.join("`") })
    }

    fn word(&mut self) -> Option<&'a str> {
        let rest = self.rest.trim_start_matches(|it: char| it.is_alphanumeric() || it == '_');
        let word = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest.trim_start();
        Some(word).filter(|word| !word.is_empty())
    }

    /// Takes all of `words` if they are next, and else none.
    fn takes_words(&mut self, words: &[&str]) -> bool {
        let start = self.rest;
        let are_next =
            words.iter().all(|it| self.word().is_some_and(|word| word.eq_ignore_ascii_case(it)));
        self.rest = if are_next { self.rest } else { start };
        are_next
    }

    fn takes(&mut self, mark: char) -> bool {
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest.trim_start()).is_some()
    }
}

/// `TIMESTAMP_NTZ`.
pub(crate) const CLOCK: DataType = Timestamp(TimeUnit::Microsecond, None);
pub(crate) const TIME: DataType = Time64(TimeUnit::Microsecond);

/// The type of an interval whose last field is `unit`. Arrow's durations have no fields, so their
/// unit of storage stands for the last.
pub fn interval_type(unit: &str) -> Option<DataType> {
    Field::of_unit(unit).map(Field::data_type)
}
