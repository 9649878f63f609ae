//! The sizes of the parts of a row.

use arrow::datatypes::DataType;

pub(super) const WORD: usize = 8;

/// The most digits of a decimal that is held in its slot.
const LONG_DIGITS: u8 = 18;

/// The size of a value that is held in its slot.
pub(super) fn fixed_width(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Boolean => Some(1),
        DataType::Null | DataType::Decimal128(..=LONG_DIGITS, _) => Some(WORD),
        DataType::Decimal128(..) => None,
        other => other.primitive_width(),
    }
}

pub(super) fn null_bits_bytes(values: usize) -> usize {
    values.div_ceil(64) * WORD
}
