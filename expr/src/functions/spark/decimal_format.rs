//! The patterns of Java's `DecimalFormat`, such as `#,##0.00` and `0.0%;(0.0%)`.

use std::ops::RangeInclusive;

use photic_kernels::{Error, Result};

use super::rounding::{Rounding, printed_digits};
use crate::function::{Row, TextWriter};

/// The most places that Java gives a number.
pub(super) const MOST_PLACES: usize = 340;

pub(super) struct DecimalFormat {
    /// The digits between two commas, or zero for no commas.
    group: usize,
    least_whole: usize,
    places: RangeInclusive<usize>,
    always_has_point: bool,
    /// The number is multiplied by ten to this power, which is 2 for a percentage.
    shift: i32,
    /// The texts before and after a number that is not negative, and around one that is.
    affixes: [[String; 2]; 2],
}

/// What stands for the positive or for the negative numbers.
#[derive(Default)]
struct Half {
    /// Its `#`, `0`, `,` and `.`, wherever they are.
    digits: String,
    affixes: [String; 2],
    shift: i32,
}

impl DecimalFormat {
    /// With commas, and just so many places.
    pub(super) fn with_places(places: usize) -> Self {
        let affixes = [["", ""], ["-", ""]].map(|it| it.map(String::from));
        Self {
            group: 3,
            least_whole: 1,
            places: places..=places,
            always_has_point: false,
            shift: 0,
            affixes,
        }
    }

    pub(super) fn new(pattern: &str) -> Result<Self> {
        if pattern.is_empty() {
            return Ok(Self::with_places(0));
        }
        halves(pattern).and_then(Self::of).ok_or_else(|| {
            let cause =
                format!("the pattern '{pattern}' is wrong, or has an exponent or a currency");
            Error::Unsupported(format!("{cause}; write one such as #,##0.00"))
        })
    }

    fn of([positive, negative]: [Half; 2]) -> Option<Self> {
        let (whole, fraction) = positive.digits.split_once('.').unwrap_or((&positive.digits, ""));
        let (has_point, zeros) =
            (whole.len() < positive.digits.len(), |text: &str| text.matches('0').count());
        let is_sound =
            whole.trim_start_matches(['#', ',']).trim_start_matches(['0', ',']).is_empty()
                && fraction.trim_start_matches('0').trim_start_matches('#').is_empty()
                && !whole.ends_with(',')
                && fraction.len() <= MOST_PLACES;
        // In a pattern with a point and no `0`, Java takes the `#` nearest the point for one.
        let lacks_zero = has_point && zeros(&positive.digits) == 0;
        let least_places =
            zeros(fraction).max((lacks_zero && whole.is_empty() && !fraction.is_empty()).into());
        let [before, after] = positive.affixes.clone();
        let has_own = negative.affixes != positive.affixes
            && (negative.affixes != ["", ""] || !negative.digits.is_empty());
        is_sound.then(|| Self {
            group: whole.rsplit_once(',').map_or(0, |(_, last)| last.len()),
            least_whole: zeros(whole).max((lacks_zero && !whole.is_empty()).into()),
            places: least_places..=fraction.len(),
            always_has_point: has_point && (whole.is_empty() || fraction.is_empty()),
            shift: positive.shift,
            affixes: [
                positive.affixes.clone(),
                if has_own { negative.affixes } else { [format!("-{before}"), after] },
            ],
        })
    }

    /// Writes the first argument, which is exact if it has `places`.
    pub(super) fn write(&self, out: &mut TextWriter, row: Row<'_>, places: Option<i32>) {
        let wanted = *self.places.end();
        let (is_negative, digits) =
            match places.ok_or_else(|| row.float(0) * 10_f64.powi(self.shift)) {
                Ok(places) => (
                    row.int(0) < 0,
                    Some(fixed(row.int(0), places - self.shift, wanted, Rounding::HalfEven)),
                ),
                Err(x) if x.is_nan() => return out.push("NaN"),
                Err(x) => {
                    let digits =
                        printed_digits(x).map(|(digits, places)| match places <= wanted as i32 {
                            true => fixed(digits, places, wanted, Rounding::HalfEven),
                            false => format!("{:.wanted$}", x.abs()),
                        });
                    (x.is_sign_negative(), digits)
                }
            };
        let [before, after] = &self.affixes[usize::from(is_negative)];
        write!(
            out,
            "{before}{}{after}",
            digits.map_or_else(|| "∞".into(), |it| self.laid_out(&it))
        );
    }

    fn laid_out(&self, digits: &str) -> String {
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = &fraction[..fraction.trim_end_matches('0').len().max(*self.places.start())];
        let least = self.least_whole.max(fraction.is_empty().into());
        let whole = with_commas(&format!("{:0>least$}", whole.trim_start_matches('0')), self.group);
        let point = if fraction.is_empty() && !self.always_has_point { "" } else { "." };
        format!("{whole}{point}{fraction}")
    }
}

fn halves(pattern: &str) -> Option<[Half; 2]> {
    let (mut halves, mut at) = (<[Half; 2]>::default(), 0);
    let (mut rest, mut is_quoted, mut follows_digit) = (pattern.chars().peekable(), false, false);
    while let Some(next) = rest.next() {
        let half = &mut halves[at];
        let is_digit = !is_quoted && "#0,.".contains(next);
        match (next, std::mem::replace(&mut follows_digit, is_digit)) {
            _ if is_digit => half.digits.push(next),
            ('\'', _) if rest.next_if_eq(&'\'').is_none() => is_quoted = !is_quoted,
            (';', _) if !is_quoted => at = (at == 0 && !half.digits.is_empty()).then_some(1)?,
            ('E', true) | ('¤', _) if !is_quoted => return None,
            _ => {
                if !is_quoted && matches!(next, '%' | '‰') {
                    half.shift = (half.shift == 0).then_some(if next == '%' { 2 } else { 3 })?;
                }
                half.affixes[usize::from(!half.digits.is_empty())].push(next);
            }
        }
    }
    (!is_quoted).then_some(halves)
}

/// A number without its sign, rounded to `wanted` places.
pub(super) fn fixed(unscaled: i128, places: i32, wanted: usize, rounding: Rounding) -> String {
    let size = rounding.shortened(unscaled, places - wanted as i32).unsigned_abs();
    let zeros = if size == 0 { 0 } else { (wanted as i32 - places).max(0) as usize };
    let mut digits =
        format!("{:0>width$}", size.to_string() + &"0".repeat(zeros), width = wanted + 1);
    digits.insert_str(digits.len() - wanted, if wanted > 0 { "." } else { "" });
    digits
}

pub(super) fn with_commas(whole: &str, group: usize) -> String {
    let groups = whole.as_bytes().rchunks(if group == 0 { usize::MAX } else { group }).rev();
    groups.map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}
