//! Numbers and dates as people spell them, such as `1.234,5` and `31/01/2026`.
//!
//! Each has two conventions, and a column keeps to one. Every value is tried in both, so one that
//! fits only one settles its column. Failing that, the file's other columns do, or else the user
//! must: `1,234` and `01/02/2026` are never guessed at.

use arrow::datatypes::DataType;
use chrono::{Datelike, NaiveDate, NaiveTime};

use crate::error::Fault;
use crate::options::{DateOrder, DecimalMark, ReadOptions};
use crate::plain::Plain;
use crate::times::parse_timestamp;
use crate::values::quoted;

const YEAR_FIRST: &[&str] = &["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"];
const NAMED_MONTH: &[&str] =
    &["%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d. %B %Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y"];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"];
/// Nobody puts the month first between dots.
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m-%d-%Y"];
const TIMES: &[&str] = &["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// What may part the thousands in either convention.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spelling {
    DecimalPoint,
    DecimalComma,
    DayFirst,
    MonthFirst,
}

/// The spellings that could be taken for each other.
const RIVALS: [[Spelling; 2]; 2] =
    [[Spelling::DecimalPoint, Spelling::DecimalComma], [Spelling::DayFirst, Spelling::MonthFirst]];

impl Spelling {
    /// `text` as a program would write it: `1234.5`, `2026-01-31 12:00:00`.
    pub(crate) fn plain(self, text: &str, options: &ReadOptions) -> Option<String> {
        match self {
            Self::DecimalPoint => number(text, '.', ','),
            Self::DecimalComma => number(text, ',', '.'),
            Self::DayFirst => date(text, DAY_FIRST, self.is_given(options)),
            Self::MonthFirst => date(text, MONTH_FIRST, self.is_given(options)),
        }
    }

    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::DecimalPoint => "numbers with a decimal point",
            Self::DecimalComma => "numbers with a decimal comma",
            Self::DayFirst => "dates with the day first",
            Self::MonthFirst => "dates with the month first",
        }
    }

    fn flag(self) -> &'static str {
        match self {
            Self::DecimalPoint => "--decimal-point",
            Self::DecimalComma => "--decimal-comma",
            Self::DayFirst => "--day-first",
            Self::MonthFirst => "--month-first",
        }
    }

    pub(super) fn is_given(self, options: &ReadOptions) -> bool {
        match self {
            Self::DecimalPoint => options.decimal_mark == Some(DecimalMark::Point),
            Self::DecimalComma => options.decimal_mark == Some(DecimalMark::Comma),
            Self::DayFirst => options.date_order == Some(DateOrder::DayFirst),
            Self::MonthFirst => options.date_order == Some(DateOrder::MonthFirst),
        }
    }
}

/// What one column's values have shown of each pair of [`RIVALS`].
pub(crate) struct Survey {
    name: String,
    contests: [Contest; 2],
    /// Whether a table has given the column its type, so that it cannot fall back to text.
    pub(super) is_typed: bool,
}

#[derive(Default)]
struct Contest {
    /// The first line that each rival could not read.
    failed_at: [Option<u64>; 2],
    /// Whether each has read a value that is not plain already.
    is_needed: [bool; 2],
    /// The first value that both read, and differently.
    dispute: Option<(u64, String)>,
    /// Without one, `192.168.100.200` and `555 123 456` are more likely codes than numbers.
    has_comma: bool,
}

impl Contest {
    fn is_over(&self) -> bool {
        self.failed_at.iter().all(Option::is_some)
    }
}

impl Survey {
    pub(crate) fn new(name: &str, known: Option<&DataType>, options: &ReadOptions) -> Self {
        let mut contests = <[Contest; 2]>::default();
        let kinds = [DataType::is_numeric, DataType::is_temporal];
        for ((contest, rivals), is_kind) in contests.iter_mut().zip(RIVALS).zip(kinds) {
            let is_other_kind = known.is_some_and(|known| !is_kind(known));
            let is_out = |side: usize| is_other_kind || rivals[1 - side].is_given(options);
            contest.failed_at = [0, 1].map(|side| is_out(side).then_some(0));
        }
        Self { name: name.to_owned(), contests, is_typed: known.is_some() }
    }

    #[inline]
    pub(crate) fn see(&mut self, text: &str, plain: Plain, line: u64, options: &ReadOptions) {
        let [numbers, dates] = &self.contests;
        let tells_nothing = match plain {
            Plain::Number(it) => {
                dates.is_over() && (it.places == 0 || numbers.failed_at[1].is_some())
            }
            Plain::Date | Plain::LocalTime => numbers.is_over(),
            Plain::Other => false,
        };
        if !tells_nothing {
            self.try_rivals(text, line, options);
        }
    }

