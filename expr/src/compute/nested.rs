//! Values of any type, for work that visits each one whole, such as printing or hashing it.

use std::ops::Range;

use arrow::array::AsArray;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Values};

use super::collections::Collections;
use crate::function::int_at;
use crate::interval_fields::IntervalFields;
use crate::types::plain;

/// A vector, and those of its items, its keys and values, or its fields.
pub(crate) struct Nested {
    pub flat: Flat,
    pub data_type: DataType,
    pub children: Vec<Self>,
    /// Those of an interval, once it is [labelled](Self::labelled).
    pub fields: Option<IntervalFields>,
    offsets: OffsetBuffer<i32>,
}

/// One value of a [`Nested`].
pub(crate) enum Item<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Bytes(&'a [u8]),
    Interval(IntervalMonthDayNano),
    /// These rows of the one child.
    List(Range<usize>),
    /// These rows of the two children.
    Map(Range<usize>),
    /// The same row of each child.
    Struct,
}

impl Nested {
    /// `data_type` must pass [`Self::takes`].
    pub(crate) fn new(cx: &Context, flat: Flat, data_type: &DataType) -> Result<Self> {
        let (offsets, columns) = match (&flat.values, data_type) {
            (Values::Opaque(array), DataType::List(_) | DataType::Map(..)) => {
                let Collections { offsets, columns } = Collections::new(array).of_rows(|_| true)?;
                (offsets, columns)
            }
            (Values::Opaque(array), DataType::Struct(_)) => {
                (OffsetBuffer::new_empty(), array.as_struct().columns().to_vec())
            }
            _ => (OffsetBuffer::new_empty(), Vec::new()),
        };
        let children =
            columns.iter().map(|it| Self::new(cx, Flat::import(cx, it)?, it.data_type()));
        let children = children.collect::<Result<_>>()?;
        Ok(Self { flat, data_type: plain(data_type).clone(), children, fields: None, offsets })
    }

    /// With fields for each interval in it, in the order of its type.
    pub(crate) fn labelled(mut self, labels: &[IntervalFields]) -> Self {
        fn label(values: &mut Nested, rest: &mut std::slice::Iter<'_, IntervalFields>) {
            if matches!(values.data_type, DataType::Duration(_) | DataType::Interval(_)) {
                values.fields = rest.next().copied();
            }
            values.children.iter_mut().for_each(|child| label(child, rest));
        }
        label(&mut self, &mut labels.iter());
        self
    }

    /// Whether `takes_leaf` holds for each type at the bottom of `data_type`.
    pub(crate) fn takes(data_type: &DataType, takes_leaf: fn(&DataType) -> bool) -> bool {
        match plain(data_type) {
            nested @ (DataType::List(_) | DataType::Map(..) | DataType::Struct(_)) => {
                let parts = super::collections::column_types(nested);
                parts.into_iter().all(|part| Self::takes(part, takes_leaf))
            }
            leaf => leaf.is_null() || takes_leaf(leaf),
        }
    }

    #[inline]
    pub(crate) fn item(&self, row: usize) -> Item<'_> {
        let items = || self.offsets[row] as usize..self.offsets[row + 1] as usize;
        match (&self.flat.values, &self.data_type) {
            _ if !self.flat.is_valid(row) => Item::Null,
            (Values::Bool(bits), _) => Item::Bool(bits.get(row)),
            (Values::F64(floats), _) => Item::Float(floats[row]),
            (Values::Bytes(strings), _) => Item::Bytes(strings.get(row)),
            (Values::Opaque(_), DataType::List(_)) => Item::List(items()),
            (Values::Opaque(_), DataType::Map(..)) => Item::Map(items()),
            (Values::Opaque(_), DataType::Struct(_)) => Item::Struct,
            (Values::Opaque(array), DataType::Interval(IntervalUnit::MonthDayNano)) => {
                Item::Interval(array.as_primitive::<IntervalMonthDayNanoType>().value(row))
            }
            (Values::Opaque(_), _) => Item::Null,
            _ => Item::Int(int_at(&self.flat, row)),
        }
    }
}
