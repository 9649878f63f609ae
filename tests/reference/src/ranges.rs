//! The values that exact types can hold.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType;

/// What a type that is held as an integer can hold. None for any other type.
pub(crate) fn range(data_type: &DataType) -> Option<RangeInclusive<i128>> {
    use DataType::*;
    Some(match data_type {
        Int8 => i8::MIN.into()..=i8::MAX.into(),
        Int16 => i16::MIN.into()..=i16::MAX.into(),
        Int32 | Date32 | Time32(_) => i32::MIN.into()..=i32::MAX.into(),
        Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) => {
            i64::MIN.into()..=i64::MAX.into()
        }
        UInt8 => 0..=u8::MAX.into(),
        UInt16 => 0..=u16::MAX.into(),
        UInt32 => 0..=u32::MAX.into(),
        UInt64 => 0..=u64::MAX.into(),
        Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) => {
            let limit = POWERS_OF_TEN[usize::from(*digits)];
            1 - limit..=limit - 1
        }
        _ => return None,
    })
}

pub(crate) const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};
