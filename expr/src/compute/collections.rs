//! Lists and maps. Each computation works on the items of a whole batch at once.
//!
//! Most functions of lists only choose items. They say which ones each row has, as [`Picks`], and
//! the items are then copied in one pass, whatever their type.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, AsArray, ListArray, MapArray, StringViewBuilder, StructArray,
    UInt32Array, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::DataType::{self, List, Map, Struct};
use arrow::datatypes::Field;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Layout, Values};
use photic_kernels::{Comparison, Error, Result};

use super::compare::compare;
use crate::function::{Arg, Invocation, Row};
use crate::keys::keys_of;
use crate::types::{mismatch, plain};

/// What an item of a result is taken to cost in memory, with the copies that are made of it.
const BYTES_PER_ITEM: usize = 64;

/// A batch of lists or maps.
#[derive(Clone)]
pub(crate) struct Collections {
    pub offsets: OffsetBuffer<i32>,
    /// The items, or the keys and the values.
    pub columns: Vec<ArrayRef>,
}

impl Collections {
    pub(crate) fn new(array: &dyn Array) -> Self {
        match array.as_map_opt() {
            Some(maps) => {
                Self { offsets: maps.offsets().clone(), columns: maps.entries().columns().to_vec() }
            }
            None => {
                let lists = array.as_list::<i32>();
                Self { offsets: lists.offsets().clone(), columns: vec![lists.values().clone()] }
            }
        }
    }

    /// Argument number `at`. Its columns may have items that belong to no row.
    pub(crate) fn of(call: &Invocation<'_>, at: usize) -> Result<Self> {
        let Values::Opaque(array) = call.column(at)?.values else {
            unreachable!("it is a list or a map")
        };
        Ok(Self::new(&array))
    }

    /// The same with only the items of the rows that are computed, so that no other can fail.
    pub(crate) fn live(call: &Invocation<'_>, at: usize) -> Result<Self> {
        let is_live = |row| call.validity.is_none_or(|it| it.get(row)) && call.row(row).has(at);
        Self::of(call, at)?.of_rows(is_live)
    }

