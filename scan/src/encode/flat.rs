//! Gathers a flat column's values, less its NULLs, in a form that is quick to hash and compare.

use std::convert::identity;
use std::hash::{Hash, Hasher};

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, MAX_INLINE_VIEW_LEN};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use parquet::basic::Type as Physical;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;
use photic_parquet::string_after_prefix;

use super::chunk::Chunk;
use super::compression::Compression;
use super::floats;
use super::pages::ChunkRows;
use super::value::Value;

/// The longest bound of a string, as in the Arrow writer.
const MAX_BOUND_BYTES: usize = 64;

/// Encodes `arrays` as one chunk, unless they are for the Arrow writer.
pub(super) fn encode_flat(
    column: &ColumnDescPtr,
    compression: Compression,
    arrays: &[&ArrayRef],
) -> Option<Result<Chunk>> {
    let rows = ChunkRows::new(column, compression, arrays);
    Some(match (arrays.first()?.data_type(), column.physical_type()) {
        (DataType::Int8, _) => rows.encode(&numbers::<Int8Type, _>(arrays, i32::from)),
        (DataType::Int16, _) => rows.encode(&numbers::<Int16Type, _>(arrays, i32::from)),
        (DataType::Int32, _) => rows.encode(&numbers::<Int32Type, _>(arrays, i32::from)),
        (DataType::Date32, _) => rows.encode(&numbers::<Date32Type, _>(arrays, i32::from)),
        (DataType::Int64, _) => rows.encode(&numbers::<Int64Type, _>(arrays, i64::from)),
        (DataType::Timestamp(TimeUnit::Microsecond, _), _) => {
            rows.encode(&numbers::<TimestampMicrosecondType, _>(arrays, i64::from))
        }
        // Decimals have been held to their precision, so these casts cut nothing.
        (DataType::Decimal128(..), Physical::INT32) => {
            rows.encode(&numbers::<Decimal128Type, _>(arrays, |unscaled| unscaled as i32))
        }
        (DataType::Decimal128(..), Physical::INT64) => {
            rows.encode(&numbers::<Decimal128Type, _>(arrays, |unscaled| unscaled as i64))
        }
        (DataType::Float32, _) => {
            rows.encode(&Float::without_nan(numbers::<Float32Type, _>(arrays, Float::new))?)
        }
        (DataType::Float64, _) => {
            rows.encode(&Double::without_nan(numbers::<Float64Type, _>(arrays, Double::new))?)
        }
        (DataType::Utf8View, _) => {
            let bytes = |array: &&ArrayRef| array.as_string_view().clone().to_binary_view();
            encode_bytes(rows, &arrays.iter().map(bytes).collect::<Vec<_>>())
        }
        (DataType::BinaryView, _) => {
            let bytes = |array: &&ArrayRef| array.as_binary_view().clone();
            encode_bytes(rows, &arrays.iter().map(bytes).collect::<Vec<_>>())
        }
        _ => return None,
    })
}

fn numbers<T: ArrowPrimitiveType, V>(
    arrays: &[&ArrayRef],
    convert: impl Fn(T::Native) -> V,
) -> Vec<V> {
    let mut values = Vec::with_capacity(arrays.iter().map(|array| array.len()).sum());
    for array in arrays.iter().map(|array| array.as_primitive::<T>()) {
        extend_with_valid(&mut values, array, array.values(), |_, slot| convert(slot));
    }
    values
}

fn encode_bytes(rows: ChunkRows, arrays: &[BinaryViewArray]) -> Result<Chunk> {
    fn gather<'a, V>(
        arrays: &'a [BinaryViewArray],
        convert: impl Fn(&'a BinaryViewArray, usize, u128) -> V,
    ) -> Vec<V> {
        let mut values = Vec::with_capacity(arrays.iter().map(Array::len).sum());
        for array in arrays {
            let convert = |row, view| convert(array, row, view);
            extend_with_valid(&mut values, array, array.views(), convert);
        }
        values
    }
    let longest = arrays.iter().flat_map(BinaryViewArray::lengths).fold(0, u32::max);
    if longest <= MAX_INLINE_VIEW_LEN {
        rows.encode(&gather(arrays, |_, _, view| Short::inline(view)))
    } else if longest <= Short::MAX_LEN {
        rows.encode(&gather(arrays, |array, row, view| Short::new(view, array.value(row))))
    } else {
        rows.encode(&gather(arrays, |array, row, view| Long::new(view, array.value(row))))
    }
}

fn extend_with_valid<S: Copy, V>(
    values: &mut Vec<V>,
    array: &dyn Array,
    slots: &[S],
    convert: impl Fn(usize, S) -> V,
) {
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => values.extend(slots.iter().enumerate().map(|(row, &slot)| convert(row, slot))),
        Some(nulls) => values.extend(nulls.valid_indices().map(|row| convert(row, slots[row]))),
    }
}

macro_rules! fixed_width {
    ($value:ty as $stored:ty, $convert:expr, bounds: $bounds:expr, nans: $nans:expr) => {
        impl Value for $value {
            fn plain_len(self) -> usize {
                size_of::<$stored>()
            }

            fn write_plain(values: &[Self], out: &mut Vec<u8>) {
                out.extend(values.iter().flat_map(|&value| $convert(value).to_le_bytes()));
            }

            fn statistics(extremes: Option<(Self, Self)>, nulls: u64) -> Statistics {
                let bounds = extremes.map(|(min, max)| $bounds(($convert(min), $convert(max))));
                let (min, max) = bounds.unzip();
                ValueStatistics::new(min, max, None, Some(nulls), false)
                    .with_nan_count($nans)
                    .into()
            }
        }
    };
}

