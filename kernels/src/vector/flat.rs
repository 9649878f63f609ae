//! Vectors with one slot a row.

use std::hash::Hash;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::Pod;

use super::bitmap::compact;
use super::{Bitmap, Layout, Strings, StringsBuilder, Value, Width};
use crate::context::{Context, FastPath};
use crate::{Result, slice};

/// The slots of a flat vector. A NULL row's slot holds an arbitrary value.
#[derive(Clone, Debug)]
pub enum Values {
    /// Booleans.
    Bool(Bitmap),
    /// Integers that fit 32 bits, whatever their SQL type.
    I32(ScalarBuffer<i32>),
    /// Integers that fit 64 bits.
    I64(ScalarBuffer<i64>),
    /// Integers of any size.
    I128(ScalarBuffer<i128>),
    /// Floats of either width.
    F64(ScalarBuffer<f64>),
    /// Strings or binary values.
    Bytes(Strings),
    /// Anything else. The array's own nulls agree with the vector's.
    Opaque(ArrayRef),
}

/// Evaluates `$body` with `$ints` bound to the buffer of whichever width `$values` has, or else
/// matches the remaining arms.
#[macro_export]
macro_rules! match_ints {
    ($values:expr, $ints:ident => $body:expr, $($rest:tt)+) => {
        match $values {
            $crate::vector::Values::I32($ints) => $body,
            $crate::vector::Values::I64($ints) => $body,
            $crate::vector::Values::I128($ints) => $body,
            $($rest)+
        }
    };
}

/// One of the three widths of integer.
pub trait Int: ArrowNativeType + Pod + Ord + Hash {
    /// Which one.
    const WIDTH: Width;

    /// The same value in 128 bits.
    fn wide(self) -> i128;

    /// The low bits of `value`.
    fn truncate(value: i128) -> Self;

    /// A buffer of this width as a vector's slots.
    fn into_values(ints: ScalarBuffer<Self>) -> Values;

    /// The slots, if they have this width.
    fn from_values(values: &Values) -> Option<&ScalarBuffer<Self>>;
}

macro_rules! int {
    ($int:ty, $width:ident, $variant:ident) => {
        impl Int for $int {
            const WIDTH: Width = Width::$width;

            #[inline(always)]
            fn wide(self) -> i128 {
                self.into()
            }

            #[inline(always)]
            fn truncate(value: i128) -> Self {
                value as Self
            }

            fn into_values(ints: ScalarBuffer<Self>) -> Values {
                Values::$variant(ints)
            }

            fn from_values(values: &Values) -> Option<&ScalarBuffer<Self>> {
                if let Values::$variant(ints) = values { Some(ints) } else { None }
            }
        }
    };
}

int!(i32, W32, I32);
int!(i64, W64, I64);
int!(i128, W128, I128);

impl Values {
    /// The number of slots.
    #[inline]
    pub fn len(&self) -> usize {
        match_ints!(self, ints => ints.len(),
            Self::Bool(bits) => bits.len(),
            Self::F64(floats) => floats.len(),
            Self::Bytes(strings) => strings.views.len(),
            Self::Opaque(array) => array.len(),
        )
    }

    /// Whether there are no slots.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The width, if these are integers.
    pub fn width(&self) -> Option<Width> {
        match self {
            Self::I32(_) => Some(Width::W32),
            Self::I64(_) => Some(Width::W64),
            Self::I128(_) => Some(Width::W128),
            _ => None,
        }
    }

    /// These integers as `T`, truncated if they do not fit. Panics on any other layout.
    pub fn to_ints<T: Int>(&self, cx: &Context) -> ScalarBuffer<T> {
        T::from_values(self).cloned().unwrap_or_else(|| {
            match_ints!(self, ints => cx.map(ints, |int| T::truncate(int.wide())).freeze(),
                _ => unreachable!("type checking lets only integers through"),
            )
        })
    }

