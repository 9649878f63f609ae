//! Aggregates that are computed from all of a group's rows at once, by their definitions.

use arrow::datatypes::DataType;

use crate::{Row, Value};

pub(crate) const NAMES: &[&str] = &[
    "median",
    "percentile",
    "percentile_cont",
    "percentile_disc",
    "percentile_approx",
    "mode",
    "min_by",
    "max_by",
    "covar_samp",
    "covar_pop",
    "corr",
    "regr_slope",
    "regr_intercept",
];

pub(crate) fn result(name: &str, mut rows: Vec<Row>, data_type: &DataType) -> Value {
    if name.ends_with("_by") {
        rows.retain(|row| !row[1].is_null());
        rows.sort_by(|a, b| a[1].cmp(&b[1]));
        return if name == "min_by" { rows.first() } else { rows.last() }
            .map_or(Value::Null, |row| row[0].clone());
    }
    rows.retain(|row| !row.iter().any(Value::is_null));
    match name {
        _ if rows.is_empty() => Value::Null,
        "median" | "percentile" | "percentile_cont" => percentile(rows, data_type),
        "percentile_disc" => Value::Float(discrete_percentile(rows).float()),
        "percentile_approx" => discrete_percentile(rows),
        "mode" => least_mode(rows),
        _ => of_pairs(name, &rows).map_or(Value::Null, Value::Float),
    }
}

fn percentile(mut rows: Vec<Row>, data_type: &DataType) -> Value {
    rows.sort();
    let place = rows[0].get(1).map_or(0.5, Value::float) * (rows.len() - 1) as f64;
    let (low, high, weight) =
        (&rows[place.floor() as usize][0], &rows[place.ceil() as usize][0], place.fract());
    if data_type.is_decimal() {
        let (gap, parts) = (high.int().abs_diff(low.int()), (weight * 1e9).round() as u128);
        return Value::Int(low.int().wrapping_add_unsigned(
            gap / 1_000_000_000 * parts + gap % 1_000_000_000 * parts / 1_000_000_000,
        ));
    }
    let between = if low == high {
        low.float()
    } else {
        low.float() * (1.0 - weight) + high.float() * weight
    };
    Value::Float(if *data_type == DataType::Float32 { (between as f32).into() } else { between })
}

fn discrete_percentile(mut rows: Vec<Row>) -> Value {
    rows.sort();
    let wanted = rows[0][1].float() * rows.len() as f64;
    let first = (0..rows.len()).find(|&at| (at + 1) as f64 >= wanted);
    rows[first.expect("no fraction is above one")][0].clone()
}

fn least_mode(mut rows: Vec<Row>) -> Value {
    rows.sort();
    let runs = rows.chunk_by(|a, b| a[0] == b[0]);
    runs.rev().max_by_key(|run| run.len()).map_or(Value::Null, |run| run[0][0].clone())
}

fn of_pairs(name: &str, rows: &[Row]) -> Option<f64> {
    let count = rows.len() as f64;
    let mean = |at: usize| rows.iter().map(|row| row[at].float()).sum::<f64>() / count;
    let means = [mean(0), mean(1)];
    let product = |a: usize, b: usize| -> f64 {
        rows.iter().map(|row| (row[a].float() - means[a]) * (row[b].float() - means[b])).sum()
    };
    let (yy, xy, xx) = (product(0, 0), product(0, 1), product(1, 1));
    match name {
        "covar_samp" => (count > 1.0).then(|| xy / (count - 1.0)),
        "covar_pop" => Some(xy / count),
        "corr" => (xx != 0.0 && yy != 0.0).then(|| xy / (xx * yy).sqrt()),
        "regr_slope" => (xx != 0.0).then(|| xy / xx),
        _ => (xx != 0.0).then(|| means[0] - xy / xx * means[1]),
    }
}
