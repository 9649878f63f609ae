//! Whether two results are the same, as far as SQL says that they must be.
//!
//! Floats may differ by rounding, since sums depend on their order. So may the order within a list.

use crate::{Row, Value};

/// The relative error allowed in a float: about that of a million additions.
const TOLERANCE: f64 = 1e-9;

/// Describes how two results differ, if they do, whatever the order of their rows.
pub fn difference(expected: &[Row], actual: &[Row]) -> Option<String> {
    let sorted = |rows: &[Row]| {
        let mut rows = normalized(rows);
        // Rounding must not decide the order where the other columns can.
        let is_exact = |value: &Value| !matches!(value, Value::Float(_));
        let columns = rows.first().map_or(0, Vec::len);
        let exact: Vec<_> =
            (0..columns).filter(|&column| rows.iter().all(|row| is_exact(&row[column]))).collect();
        rows.sort_by(|a, b| {
            exact.iter().map(|&c| &a[c]).cmp(exact.iter().map(|&c| &b[c])).then_with(|| a.cmp(b))
        });
        rows
    };
    first_difference(&sorted(expected), &sorted(actual))
}

/// Describes how two results differ, if they do, row by row.
pub fn difference_in_order(expected: &[Row], actual: &[Row]) -> Option<String> {
    first_difference(&normalized(expected), &normalized(actual))
}

fn normalized(rows: &[Row]) -> Vec<Row> {
    let normal = |value: &Value| match value {
        Value::List(values) => {
            let mut values = values.to_vec();
            values.sort();
            Value::List(values.into())
        }
        other => other.clone(),
    };
    rows.iter().map(|row| row.iter().map(normal).collect()).collect()
}

fn first_difference(expected: &[Row], actual: &[Row]) -> Option<String> {
    let is_same = |&row: &usize| match (expected.get(row), actual.get(row)) {
        (Some(a), Some(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_close(a, b)),
        _ => false,
    };
    let row = (0..expected.len().max(actual.len())).find(|row| !is_same(row))?;
    Some(format!(
        "expected {} rows and found {}; row {row} should be\n{:?} but is\n{:?}",
        expected.len(),
        actual.len(),
        expected.get(row),
        actual.get(row)
    ))
}

fn is_close(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) if a.is_finite() && b.is_finite() => {
            (a - b).abs() <= TOLERANCE * a.abs().max(b.abs()).max(1.0)
        }
        _ => a == b,
    }
}
