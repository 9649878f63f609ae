//! The patterns of Java's `DateTimeFormatter`, such as `yyyy-MM-dd HH:mm`, to print times and to read them.

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};
use photic_kernels::{Error, Result};

use super::parsing;
use crate::compute::zone::{SECOND, Zone, micros};
use crate::function::TextWriter;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const ERAS: [[&str; 2]; 2] = [["BC", "AD"], ["Before Christ", "Anno Domini"]];

#[derive(Clone, Debug)]
pub(super) struct DatePattern {
    text: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    /// A letter, and how many times it is written.
    Field(char, usize),
    /// What may be missing from a text that is read.
    Optional(Vec<Piece>),
}

impl DatePattern {
    pub(super) fn new(text: &str) -> Result<Self> {
        let unknown = || {
            let remedy = "use G, y, M, d, D, E, Q, a, H, h, m, s, S, X and Z";
            // Spark has more forms of zones and quarters, and an F that depends on its Java.
            match pieces(&text.replace(['F', 'O', 'V', 'z', 'X', 'x', 'Z', 'Q', 'q'], " ")) {
                Some(_) => Error::Unsupported(format!(
                    "the pattern '{text}' has a field that Photic lacks; {remedy}"
                )),
                None => Error::InvalidPlan(format!("the pattern '{text}' is wrong; {remedy}")),
            }
        };
        Ok(Self { text: text.into(), pieces: pieces(text).ok_or_else(unknown)? })
    }

    /// One for reading. Some fields can only be written.
    pub(super) fn for_reading(text: &str) -> Result<Self> {
        let pattern = Self::new(text)?;
        if has_field(&pattern.pieces, "EQq") {
            let cause = format!("the pattern '{text}' has E, Q or q, which cannot be read");
            return Err(Error::InvalidPlan(format!("{cause}; cut that part from the text")));
        }
        Ok(pattern)
    }

    /// Writes what the clock of `zone` shows at `instant`.
    pub(super) fn write(&self, out: &mut TextWriter, instant: i64, zone: Zone) -> Result<()> {
        let (clock, has_era) = (zone.clock(instant)?, has_field(&self.pieces, "G"));
        self.pieces.iter().for_each(|piece| {
            piece.write(out, &clock, (micros(clock) - instant) / SECOND, has_era)
        });
        Ok(())
    }

    /// The time on the clock that all of `text` spells, and its zone if it names one.
    pub(super) fn parse(&self, text: &str) -> Result<(NaiveDateTime, Option<Zone>)> {
        let mut reader = Reader { rest: text, ..Reader::default() };
        let time = reader
            .all(&self.pieces)
            .filter(|()| reader.rest.is_empty())
            .and_then(|()| reader.time());
        let remedy = "use try_to_timestamp to get NULL for such values";
        let misfit = || {
            Error::InvalidValue(format!(
                "'{text}' is no time of the pattern '{}'; {remedy}",
                self.text
            ))
        };
        Ok((time.ok_or_else(misfit)?, reader.zone))
    }
}

fn has_field(pieces: &[Piece], letters: &str) -> bool {
    pieces.iter().any(|piece| match piece {
        Piece::Text(_) => false,
        Piece::Field(letter, _) => letters.contains(*letter),
        Piece::Optional(inner) => has_field(inner, letters),
    })
}

fn pieces(mut pattern: &str) -> Option<Vec<Piece>> {
    const MAX_NESTING: usize = 8;
    let mut sections = vec![Vec::new()];
    while let Some(first) = pattern.chars().next() {
        let count = pattern.len() - pattern.trim_start_matches(first).len();
        let mut rest =
            &pattern[if first.is_ascii_alphabetic() { count } else { first.len_utf8() }..];
        let piece = match (first, count) {
            ('y', ..=6)
            | ('M' | 'L' | 'E' | 'G', ..=4)
            | ('d' | 'H' | 'h' | 'K' | 'k' | 'm' | 's', ..=2)
            | ('D' | 'X' | 'x' | 'Z', ..=3) => Piece::Field(first, count),
            ('Q' | 'q', ..=2) | ('Q', 3) | ('S', ..=9) | ('a', 1) => Piece::Field(first, count),
            ('\'', _) => {
                let mut parts = Vec::new();
                while let Some((part, after)) =
                    rest.split_once('\'').map(|it| (it.0, it.1.strip_prefix('\'').ok_or(it.1)))
                {
                    parts.push(part);
                    rest = after.unwrap_or_else(|after| after);
                    if after.is_err() {
                        break;
                    }
                }
                Piece::Text(if parts.first()?.is_empty() && parts.len() == 1 {
                    "'".into()
                } else {
                    parts.join("'")
                })
            }
            ('[', _) if sections.len() < MAX_NESTING => {
                sections.push(Vec::new());
                pattern = rest;
                continue;
            }
            (']', _) => Piece::Optional(sections.pop()?),
            _ if first.is_ascii_alphabetic() || "[{}#".contains(first) => return None,
            _ => Piece::Text(first.into()),
        };
        sections.last_mut()?.push(piece);
        pattern = rest;
    }
    sections.pop().filter(|_| sections.is_empty())
}

