//! How Java prints numbers and times.

use std::fmt::LowerExp;

use chrono::{Datelike, NaiveDate, Timelike};
use photic_kernels::Result;

use crate::compute::zone::{CYCLE_DAYS, DAY, Zone, date_of, spare_cycles};
use crate::function::TextWriter;

/// The fewest digits that tell the float from all others, as Java has printed since version 19.
pub(super) fn write_float<T: LowerExp + std::fmt::Debug + Into<f64> + Copy>(
    out: &mut TextWriter,
    float: T,
) {
    let wide: f64 = float.into();
    if !wide.is_finite() {
        return out.push(if wide.is_nan() {
            "NaN"
        } else if wide < 0.0 {
            "-Infinity"
        } else {
            "Infinity"
        });
    }
    let scientific = format!("{float:e}");
    let (digits, exponent) = scientific.split_once('e').expect("the form has an exponent");
    match exponent.parse() {
        Ok(-3..7) => write!(out, "{float:?}"),
        _ => write!(out, "{digits}{}E{exponent}", if digits.contains('.') { "" } else { ".0" }),
    }
}

/// Plain digits, unless over six zeros would lead them.
pub(super) fn write_big_decimal(out: &mut TextWriter, unscaled: i128, places: usize) {
    let after_first = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as usize;
    match places.checked_sub(after_first) {
        Some(exponent @ 7..) => {
            write_decimal(out, unscaled, after_first);
            write!(out, "E-{exponent}");
        }
        _ => write_decimal(out, unscaled, places),
    }
}

/// Plain digits, with a point before the last `places`.
pub(super) fn write_decimal(out: &mut TextWriter, unscaled: i128, places: usize) {
    let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    write!(
        out,
        "{}{whole}{}{fraction}",
        if unscaled < 0 { "-" } else { "" },
        if places > 0 { "." } else { "" }
    );
}

pub(super) fn write_date(out: &mut TextWriter, days: i64) -> Result<()> {
    let cycles = spare_cycles(days);
    date_of(days - cycles * CYCLE_DAYS).map(|day| write_day(out, day, cycles))
}

pub(super) fn write_timestamp(out: &mut TextWriter, instant: i64, zone: Zone) -> Result<()> {
    let cycles = spare_cycles(instant / DAY);
    let time = zone.clock(instant - cycles * CYCLE_DAYS * DAY)?;
    write_day(out, time.date(), cycles);
    write!(out, " {:02}:{:02}:{:02}", time.hour(), time.minute(), time.second());
    out.push(format!(".{:09}", time.nanosecond()).trim_end_matches('0').trim_end_matches('.'));
    Ok(())
}

fn write_day(out: &mut TextWriter, day: NaiveDate, cycles: i64) {
    write_year(out, i64::from(day.year()) + 400 * cycles);
    write!(out, "-{:02}-{:02}", day.month(), day.day());
}

fn write_year(out: &mut TextWriter, year: i64) {
    let sign = if year < 0 {
        "-"
    } else if year > 9999 {
        "+"
    } else {
        ""
    };
    write!(out, "{sign}{:04}", year.unsigned_abs());
}