    /// The same integers in the narrowest width that holds every slot. Other layouts are unchanged.
    #[must_use]
    pub fn narrowed(&self, cx: &Context) -> Self {
        // A value and its complement need the same bits, so an OR of magnitudes bounds them all.
        let magnitude = match self {
            _ if !cx.allows(FastPath::NarrowValues) => return self.clone(),
            Self::I64(ints) => cx.simd().run(
                #[inline(always)]
                || ints.iter().fold(0, |all, int| all | (int ^ (int >> 63))).into(),
            ),
            Self::I128(ints) => cx.simd().run(
                #[inline(always)]
                || {
                    // In halves, which vector registers can hold.
                    let (low, high) = ints.iter().fold((0, 0), |(low, high), &int| {
                        let sign = (int >> 64) as i64 >> 63;
                        (low | (int as i64 ^ sign), high | ((int >> 64) as i64 ^ sign))
                    });
                    i128::from(high) << 64 | i128::from(low as u64)
                },
            ),
            _ => return self.clone(),
        };
        match Width::of(magnitude) {
            Width::W32 => Self::I32(self.to_ints(cx)),
            Width::W64 => Self::I64(self.to_ints(cx)),
            Width::W128 => self.clone(),
        }
    }
}

/// A vector with one slot a row.
#[derive(Clone, Debug)]
pub struct Flat {
    /// The slots.
    pub values: Values,
    /// Marks the rows that are not NULL. None marks them all.
    pub validity: Option<Bitmap>,
}

impl From<Values> for Flat {
    fn from(values: Values) -> Self {
        Self { values, validity: None }
    }
}

impl Flat {
    /// A vector of one row.
    pub fn from_value(data_type: &DataType, value: &Value) -> Self {
        Self::from(match value {
            Value::Null => return Self::nulls(data_type, 1),
            Value::Bool(bit) => Values::Bool([*bit].into_iter().collect()),
            Value::Int(int) => match Width::of(*int) {
                Width::W32 => Values::I32(vec![*int as i32].into()),
                Width::W64 => Values::I64(vec![*int as i64].into()),
                Width::W128 => Values::I128(vec![*int].into()),
            },
            Value::Float(float) => Values::F64(vec![*float].into()),
            Value::Bytes(bytes) => {
                let mut strings = StringsBuilder::default();
                strings.push(bytes);
                Values::Bytes(strings.finish())
            }
            Value::Opaque(array) => Values::Opaque(array.clone()),
        })
    }

    /// A vector of `len` NULLs.
    pub fn nulls(data_type: &DataType, len: usize) -> Self {
        let clear: Bitmap = std::iter::repeat_n(false, len).collect();
        let values = match Layout::of(data_type) {
            Layout::Bool => Values::Bool(clear.clone()),
            Layout::Int => Values::I32(vec![0; len].into()),
            Layout::Float => Values::F64(vec![0.0; len].into()),
            Layout::Bytes => {
                Values::Bytes(Strings { views: vec![0; len].into(), buffers: [].into() })
            }
            Layout::Opaque => Values::Opaque(new_null_array(data_type, len)),
        };
        Self { values, validity: Some(clear) }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `row` is not NULL.
    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.validity.as_ref().is_none_or(|validity| validity.get(row))
    }

    /// The value in `row`. This is for single values, not for loops.
    pub fn value(&self, row: usize) -> Value {
        if !self.is_valid(row) {
            return Value::Null;
        }
        match_ints!(&self.values, ints => Value::Int(ints[row].wide()),
            Values::Bool(bits) => Value::Bool(bits.get(row)),
            Values::F64(floats) => Value::Float(floats[row]),
            Values::Bytes(strings) => Value::Bytes(strings.get(row).into()),
            Values::Opaque(array) => Value::Opaque(array.slice(row, 1)),
        )
    }

