//! How each SQL type is held in memory.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType;

/// The form that a type's values take in a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One bit a row.
    Bool,
    /// A signed integer of any [`Width`] that holds the values: integers, decimals, dates, times.
    Int,
    /// An `f64`. It holds an `f32` exactly, so kernels round their results and need no twin.
    Float,
    /// A 16-byte view of a string or binary value.
    Bytes,
    /// An Arrow array that we carry and never look into: lists, structs, maps and rare types.
    Opaque,
}

impl Layout {
    /// The layout of a type.
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match data_type {
            Boolean => Self::Bool,
            Float32 | Float64 => Self::Float,
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => Self::Bytes,
            Dictionary(_, values) => Self::of(values),
            _ if int_bounds(data_type).is_some() => Self::Int,
            _ => Self::Opaque,
        }
    }
}

/// The bits that each integer of a vector takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    /// `i32`
    W32,
    /// `i64`
    W64,
    /// `i128`
    W128,
}

impl Width {
    /// The narrowest width that holds `value`.
    #[inline]
    pub fn of(value: i128) -> Self {
        if i32::try_from(value).is_ok() {
            Self::W32
        } else if i64::try_from(value).is_ok() {
            Self::W64
        } else {
            Self::W128
        }
    }
}

/// The values that a type of the integer layout allows, or None for any other type.
pub fn int_bounds(data_type: &DataType) -> Option<RangeInclusive<i128>> {
    use DataType::*;
    let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
    let unsigned = |bits: u32| 0..=(1 << bits) - 1;
    Some(match data_type {
        Int8 => signed(8),
        Int16 => signed(16),
        Int32 | Date32 | Time32(_) => signed(32),
        Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) => signed(64),
        UInt8 => unsigned(8),
        UInt16 => unsigned(16),
        UInt32 => unsigned(32),
        UInt64 => unsigned(64),
        Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) => {
            let largest = 10i128.checked_pow(u32::from(*digits))? - 1;
            -largest..=largest
        }
        Dictionary(_, values) => return int_bounds(values),
        _ => return None,
    })
}