    /// Arrays of strings, or maps of them, whose items `each` adds for each row.
    pub(crate) fn of_texts<const N: usize>(
        call: &mut Invocation<'_>,
        mut each: impl FnMut(Row<'_>, &mut [StringViewBuilder; N]) -> Result<()>,
    ) -> Result<Self> {
        let (mut columns, mut lengths) =
            ([(); N].map(|()| StringViewBuilder::new()), vec![0; call.len]);
        for row in call.valid_rows() {
            let start = columns[0].len();
            each(call.row(row), &mut columns).or_else(|error| call.fail(row, error))?;
            lengths[row] = columns[0].len() - start;
        }
        let columns = columns.map(|mut it| Arc::new(it.finish()) as ArrayRef).into();
        Ok(Self { offsets: OffsetBuffer::from_lengths(lengths), columns })
    }

    /// With no items but those of the rows that are `live`. The other rows become empty.
    pub(crate) fn of_rows(self, is_live: impl Fn(usize) -> bool) -> Result<Self> {
        let rows = 0..self.len();
        let items = |row| if is_live(row) { self.items(row) } else { 0..0 };
        let offsets = OffsetBuffer::from_lengths(rows.clone().map(|row| items(row).len()));
        let (first, count) = (self.offsets[0] as usize, offsets[rows.end] as usize);
        let columns = if first + count == self.offsets[rows.end] as usize {
            self.columns.iter().map(|column| column.slice(first, count)).collect()
        } else {
            let kept = UInt32Array::from_iter_values(rows.flat_map(items).map(|at| at as u32));
            self.columns.iter().map(|column| take(column, &kept, None)).collect::<Result<_, _>>()?
        };
        Ok(Self { offsets, columns })
    }

    pub(crate) fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub(crate) fn items(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The row of each item.
    pub(crate) fn rows(&self) -> Vec<u32> {
        (0..self.len()).flat_map(|row| self.items(row).map(move |_| row as u32)).collect()
    }

    /// Marks the items that are not NULL.
    pub(crate) fn validity(&self) -> NullBuffer {
        let items = &self.columns[0];
        items.logical_nulls().unwrap_or_else(|| NullBuffer::new_valid(items.len()))
    }

    /// Marks the items or keys that equal their row's second argument, from the first row's first on.
    pub(crate) fn equal_items(&self, call: &Invocation<'_>) -> Result<Bitmap> {
        let (cx, first, mut sought) = (call.cx, self.items(0).start, call.args[1]);
        let items = self.columns[0].slice(first, self.items(call.len - 1).end - first);
        if items.is_empty() {
            return Ok(Bitmap::filled(cx, 0, false));
        }
        let (keys, repeated, sought_keys);
        if !sought.is_constant {
            repeated = sought.flat.gather(cx, &self.rows())?;
            sought.flat = &repeated;
        }
        let items = Flat::import(cx, &items)?;
        let mut compared = &items;
        if let (Values::Opaque(items), Values::Opaque(values)) =
            (&items.values, &sought.flat.values)
        {
            (keys, sought_keys) = (keys_of(cx, items)?, keys_of(cx, values)?);
            (compared, sought.flat) = (&keys, &sought_keys);
        }
        let equal = compare(cx, Arg { flat: compared, is_constant: false }, Comparison::Eq, sought);
        Ok(items.validity.as_ref().map(|valid| equal.and(cx, valid)).unwrap_or(equal))
    }

    /// For each row, its first item or key that equals the second argument.
    pub(crate) fn places_of(&self, call: &Invocation<'_>) -> Result<Vec<Option<u32>>> {
        let (mut places, mut row, first) = (vec![None; call.len], 0, self.items(0).start);
        for place in self.equal_items(call)?.ones().map(|at| first + at) {
            while self.items(row).end <= place {
                row += 1;
            }
            places[row].get_or_insert(place as u32);
        }
        Ok(places)
    }

    /// What one of the columns holds at each place, or NULL.
    pub(crate) fn pick(
        &self,
        cx: &Context,
        column: usize,
        places: impl IntoIterator<Item = Option<u32>>,
    ) -> Result<Flat> {
        Flat::import(cx, &take(&self.columns[column], &UInt32Array::from_iter(places), None)?)
    }

    /// These as an array of `data_type`, whose columns they have.
    pub(crate) fn into_array(
        mut self,
        data_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        Ok(match data_type {
            Map(entries, _) if let Struct(halves) = entries.data_type() => {
                let pairs = StructArray::try_new(halves.clone(), self.columns, None)?;
                Arc::new(MapArray::try_new(entries.clone(), self.offsets, pairs, nulls, false)?)
            }
            List(item) => Arc::new(ListArray::try_new(
                item.clone(),
                self.offsets,
                self.columns.remove(0),
                nulls,
            )?),
            other => return Err(mismatch("an array or a map", other)),
        })
    }

    /// The same as a vector with no NULL.
    pub(crate) fn into_flat(self, cx: &Context, data_type: &DataType) -> Result<Flat> {
        Flat::import(cx, &self.into_array(data_type, None)?)
    }
}

/// The items of some lists or maps, each as one of several sources and a place in that.
pub(crate) struct Picks {
    picks: Vec<(usize, usize)>,
    memory_limit: usize,
}

impl Picks {
    /// Makes room for `count` more. Call it first wherever an argument decides the number.
    pub(crate) fn reserve(&mut self, count: usize) -> Result<()> {
        check_items(self.picks.len().saturating_add(count), self.memory_limit)
    }

    pub(crate) fn push(&mut self, source: usize, place: usize) {
        self.picks.push((source + 1, place));
    }

    pub(crate) fn extend(&mut self, source: usize, places: impl IntoIterator<Item = usize>) {
        self.picks.extend(places.into_iter().map(|place| (source + 1, place)));
    }

    pub(crate) fn push_nulls(&mut self, count: usize) {
        self.picks.resize(self.picks.len() + count, (0, 0));
    }

    /// Lists or maps of type `result`. For each row, `choose` picks from the columns of `sources`, or
    /// gives false for NULL.
    pub(crate) fn each_row(
        call: &mut Invocation<'_>,
        result: &DataType,
        sources: &[&[ArrayRef]],
        mut choose: impl FnMut(&mut Self, usize) -> Result<bool>,
    ) -> Result<Flat> {
        let mut all = Self { picks: Vec::new(), memory_limit: call.cx.options().memory_limit() };
        let (mut lengths, mut valid) = (vec![0; call.len], vec![false; call.len]);
        for row in call.valid_rows() {
            let start = all.picks.len();
            match choose(&mut all, row) {
                Ok(is_valid) => valid[row] = is_valid,
                Err(error) => call.fail(row, error)?,
            }
            all.picks.truncate(if valid[row] { usize::MAX } else { start });
            lengths[row] = all.picks.len() - start;
        }
        let column = |(at, data_type): (usize, &DataType)| {
            let null = new_null_array(data_type, 1);
            let sources = [&null].into_iter().chain(sources.iter().map(|columns| &columns[at]));
            interleave(&Vec::from_iter(sources.map(AsRef::as_ref)), &all.picks)
        };
        let columns = column_types(result).into_iter().enumerate().map(column);
        let (offsets, columns) =
            (OffsetBuffer::from_lengths(lengths), columns.collect::<Result<_, _>>()?);
        Flat::import(
            call.cx,
            &Collections { offsets, columns }.into_array(result, Some(valid.into()))?,
        )
    }
}

/// Refuses a batch of `count` items that offsets or the memory limit could not hold.
pub(crate) fn check_items(count: usize, memory_limit: usize) -> Result<()> {
    const MAX_ITEMS: usize = 1 << 28;
    let (needed, limit) = (count.saturating_mul(BYTES_PER_ITEM), MAX_ITEMS * BYTES_PER_ITEM);
    match needed > memory_limit.min(limit) {
        true => Err(Error::out_of_memory("a function's result", needed, memory_limit.min(limit))),
        false => Ok(()),
    }
}

/// The type of a list's items, those of a map's keys and values, or those of a struct's fields.
pub(crate) fn column_types(data_type: &DataType) -> Vec<&DataType> {
    match data_type {
        List(item) => vec![item.data_type()],
        Map(entries, _) => column_types(entries.data_type()),
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn list_of(item: &DataType) -> DataType {
    DataType::new_list(plain(item).clone(), true)
}

pub(crate) fn map_of(key: &DataType, value: &DataType) -> DataType {
    let [key, value] =
        [("key", key, false), ("value", value, true)].map(|(name, data_type, is_nullable)| {
            Field::new(name, plain(data_type).clone(), is_nullable)
        });
    Map(Field::new_struct("entries", vec![key, value], false).into(), false)
}

pub(crate) fn struct_of<'a>(
    fields: impl IntoIterator<Item = (impl Into<String>, &'a DataType)>,
) -> DataType {
    Struct(fields.into_iter().map(|(name, it)| Field::new(name, plain(it).clone(), true)).collect())
}

/// Whether values of the type can be compared and sorted, as maps cannot.
pub(crate) fn is_ordered(data_type: &DataType) -> bool {
    Layout::of(data_type) != Layout::Opaque
        || !matches!(data_type, Map(..)) && column_types(data_type).into_iter().all(is_ordered)
}
