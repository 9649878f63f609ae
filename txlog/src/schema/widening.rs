//! Changes of type that leave a column's older files as they are.
//!
//! A scan reads each file in its own type and converts it. The schema only records the changes,
//! and a reader must refuse one that it does not know, since old statistics could then mislead it.

use arrow::datatypes::DataType;
use serde_json::Value;

use super::types::primitive;

/// Where a field's metadata records its changes.
pub(crate) const CHANGES: &str = "delta.typeChanges";

/// Fails with the first change to the schema's `field` that is not a widening.
pub(crate) fn check(name: &str, field: &Value) -> Result<(), String> {
    let keeps_values = |change: &&Value| {
        let [from, to] = ["fromType", "toType"].map(|key| change[key].as_str().and_then(primitive));
        from.zip(to).is_some_and(|(from, to)| is_widening(&from, &to))
    };
    changes(field).find(|change| !keeps_values(change)).map_or(Ok(()), |change| {
        let (from, to) = (&change["fromType"], &change["toType"]);
        Err(format!("the change of column `{name}` from the type {from} to {to}"))
    })
}

/// Whether the protocol lets a writer change one of the schema's types to another.
pub(crate) fn may_write(from: &Value, to: &Value) -> bool {
    use DataType::*;
    match [from, to].map(|json| json.as_str().and_then(primitive)) {
        [Some(Int8 | Int16 | Int32), Some(to @ Decimal128(..))] => is_widening(&Int32, &to),
        [Some(Int64), Some(to @ Decimal128(..))] => is_widening(&Decimal128(20, 0), &to),
        [Some(from), Some(to)] => from != Null && is_widening(&from, &to),
        _ => false,
    }
}

pub(crate) fn was_float(field: &Value) -> bool {
    changes(field).any(|change| change["fromType"] == "float")
}

pub(crate) fn changes(field: &Value) -> impl Iterator<Item = &Value> {
    field["metadata"][CHANGES].as_array().into_iter().flatten()
}

pub(crate) fn is_widening(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let whole_digits = |precision: u8, scale: i8| precision as i8 - scale;
    match (from, to) {
        _ if from == to => true,
        (Null, _) | (Int8, Int16) | (Int8 | Int16, Int32) | (Int8 | Int16 | Int32, Int64) => true,
        (Int8 | Int16 | Int32 | Float32, Float64) | (Date32, Timestamp(_, None)) => true,
        // The protocol asks for more digits than a type needs, but the feature's preview did not.
        (Int8, &Decimal128(precision, scale)) => whole_digits(precision, scale) >= 3,
        (Int16, &Decimal128(precision, scale)) => whole_digits(precision, scale) >= 5,
        (Int32, &Decimal128(precision, scale)) => whole_digits(precision, scale) >= 10,
        (Int64, &Decimal128(precision, scale)) => whole_digits(precision, scale) >= 19,
        (&Decimal128(old_precision, old_scale), &Decimal128(precision, scale)) => {
            scale >= old_scale
                && whole_digits(precision, scale) >= whole_digits(old_precision, old_scale)
        }
        _ => false,
    }
}
