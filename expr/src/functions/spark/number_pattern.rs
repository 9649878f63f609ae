//! The patterns of `to_char` and `to_number`, such as `$9,999.00MI`.

use photic_kernels::{Error, Result};

use super::decimals::parse_scaled;
use crate::types::power_of_ten;

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// `S`
    PlusOrMinus,
    /// `MI`
    Minus,
    /// `PR`, for `<1>`.
    Brackets,
}

pub(super) struct NumberPattern {
    text: String,
    sign: Option<Sign>,
    is_sign_first: bool,
    has_dollar: bool,
    /// Its `0`s, `9`s and commas before the point.
    whole: String,
    has_point: bool,
    pub(super) places: usize,
}

impl NumberPattern {
    pub(super) fn new(text: &str) -> Result<Self> {
        let wrong = || {
            Error::InvalidPlan(format!(
                "'{text}' is no pattern of a number; write one such as $9,999.00MI"
            ))
        };
        Self::read(text).ok_or_else(wrong)
    }

    fn read(text: &str) -> Option<Self> {
        let upper = text.to_ascii_uppercase().replace('G', ",").replace('D', ".");
        let signs = [("S", Sign::PlusOrMinus), ("MI", Sign::Minus), ("PR", Sign::Brackets)];
        let first = signs[..2]
            .iter()
            .find_map(|&(mark, sign)| Some((upper.strip_prefix(mark)?, Some(sign))));
        let last =
            || signs.iter().find_map(|&(mark, sign)| Some((upper.strip_suffix(mark)?, Some(sign))));
        let (rest, sign) = first.or_else(last).unwrap_or((&upper, None));
        let digits = rest.strip_prefix('$').unwrap_or(rest);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_digits = |run: &str| run.chars().all(|it| it == '0' || it == '9');
        let pattern = Self {
            text: text.into(),
            sign,
            is_sign_first: first.is_some(),
            has_dollar: digits.len() < rest.len(),
            whole: whole.into(),
            has_point: digits.contains('.'),
            places: fraction.len(),
        };
        let has_groups =
            whole.is_empty() || whole.split(',').all(|run| !run.is_empty() && is_digits(run));
        (has_groups && is_digits(fraction) && (1..=38).contains(&pattern.digits()))
            .then_some(pattern)
    }

    /// Those before and after the point.
    pub(super) fn digits(&self) -> usize {
        self.whole.chars().filter(char::is_ascii_digit).count() + self.places
    }

    /// The unscaled number that `text` spells.
    pub(super) fn parse(&self, text: &str) -> Result<i128> {
        let remedy = "use try_to_number to get NULL for such values";
        self.number(text).ok_or_else(|| {
            Error::InvalidValue(format!("'{text}' does not match '{}'; {remedy}", self.text))
        })
    }

    fn number(&self, text: &str) -> Option<i128> {
        let text = text.replace(char::is_whitespace, "");
        let without = |mark: char| {
            if self.is_sign_first { text.strip_prefix(mark) } else { text.strip_suffix(mark) }
        };
        let negative = match self.sign {
            Some(Sign::Brackets) => text.strip_prefix('<').and_then(|it| it.strip_suffix('>')),
            sign => sign.and_then(|_| without('-')),
        };
        let rest = negative
            .or_else(|| without('+').filter(|_| self.sign == Some(Sign::PlusOrMinus)))
            .unwrap_or(&text);
        let rest = if self.has_dollar { rest.strip_prefix('$')? } else { rest };
        let (whole, fraction) =
            rest.split_once('.').filter(|_| self.has_point).unwrap_or((rest, ""));
        let mut groups = whole.rsplit(',');
        for wanted in self.whole.rsplit(',') {
            let given = groups.next().unwrap_or_default().len();
            (given == wanted.len() || given < wanted.len() && !wanted.starts_with('0'))
                .then_some(())?;
        }
        let digits = format!("{}.{fraction}", whole.replace(',', ""));
        let is_sound = groups.next().is_none()
            && fraction.len() <= self.places
            && digits.chars().all(|it| it.is_ascii_digit() || it == '.');
        let size = parse_scaled(&digits, self.places as i32)?.filter(|_| is_sound)?;
        Some(if negative.is_some() { -size } else { size })
    }

    /// A number that has more digits than the pattern is all `#`.
    pub(super) fn format(&self, unscaled: i128, places: usize) -> String {
        let unit = power_of_ten(places as i32).unwrap_or(1).unsigned_abs();
        let (whole, fraction) = (unscaled.unsigned_abs() / unit, unscaled.unsigned_abs() % unit);
        let (whole, fraction) = (whole.to_string(), format!("{fraction:0places$}"));
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let (room, places) = (self.digits() - self.places, self.places);
        let (whole, fraction) = match whole.len() > room || fraction.len() > places {
            true => ("#".repeat(room), "#".repeat(places)),
            false => (format!("{whole:>room$}"), format!("{fraction:0<places$}")),
        };
        let (mut digits, mut body) = (whole.chars(), String::new());
        for run in self.whole.split_inclusive(',') {
            for mark in run.chars() {
                body.push(match mark {
                    ',' if body.ends_with([' ', '#']) => ' ',
                    ',' => ',',
                    _ => digits
                        .next()
                        .map_or(' ', |it| if it == ' ' && run.starts_with('0') { '0' } else { it }),
                });
            }
        }
        if self.has_point {
            if body.ends_with(' ') {
                body.replace_range(body.len() - 1.., "0");
            }
            body += &format!("{}{fraction}", if places == 0 { ' ' } else { '.' });
        }
        let (before, after) = match (self.sign, unscaled < 0) {
            (None, _) => ("", ""),
            (Some(Sign::Brackets), true) => ("<", ">"),
            (Some(Sign::Brackets), false) => ("", "  "),
            (Some(sign), is_negative) => {
                let mark = if is_negative {
                    "-"
                } else if sign == Sign::Minus {
                    " "
                } else {
                    "+"
                };
                if self.is_sign_first { (mark, "") } else { ("", mark) }
            }
        };
        // A sign stays beside the digits, unless a dollar sign comes between.
        let body = if self.has_dollar { format!("${body}") } else { body };
        let start = body.len() - body.trim_start().len();
        let end = start + body.trim().len();
        format!("{}{before}{}{after}{}", &body[..start], &body[start..end], &body[end..])
    }
}
