//! Columns that a sink grows: group keys, join rows, rows to sort.
//!
//! A builder copies what it is given, so it pins neither pooled buffers nor whole Parquet pages.

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::datatypes::DataType;

use super::{BitmapBuilder, Flat, Int, Layout, StringsBuilder, Values, Width, copied_bytes};
use crate::Result;

/// The slots of a builder, readable while it grows.
#[derive(Debug)]
pub enum Growing {
    /// Booleans.
    Bool(BitmapBuilder),
    /// Integers, while all have come in 32 bits.
    I32(Vec<i32>),
    /// Integers, while all have come in 64 bits or fewer.
    I64(Vec<i64>),
    /// Integers of any size.
    I128(Vec<i128>),
    /// Floats.
    F64(Vec<f64>),
    /// Strings or binary values.
    Bytes(StringsBuilder),
    /// Pieces of an opaque column. The first is empty, and gives the type.
    Opaque(Vec<ArrayRef>),
}

/// A flat vector that grows at its end.
#[derive(Debug)]
pub struct FlatBuilder {
    values: Growing,
    /// Absent until the first NULL.
    validity: Option<BitmapBuilder>,
    len: usize,
    opaque_bytes: usize,
}

impl FlatBuilder {
    /// An empty column of the given type.
    pub fn new(data_type: &DataType) -> Self {
        let values = match Layout::of(data_type) {
            Layout::Bool => Growing::Bool(BitmapBuilder::default()),
            Layout::Int => Growing::I32(Vec::new()),
            Layout::Float => Growing::F64(Vec::new()),
            Layout::Bytes => Growing::Bytes(StringsBuilder::default()),
            Layout::Opaque => Growing::Opaque(vec![new_empty_array(data_type)]),
        };
        Self::of(values)
    }

    /// An empty column of the same type as `flat`.
    pub fn like(flat: &Flat) -> Self {
        Self::of(crate::match_ints!(&flat.values, _ints => Growing::I32(Vec::new()),
            Values::Bool(_) => Growing::Bool(BitmapBuilder::default()),
            Values::F64(_) => Growing::F64(Vec::new()),
            Values::Bytes(_) => Growing::Bytes(StringsBuilder::default()),
            Values::Opaque(array) => Growing::Opaque(vec![new_empty_array(array.data_type())]),
        ))
    }

    fn of(values: Growing) -> Self {
        Self { values, validity: None, len: 0, opaque_bytes: 0 }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The slots so far.
    #[inline]
    pub fn values(&self) -> &Growing {
        &self.values
    }

    /// Marks the rows that are not NULL. None marks them all.
    #[inline]
    pub fn validity(&self) -> Option<&BitmapBuilder> {
        self.validity.as_ref()
    }

    /// Makes a column of strings keep their buffers instead of copying from them.
    pub fn share_strings(&mut self) {
        if let Growing::Bytes(strings) = &mut self.values {
            strings.share();
        }
    }

    /// Appends every row of `flat`, which has the builder's layout.
    pub fn extend(&mut self, flat: &Flat) {
        if let Some(width) = flat.values.width() {
            self.widen(width);
        }
        match (&mut self.values, &flat.values) {
            (Growing::Bool(to), Values::Bool(from)) => to.extend(from),
            (Growing::I32(to), from) => extend_ints(to, from),
            (Growing::I64(to), from) => extend_ints(to, from),
            (Growing::I128(to), from) => extend_ints(to, from),
            (Growing::F64(to), Values::F64(from)) => to.extend_from_slice(from),
            (Growing::Bytes(to), Values::Bytes(from)) => to.extend(from),
            (Growing::Opaque(to), Values::Opaque(from)) => {
                self.opaque_bytes += copied_bytes(from);
                // It only saves memory, so a failure costs nothing else.
                to.push(super::without_excess(from).unwrap_or_else(|_| from.clone()));
            }
            _ => unreachable!("a column keeps its layout"),
        }
        self.extend_validity(flat.validity.as_ref(), flat.len());
    }

    /// Appends every row of `other`, without copying its strings again.
    pub fn absorb(&mut self, mut other: Self) -> Result<()> {
        if self.is_empty() {
            *self = other;
        } else if let (Growing::Bytes(to), Growing::Bytes(from)) =
            (&mut self.values, &mut other.values)
        {
            to.absorb(std::mem::take(from));
            self.extend_validity(other.validity.map(BitmapBuilder::finish).as_ref(), other.len);
        } else {
            self.extend(&other.finish()?);
        }
        Ok(())
    }

    fn extend_validity(&mut self, validity: Option<&super::Bitmap>, rows: usize) {
        match (validity.filter(|validity| !validity.all()), &mut self.validity) {
            (Some(from), to) => {
                let to = to.get_or_insert_default();
                to.push_repeated(true, self.len - to.len());
                to.extend(from);
            }
            (None, Some(to)) => to.push_repeated(true, rows),
            (None, None) => {}
        }
        self.len += rows;
    }

    fn widen(&mut self, width: Width) {
        fn widened<A: Int, B: Int>(ints: &[A]) -> Vec<B> {
            ints.iter().map(|int| B::truncate(int.wide())).collect()
        }
        self.values = match (&self.values, width) {
            (Growing::I32(ints), Width::W64) => Growing::I64(widened(ints)),
            (Growing::I32(ints), Width::W128) => Growing::I128(widened(ints)),
            (Growing::I64(ints), Width::W128) => Growing::I128(widened(ints)),
            _ => return,
        };
    }

    /// The most memory that the column takes as it goes on growing or is finished, in bytes.
    /// Slots count twice, since they are copied when they outgrow their place.
    pub fn footprint(&self) -> usize {
        let (slots, blocks) = match &self.values {
            Growing::Bool(bits) => (size_of_val(bits.words()), 0),
            Growing::I32(ints) => (size_of_val(&ints[..]), 0),
            Growing::I64(ints) => (size_of_val(&ints[..]), 0),
            Growing::I128(ints) => (size_of_val(&ints[..]), 0),
            Growing::F64(floats) => (size_of_val(&floats[..]), 0),
            Growing::Bytes(strings) => (size_of_val(strings.views()), strings.block_bytes()),
            Growing::Opaque(_) => (self.opaque_bytes, 0),
        };
        2 * (slots + self.validity.as_ref().map_or(0, |bits| bits.len() / 8)) + blocks
    }

    /// The finished column. Only Arrow, for an opaque column, can fail.
    pub fn finish(self) -> Result<Flat> {
        let values = match self.values {
            Growing::Bool(bits) => Values::Bool(bits.finish()),
            Growing::I32(ints) => Values::I32(ints.into()),
            Growing::I64(ints) => Values::I64(ints.into()),
            Growing::I128(ints) => Values::I128(ints.into()),
            Growing::F64(floats) => Values::F64(floats.into()),
            Growing::Bytes(strings) => Values::Bytes(strings.finish()),
            Growing::Opaque(pieces) => {
                let pieces: Vec<&dyn Array> = pieces.iter().map(AsRef::as_ref).collect();
                Values::Opaque(arrow::compute::concat(&pieces)?)
            }
        };
        Ok(Flat { values, validity: self.validity.map(BitmapBuilder::finish) })
    }
}

fn extend_ints<T: Int>(to: &mut Vec<T>, from: &Values) {
    crate::match_ints!(from, ints => to.extend(ints.iter().map(|int| T::truncate(int.wide()))),
        _ => unreachable!("a column keeps its layout"),
    );
}
