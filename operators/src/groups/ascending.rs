//! Streaming aggregation on one integer key that never goes down, as in a table loaded in key order.
//!
//! A key above the last is certain to be new, so there is nothing to look up and no table.

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use photic_kernels::context::{Context, FastPath};
use photic_kernels::match_ints;
use photic_kernels::pool::Draft;
use photic_kernels::vector::{Flat, FlatBuilder, Int, Values, Vector};

use super::runs::slot_changes;
use crate::Result;

pub(super) struct Ascending {
    keys: FlatBuilder,
    last: Option<i128>,
}

impl Ascending {
    pub(super) fn new(key_type: &DataType) -> Self {
        Self { keys: FlatBuilder::new(key_type), last: None }
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn footprint(&self) -> usize {
        self.keys.footprint()
    }

    /// Whether the last key is above the first of `key`.
    pub(super) fn is_past(&self, key: &Vector) -> bool {
        let Vector::Flat(key) = key else { return false };
        let first = match_ints!(&key.values, ints => ints.first().map(|int| int.wide()), _ => None);
        self.last.zip(first).is_some_and(|(last, first)| first < last)
    }

    /// The group of each row. None, with nothing changed, if the keys do not go on ascending.
    pub(super) fn assign(&mut self, cx: &Context, key: &Vector) -> Result<Option<Draft<u32>>> {
        match key {
            _ if !cx.allows(FastPath::GroupByRun) => Ok(None),
            Vector::Flat(flat @ Flat { values, validity: None }) => match values {
                Values::I32(ints) => self.append(cx, flat, ints),
                Values::I64(ints) => self.append(cx, flat, ints),
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    fn append<T: Int>(
        &mut self,
        cx: &Context,
        key: &Flat,
        ints: &ScalarBuffer<T>,
    ) -> Result<Option<Draft<u32>>> {
        let (first, last) = (ints[0].wide(), ints[ints.len() - 1].wide());
        let descends = cx.simd().run(
            #[inline(always)]
            || ints.iter().zip(&ints[1..]).fold(false, |any, (before, int)| any | (int < before)),
        );
        if descends || self.last.is_some_and(|last| first < last) {
            return Ok(None);
        }
        let is_head = slot_changes(cx, ints, ints.len());
        let known = usize::from(self.last.replace(last) == Some(first));
        let first_group = (self.len() - known) as u32;
        let heads = key.compact(cx, &is_head)?;
        self.keys.extend(&heads.slice(cx, known, heads.len() - known));

        let mut ids = cx.draft(ints.len());
        let mut group = first_group;
        ids[0] = group;
        for (id, (before, int)) in ids[1..].iter_mut().zip(ints.iter().zip(&ints[1..])) {
            group += u32::from(int != before);
            *id = group;
        }
        Ok(Some(ids))
    }

    /// The key of each group.
    pub(super) fn finish(self) -> Result<Flat> {
        self.keys.finish()
    }
}