    /// `len` rows from `start`. Only bitmaps are copied.
    #[must_use]
    pub fn slice(&self, cx: &Context, start: usize, len: usize) -> Self {
        let values = match_ints!(&self.values, ints => Int::into_values(ints.slice(start, len)),
            Values::Bool(bits) => Values::Bool(bits.slice(cx, start, len)),
            Values::F64(floats) => Values::F64(floats.slice(start, len)),
            Values::Bytes(s) => Values::Bytes(s.with_views(s.views.slice(start, len))),
            Values::Opaque(array) => Values::Opaque(array.slice(start, len)),
        );
        Self { values, validity: self.map_validity(|bits| bits.slice(cx, start, len)) }
    }

    /// The given rows, in the given order. Only Arrow, for an opaque column, can fail.
    pub fn gather(&self, cx: &Context, rows: &[u32]) -> Result<Self> {
        let values = match_ints!(&self.values, ints => Int::into_values(gather(cx, ints, rows)),
            Values::Bool(bits) => Values::Bool(bits.gather(cx, rows)),
            Values::F64(floats) => Values::F64(gather(cx, floats, rows)),
            Values::Bytes(s) => Values::Bytes(s.with_views(gather(cx, &s.views, rows))),
            Values::Opaque(array) => {
                Values::Opaque(arrow::compute::take(array, &UInt32Array::from(rows.to_vec()), None)?)
            }
        );
        Ok(Self { values, validity: self.map_validity(|bits| bits.gather(cx, rows)) })
    }

    /// Each row at its place, where `places` has each place once.
    pub fn scatter(&self, cx: &Context, places: &[u32]) -> Result<Self> {
        fn scatter<T: ArrowNativeType + Pod>(
            cx: &Context,
            slots: impl Iterator<Item = T>,
            places: &[u32],
        ) -> ScalarBuffer<T> {
            let mut out = cx.draft(places.len());
            let placed = &mut *out;
            slots.zip(places).for_each(|(slot, &place)| placed[place as usize] = slot);
            out.freeze()
        }
        Ok(match (&self.values, &self.validity) {
            (Values::I32(ints), None) => {
                Values::I32(scatter(cx, ints.iter().copied(), places)).into()
            }
            (Values::I64(ints), None) => {
                Values::I64(scatter(cx, ints.iter().copied(), places)).into()
            }
            (Values::F64(floats), None) => {
                Values::F64(scatter(cx, floats.iter().copied(), places)).into()
            }
            _ => self.gather(cx, &scatter(cx, 0_u32.., places))?,
        })
    }

    /// The rows that `mask` marks. Only Arrow, for an opaque column, can fail.
    pub fn compact(&self, cx: &Context, mask: &Bitmap) -> Result<Self> {
        let values = match_ints!(&self.values, ints => Int::into_values(compact(cx, ints, mask)),
            Values::Bool(bits) => Values::Bool(bits.compact(cx, mask)),
            Values::F64(floats) => Values::F64(compact(cx, floats, mask)),
            Values::Bytes(s) => Values::Bytes(s.with_views(compact(cx, &s.views, mask))),
            Values::Opaque(array) => {
                Values::Opaque(arrow::compute::filter(array, &BooleanArray::from(mask.export()))?)
            }
        );
        Ok(Self { values, validity: self.map_validity(|bits| bits.compact(cx, mask)) })
    }

    /// The validity of some of the rows, dropped if they turn out to have no NULL.
    fn map_validity(&self, pick: impl FnOnce(&Bitmap) -> Bitmap) -> Option<Bitmap> {
        self.validity.as_ref().map(pick).filter(|validity| !validity.all())
    }
}

pub(super) fn gather<T: ArrowNativeType + Pod>(
    cx: &Context,
    values: &[T],
    rows: &[u32],
) -> ScalarBuffer<T> {
    let mut out = cx.draft(rows.len());
    slice::gather(cx.simd(), values, rows, &mut out);
    out.freeze()
}