impl Piece {
    /// `offset` is in seconds ahead of UTC.
    fn write(&self, out: &mut TextWriter, time: &NaiveDateTime, offset: i64, has_era: bool) {
        // Beside an era, the year before 1 is 1 again.
        let year = if has_era { time.year_ce().1.cast_signed() } else { time.year() };
        let (letter, count) = match self {
            Self::Text(text) => return out.push(text),
            Self::Optional(pieces) => {
                return pieces.iter().for_each(|piece| piece.write(out, time, offset, has_era));
            }
            Self::Field(letter, count) => (*letter, *count),
        };
        let name = |name: &'static str| if count == 4 { name } else { &name[..3] };
        let number = match letter {
            'G' => return out.push(ERAS[usize::from(count == 4)][usize::from(time.year() > 0)]),

            'y' if count == 2 => year.unsigned_abs() % 100,
            'y' => {
                let is_long = count >= 4 && year >= 10_i32.pow(count as u32);
                out.push(if year < 0 {
                    "-"
                } else if is_long {
                    "+"
                } else {
                    ""
                });
                year.unsigned_abs()
            }
            'M' | 'L' if count > 2 => return out.push(name(MONTHS[time.month0() as usize])),
            'E' => return out.push(name(WEEKDAYS[time.weekday().num_days_from_monday() as usize])),
            'a' => return out.push(if time.hour() < 12 { "AM" } else { "PM" }),
            'Q' if count == 3 => return write!(out, "Q{}", time.quarter()),
            'X' if offset / 60 == 0 => return out.push("Z"),
            'X' | 'x' | 'Z' => {
                let minutes = offset.abs() / 60;
                write!(out, "{}{:02}", if offset <= -60 { '-' } else { '+' }, minutes / 60);
                if letter == 'Z' || count > 1 || minutes % 60 != 0 {
                    write!(
                        out,
                        "{}{:02}",
                        if letter != 'Z' && count == 3 { ":" } else { "" },
                        minutes % 60
                    );
                }
                return;
            }
            'M' | 'L' => time.month(),
            'Q' | 'q' => time.quarter(),
            'd' => time.day(),
            'D' => time.ordinal(),
            'H' => time.hour(),
            'k' => (time.hour() + 23) % 24 + 1,
            'K' => time.hour() % 12,
            'h' => time.hour12().1,
            'm' => time.minute(),
            's' => time.second(),
            _ => time.nanosecond() / 10_u32.pow(9 - count as u32),
        };
        write!(out, "{number:0count$}");
    }

    /// How many digits it has, if it is a number of one length.
    fn digits(&self) -> Option<usize> {
        match *self {
            Self::Field('M' | 'L' | 'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' | 'y', 2) => Some(2),
            Self::Field('D', 3) => Some(3),
            Self::Field('y', count @ 4..) | Self::Field('S', count) => Some(count),
            _ => None,
        }
    }
}

/// The fields that have been read. A missing one is that of the start of 1970.
#[derive(Clone, Copy, Default)]
struct Reader<'a> {
    rest: &'a str,
    year: Option<i32>,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    hour: Option<u32>,
    hour_of_half: Option<u32>,
    is_afternoon: Option<bool>,
    is_before_christ: bool,
    minute: u32,
    second: u32,
    microsecond: u32,
    zone: Option<Zone>,
}

