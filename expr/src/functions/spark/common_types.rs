//! The types in which two values meet where Spark does not read text as another type.

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use arrow::datatypes::DataType::{self, *};
use photic_kernels::{Error, is_variant, sql_type};

use super::decimals::{digits_of_type, spark_decimal};
use crate::compute::collections::{column_types, list_of, map_of, struct_of};
use crate::types::{item_of, plain};
use crate::typing::common_type;

/// A rule for the type in which two values meet.
pub(super) type CommonType = fn(&DataType, &DataType) -> Option<DataType>;

/// One of the two, if it holds the other: a decimal meets only an integer that it has room for.
pub(crate) fn tightest(a: &DataType, b: &DataType) -> Option<DataType> {
    let (a, b) = (plain(a), plain(b));
    let holds = |decimal: &DataType, integer: &DataType| {
        integer.is_integer()
            && digits_of_type(decimal).map(|it| it.0) >= digits_of_type(integer).map(|it| it.0)
    };
    match (a, b) {
        _ if a == b || a.is_null() || b.is_null() => common_type(a, b),
        _ if a.is_nested() => in_each_part(a, b, tightest),
        _ if a.is_decimal() => holds(a, b).then(|| a.clone()),
        _ if b.is_decimal() => holds(b, a).then(|| b.clone()),
        (Duration(own), Duration(other)) => Some(Duration(*own.max(other))),
        _ => common_type(a, b).filter(|_| a.is_string() == b.is_string()),
    }
}

/// The same, or else a wider number.
pub(crate) fn without_text(a: &DataType, b: &DataType) -> Option<DataType> {
    tightest(a, b).or_else(|| match a.is_numeric() && b.is_numeric() {
        true => wider_decimal(a, b).or_else(|| common_type(a, b)),
        false => in_each_part(a, b, without_text),
    })
}

/// The decimal for two exact numbers. It gives up places before whole digits.
pub(crate) fn wider_decimal(a: &DataType, b: &DataType) -> Option<DataType> {
    let ((whole, places), (its_whole, its_places)) = (digits_of_type(a)?, digits_of_type(b)?);
    let whole = whole.max(its_whole);
    let room = i32::from(DECIMAL128_MAX_PRECISION) - whole;
    Some(spark_decimal(whole, places.max(its_places).min(room)))
}

/// For two arrays, maps or structs, given the rule for their parts. Structs whose fields differ in
/// name meet only if they have the same types.
pub(crate) fn in_each_part(
    a: &DataType,
    b: &DataType,
    common: impl Fn(&DataType, &DataType) -> Option<DataType>,
) -> Option<DataType> {
    let (own, other) = (column_types(a), column_types(b));
    let parts = || {
        own.iter().zip(&other).map(|(a, b)| common(plain(a), plain(b))).collect::<Option<Vec<_>>>()
    };
    match (a, b) {
        _ if is_variant(a) || is_variant(b) => (a == b).then(|| a.clone()),
        (Map(..), Map(..)) => parts().map(|parts| map_of(&parts[0], &parts[1])),
        (Struct(fields), Struct(others)) if own.len() == other.len() => {
            let are_named_alike = fields
                .iter()
                .zip(others)
                .all(|(a, b)| a.name().to_lowercase() == b.name().to_lowercase());
            let are_typed_alike =
                own.iter().zip(&other).all(|(a, b)| a.is_nested() || sql_type(a) == sql_type(b));
            let parts = parts().filter(|_| are_named_alike || are_typed_alike)?;
            Some(struct_of(fields.iter().map(|field| field.name()).zip(&parts)))
        }
        _ => Some(list_of(&common(plain(item_of(a)?), plain(item_of(b)?))?)),
    }
}

pub(crate) fn no_common_type(a: &DataType, b: &DataType) -> Error {
    let cause = format!("{} and {} have no common type", sql_type(a), sql_type(b));
    Error::InvalidPlan(format!("{cause}; cast one to the other"))
}