fixed_width!(i32 as i32, i32::from, bounds: identity, nans: None);
fixed_width!(i64 as i64, i64::from, bounds: identity, nans: None);

macro_rules! float {
    ($name:ident($bits:ty) as $float:ty) => {
        /// A float as an integer in IEEE 754's total order.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        struct $name($bits);

        impl $name {
            /// Reverses the order of the negative numbers, and is its own inverse.
            fn flip(bits: $bits) -> $bits {
                bits ^ (bits >> (<$bits>::BITS - 1) & <$bits>::MAX)
            }

            fn new(value: $float) -> Self {
                Self(Self::flip(value.to_bits().cast_signed()))
            }

            fn get(self) -> $float {
                <$float>::from_bits(Self::flip(self.0).cast_unsigned())
            }

            /// NaN has rules of its own in statistics, which are left to the Arrow writer.
            fn without_nan(values: Vec<Self>) -> Option<Vec<Self>> {
                (!values.iter().any(|value| value.get().is_nan())).then_some(values)
            }
        }

        fixed_width!($name as $float, $name::get, bounds: floats::bounds, nans: Some(0));
    };
}

float!(Float(i32) as f32);
float!(Double(i64) as f64);

/// A few bytes as one integer: the bytes from the top down, and the length in the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Short(u128);

impl Short {
    const MAX_LEN: u32 = 15;

    fn inline(view: u128) -> Self {
        Self((view >> 32).swap_bytes() | u128::from(view as u32))
    }

    fn new(view: u128, bytes: &[u8]) -> Self {
        let len = bytes.len();
        match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(&head), Some(&tail)) if len > MAX_INLINE_VIEW_LEN as usize => {
                let rest = u64::from_be_bytes(tail) << (8 * (size_of::<u128>() - len));
                Self(u128::from(u64::from_be_bytes(head)) << 64 | u128::from(rest | len as u64))
            }
            _ => Self::inline(view),
        }
    }

    fn len(self) -> usize {
        (self.0 as u8).into()
    }
}

impl Value for Short {
    fn plain_len(self) -> usize {
        size_of::<u32>() + self.len()
    }

    fn write_plain(values: &[Self], out: &mut Vec<u8>) {
        for value in values {
            // The whole integer is quicker to copy than a part.
            let end = out.len() + value.plain_len();
            out.extend_from_slice(&(value.len() as u32).to_le_bytes());
            out.extend_from_slice(&value.0.to_be_bytes());
            out.truncate(end);
        }
    }

    fn statistics(extremes: Option<(Self, Self)>, nulls: u64) -> Statistics {
        let bytes = |value: Self| ByteArray::from(&value.0.to_be_bytes()[..value.len()]);
        let (min, max) = extremes.unzip();
        ValueStatistics::new(min.map(bytes), max.map(bytes), None, Some(nulls), false).into()
    }
}

/// Any bytes, with the first four as an integer that settles most comparisons.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Long<'a> {
    prefix: u32,
    bytes: &'a [u8],
}

impl<'a> Long<'a> {
    fn new(view: u128, bytes: &'a [u8]) -> Self {
        Self { prefix: ((view >> 32) as u32).swap_bytes(), bytes }
    }
}

impl Hash for Long<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.bytes);
    }
}

impl Value for Long<'_> {
    fn plain_len(self) -> usize {
        size_of::<u32>() + self.bytes.len()
    }

    fn write_plain(values: &[Self], out: &mut Vec<u8>) {
        for value in values {
            out.extend_from_slice(&(value.bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(value.bytes);
        }
    }

    fn statistics(extremes: Option<(Self, Self)>, nulls: u64) -> Statistics {
        let Some((Self { bytes: min, .. }, Self { bytes: max, .. })) = extremes else {
            return Short::statistics(None, nulls);
        };
        let (lower, upper) = (cut(min), raised(max));
        let exact = (lower == min, upper == max);
        let (lower, upper) = (ByteArray::from(lower), ByteArray::from(upper));
        ValueStatistics::new(Some(lower), Some(upper), None, Some(nulls), false)
            .with_min_is_exact(exact.0)
            .with_max_is_exact(exact.1)
            .into()
    }
}

/// A short prefix, which is text if `bytes` is.
fn cut(bytes: &[u8]) -> &[u8] {
    let end = str::from_utf8(bytes)
        .map_or(MAX_BOUND_BYTES.min(bytes.len()), |text| text.floor_char_boundary(MAX_BOUND_BYTES));
    &bytes[..end]
}

/// An upper bound of `bytes`, which is short if there is such a one, and text if `bytes` is.
fn raised(bytes: &[u8]) -> Vec<u8> {
    let prefix = cut(bytes);
    let above = match str::from_utf8(prefix) {
        _ if prefix == bytes => None,
        Ok(text) => string_after_prefix(text).map(String::into_bytes),
        Err(_) => (prefix.iter().rposition(|&byte| byte < u8::MAX))
            .map(|last| [&prefix[..last], &[prefix[last] + 1]].concat()),
    };
    above.unwrap_or_else(|| bytes.to_vec())
}