impl Reader<'_> {
    fn all(&mut self, pieces: &[Piece]) -> Option<()> {
        for (at, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Text(text) => self.one_of([text.as_str()]).map(drop)?,
                Piece::Optional(inner) => {
                    let mut trial = *self;
                    *self = trial.all(inner).map_or(*self, |()| trial);
                }
                Piece::Field(letter, count) => {
                    // A number of any length leaves their digits to those of one length after it.
                    let later = pieces[at + 1..].iter().map_while(Piece::digits).sum();
                    self.field(*letter, *count, piece.digits(), later)?;
                }
            }
        }
        Some(())
    }

    fn one_of<'w>(&mut self, words: impl IntoIterator<Item = &'w str>) -> Option<usize> {
        let is_next = |word: &str| {
            self.rest.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        let (at, word) = words.into_iter().enumerate().find(|(_, word)| is_next(word))?;
        self.rest = &self.rest[word.len()..];
        Some(at)
    }

    fn field(
        &mut self,
        letter: char,
        count: usize,
        digits: Option<usize>,
        later: usize,
    ) -> Option<()> {
        match letter {
            'M' | 'L' if count > 2 => {
                return self
                    .one_of(MONTHS.map(|it| if count == 4 { it } else { &it[..3] }))
                    .map(|at| self.month = Some(at as u32 + 1));
            }
            'G' => {
                return self
                    .one_of(ERAS[usize::from(count == 4)])
                    .map(|at| self.is_before_christ = at == 0);
            }
            'a' => return self.one_of(["AM", "PM"]).map(|at| self.is_afternoon = Some(at == 1)),
            'X' if self.one_of(["Z"]).is_some() => {
                return self.zone.replace(Zone::default()).is_none().then_some(());
            }
            'X' | 'x' | 'Z' => {
                let has_minutes = self.rest.as_bytes().get(3).is_some_and(u8::is_ascii_digit);
                let len = if letter != 'Z' && count == 3 {
                    6
                } else if letter == 'Z' || count == 2 || has_minutes {
                    5
                } else {
                    3
                };
                let (offset, rest) = self.rest.split_at_checked(len).filter(|it| {
                    it.0.starts_with(['+', '-']) && it.0.contains(':') == (len == 6)
                })?;
                (self.zone, self.rest) = (Some(parsing::zone(offset)?), rest);
                return Some(());
            }
            _ => {}
        }
        let run = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let len = if letter == 'S' {
            run.min(count)
        } else {
            digits.unwrap_or(run.saturating_sub(later))
        };
        let (text, rest) = self
            .rest
            .split_at_checked(len)
            .filter(|_| (count.min(if letter == 'S' { 1 } else { count })..=run).contains(&len))?;
        let number: u32 = text.parse().ok()?;
        self.rest = rest;
        match (letter, number) {
            ('y', _) => {
                self.year = Some(i32::try_from(number).ok()? + if count == 2 { 2000 } else { 0 })
            }
            ('M' | 'L', _) => self.month = Some(number),
            ('d', _) => self.day = Some(number),
            ('D', _) => self.day_of_year = Some(number),
            ('H', 0..24) | ('k', 1..=24) => self.hour = Some(number % 24),
            ('K', 0..12) | ('h', 1..=12) => self.hour_of_half = Some(number % 12),
            ('m', _) => self.minute = number,
            ('s', _) => self.second = number,
            ('S', _) => self.microsecond = format!("{text:0<6.6}").parse().ok()?,
            _ => return None,
        }
        Some(())
    }

    fn time(&self) -> Option<NaiveDateTime> {
        let year = self.year.map_or(1970, |it| if self.is_before_christ { 1 - it } else { it });
        let date = match self.day_of_year {
            Some(day) => NaiveDate::from_yo_opt(year, day).filter(|it| {
                self.month.is_none_or(|own| own == it.month())
                    && self.day.is_none_or(|own| own == it.day())
            }),
            None => NaiveDate::from_ymd_opt(year, self.month.unwrap_or(1), self.day.unwrap_or(1)),
        };
        let hour = self.hour.unwrap_or(
            self.hour_of_half.unwrap_or(0) + 12 * u32::from(self.is_afternoon == Some(true)),
        );
        let date = date.filter(|_| {
            self.is_afternoon.is_none_or(|is_afternoon| is_afternoon == (hour >= 12))
        })?;
        date.and_hms_micro_opt(hour, self.minute, self.second, self.microsecond)
    }
}