    /// Whether no spelling reads the column, whatever else it holds.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.contests.iter().all(Contest::is_over)
    }

    pub(super) fn is_disputed(&self) -> bool {
        matches!(&self.contests[0], Contest { failed_at: [None, None], dispute: Some(_), .. })
    }

    /// Takes in what later values have shown.
    pub(crate) fn merge(&mut self, later: Self) {
        for (own, later) in self.contests.iter_mut().zip(later.contests) {
            own.has_comma |= later.has_comma && !own.is_over();
            own.dispute = own.dispute.take().or(later.dispute);
            for side in 0..2 {
                own.is_needed[side] |= later.is_needed[side] && own.failed_at[side].is_none();
                own.failed_at[side] = own.failed_at[side].or(later.failed_at[side]);
            }
        }
    }

    fn try_rivals(&mut self, text: &str, line: u64, options: &ReadOptions) {
        for (contest, rivals) in self.contests.iter_mut().zip(RIVALS) {
            let is_number = rivals[0] == Spelling::DecimalPoint;
            if contest.is_over() || is_number && text.bytes().all(|byte| byte.is_ascii_digit()) {
                continue;
            }
            let readings = [0, 1].map(|side| {
                let plain =
                    contest.failed_at[side].is_none().then(|| rivals[side].plain(text, options))?;
                contest.failed_at[side] = plain.is_none().then_some(line);
                contest.is_needed[side] |= plain.as_ref().is_some_and(|plain| plain != text);
                plain
            });
            if let [Some(one), Some(other)] = readings
                && one != other
            {
                contest.dispute.get_or_insert_with(|| (line, quoted(text)));
            }
            contest.has_comma |= text.contains(',');
        }
    }

    /// The only rival of a pair that reads every value, if that says something of the file.
    fn evidence(&self, pair: usize) -> Option<usize> {
        let Contest { failed_at, has_comma, .. } = &self.contests[pair];
        let side =
            (0..2).find(|&side| failed_at[side].is_none() && failed_at[1 - side].is_some())?;
        let is_telling = RIVALS[pair][side] != Spelling::DecimalComma || *has_comma;
        (is_telling || failed_at[1 - side] == Some(0)).then_some(side)
    }

    /// The column's spelling of one pair, unless its values are plain or are text. `usual` is the
    /// one that the file keeps to, if any.
    fn settle(
        &self,
        pair: usize,
        usual: Option<usize>,
        has_semicolons: bool,
    ) -> Result<Option<Spelling>, Fault> {
        let (contest, rivals) = (&self.contests[pair], RIVALS[pair]);
        let is_number = rivals[0] == Spelling::DecimalPoint;
        let side = match (contest.failed_at, &contest.dispute) {
            ([None, None], Some((line, text))) => match usual {
                // As programs write them: `1.234`, in a file with no sign of decimal commas.
                None if is_number && !contest.is_needed[0] && !has_semicolons => 0,
                Some(0) if is_number => 0,
                Some(side) if !is_number || contest.has_comma => side,
                _ => {
                    let cause = format!("{text} in column `{}` can be read in two ways", self.name);
                    let [one, other] = rivals.map(Spelling::flag);
                    return Err(Fault(format!("line {line}: {cause}; add {one} or {other}")));
                }
            },
            ([None, _], _) => 0,
            ([_, None], _) => 1,
            // So that the error is about the value which is to blame.
            ([one, other], _) if self.is_typed => usize::from(other > one),
            _ => return Ok(None),
        };
        let is_meant =
            !is_number || self.is_typed || contest.has_comma || side == 1 && usual == Some(1);
        Ok((contest.is_needed[side] && is_meant).then_some(rivals[side]))
    }
}

/// The spelling of each column of a file. None for one whose values are to stay as they are.
///
/// Semicolons are what spreadsheets part fields by where the comma is decimal.
pub(crate) fn settle(
    columns: &[&Survey],
    has_semicolons: bool,
) -> Result<Vec<Option<Spelling>>, Fault> {
    let usual = [0, 1].map(|pair| {
        let mut shown = columns.iter().filter_map(|column| column.evidence(pair));
        shown.next().filter(|&first| shown.all(|other| other == first))
    });
    let settle = |column: &&Survey| {
        let [number, date] = [0, 1].map(|pair| column.settle(pair, usual[pair], has_semicolons));
        Ok(number?.or(date?))
    };
    columns.iter().map(settle).collect()
}

fn number(text: &str, point: char, thousands: char) -> Option<String> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, rest) =
        unsigned.split_at(unsigned.find([point, 'e', 'E']).unwrap_or(unsigned.len()));
    let mut plain = text[..text.len() - unsigned.len()].to_owned();
    match whole.chars().find(|&it| it == thousands || SPACERS.contains(&it)) {
        None => plain.push_str(whole),
        Some(_) if whole.starts_with('0') => return None,
        Some(spacer) => {
            for (at, group) in whole.split(spacer).enumerate() {
                (group.len() == 3 || at == 0 && matches!(group.len(), 1 | 2)).then_some(())?;
                plain.push_str(group);
            }
        }
    }
    if rest.contains(thousands) || point == ',' && (whole.is_empty() || rest == ",") {
        return None;
    }
    plain.push_str(&rest.replace(point, "."));
    plain.parse::<f64>().is_ok().then_some(plain)
}

/// A year of two digits is taken only if the user has given the order.
fn date(text: &str, ordered: &[&str], is_given: bool) -> Option<String> {
    let is_plain =
        |text: &str| text.as_bytes().get(4) == Some(&b'-') && parse_timestamp(text, true).is_some();
    if is_plain(text) {
        return Some(text.to_owned());
    }
    let read = |format: &str| {
        let (day, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        let time = match rest {
            _ if day.year() < 1000 => return None,
            "" => return Some(day.to_string()),
            _ => rest.strip_prefix([' ', 'T', ','])?.trim_start(),
        };
        let known = TIMES.iter().find_map(|format| NaiveTime::parse_from_str(time, format).ok());
        let plain = known.map_or_else(|| format!("{day} {time}"), |time| format!("{day} {time}"));
        is_plain(&plain).then_some(plain)
    };
    let short = || ordered.iter().chain(NAMED_MONTH).find_map(|it| read(&it.replace("%Y", "%y")));
    let full = ordered.iter().chain(YEAR_FIRST).chain(NAMED_MONTH).find_map(|format| read(format));
    full.or_else(|| is_given.then(short)?)
}
