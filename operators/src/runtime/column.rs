//! One column of the rows that a join or sort holds.
//!
//! Strings that repeat are kept once, with a code a row. That saves copying them, lets a sort rank
//! the few instead of comparing the many, and lets later operators work on codes.

use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use photic_expr::Value;
use photic_kernels::context::{Context, FastPath};
use photic_kernels::slice;
use photic_kernels::vector::{Flat, FlatBuilder, Layout, Vector};

use crate::Result;
use crate::groups::Grouper;

/// Coding stops once there are this many distinct strings, and they are this many tenths of the
/// rows. The first test catches unique columns at once; the last keeps the table in the L3 cache.
const TOO_DISTINCT: [(usize, usize); 3] = [(1 << 10, 9), (1 << 16, 5), (1 << 19, 0)];

/// A finished column.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// One a row, or else the entries that `codes` index.
    pub(crate) values: Arc<Flat>,
    pub(crate) codes: Option<ScalarBuffer<u32>>,
}

impl From<Flat> for Column {
    fn from(values: Flat) -> Self {
        Self { values: values.into(), codes: None }
    }
}

impl Column {
    pub(crate) fn allocated_bytes(&self) -> usize {
        let codes = self.codes.as_ref().map_or(0, |codes| codes.inner().capacity());
        self.values.allocated_bytes() + codes
    }

    /// The given rows, without touching their values.
    pub(crate) fn rows(&self, cx: &Context, rows: &ScalarBuffer<u32>) -> Vector {
        let codes = self.codes.as_ref().map_or_else(
            || rows.clone(),
            |codes| {
                let mut picked = cx.draft(rows.len());
                slice::gather(cx.simd(), codes, rows, &mut picked);
                picked.freeze()
            },
        );
        Vector::Dictionary { codes, entries: self.values.clone() }
    }

    /// `len` rows from `start`, without a copy.
    pub(crate) fn slice(&self, cx: &Context, start: usize, len: usize) -> Vector {
        match &self.codes {
            None => self.values.slice(cx, start, len).into(),
            Some(codes) => {
                Vector::Dictionary { codes: codes.slice(start, len), entries: self.values.clone() }
            }
        }
    }

    /// Every row, with one slot each.
    pub(crate) fn flatten(&self, cx: &Context) -> Result<Flat> {
        self.codes
            .as_ref()
            .map_or_else(|| Ok(Flat::clone(&self.values)), |c| self.values.gather(cx, c))
    }

    /// The value in `row`.
    pub(crate) fn value(&self, row: usize) -> Value {
        self.values.value(self.codes.as_ref().map_or(row, |codes| codes[row] as usize))
    }
}

/// One worker's share of a column, while it grows.
pub(super) struct ColumnBuffer {
    data_type: DataType,
    /// Empty for as long as the column is `coded`.
    plain: FlatBuilder,
    coded: Option<(Box<Grouper>, Vec<u32>)>,
}

impl ColumnBuffer {
    pub(super) fn new(data_type: &DataType) -> Self {
        let coded = || (Box::new(Grouper::new(std::slice::from_ref(data_type))), Vec::new());
        Self {
            data_type: data_type.clone(),
            plain: FlatBuilder::new(data_type),
            coded: (Layout::of(data_type) == Layout::Bytes).then(coded),
        }
    }

    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(&self.data_type))
    }

    pub(super) fn footprint(&self) -> usize {
        // Coding may stop at any batch, and then each row has a view beside its code.
        let coded = self.coded.as_ref().map_or(0, |(grouper, codes)| {
            grouper.footprint() + codes.len() * (size_of::<u32>() + size_of::<u128>())
        });
        self.plain.footprint() + coded
    }

    pub(super) fn extend(&mut self, cx: &Context, column: &Vector) -> Result<()> {
        let Some((grouper, codes)) = &mut self.coded else {
            self.plain.extend(&column.flatten(cx)?);
            return Ok(());
        };
        codes.extend_from_slice(&grouper.assign(cx, std::slice::from_ref(column), column.len())?);
        let exceeds = |&(strings, tenths): &(usize, usize)| {
            grouper.len() >= strings && grouper.len() * 10 >= codes.len() * tenths
        };
        if TOO_DISTINCT.iter().any(exceeds) || !cx.allows(FastPath::CodedStrings) {
            self.decode(cx)?;
        }
        Ok(())
    }

    fn decode(&mut self, cx: &Context) -> Result<()> {
        if let Some((mut grouper, codes)) = self.coded.take() {
            let entries = grouper.take()?.0.remove(0);
            for codes in codes.chunks(cx.options().batch_rows) {
                self.plain.extend(&entries.gather(cx, codes)?);
            }
        }
        Ok(())
    }

    /// The rows of one or more buffers, one after another.
    pub(super) fn concat(cx: &Context, mut buffers: Vec<Self>) -> Result<Column> {
        if buffers.iter().any(|buffer| buffer.coded.is_none()) {
            buffers.iter_mut().try_for_each(|buffer| buffer.decode(cx))?;
        }
        let mut buffers = buffers.into_iter();
        let mut whole = buffers.next().expect("there is a worker");
        let Some((mut grouper, mut codes)) = whole.coded else {
            buffers.try_for_each(|buffer| whole.plain.absorb(buffer.plain))?;
            return Ok(whole.plain.finish()?.into());
        };
        for (mut other, other_codes) in buffers.filter_map(|buffer| buffer.coded) {
            let (entries, hashes) = other.take()?;
            let recoded = grouper.assign_hashed(cx, &entries, &hashes.unwrap_or_default())?;
            codes.extend(other_codes.iter().map(|&code| recoded[code as usize]));
        }
        Ok(Column { values: grouper.take()?.0.remove(0).into(), codes: Some(codes.into()) })
    }
}
