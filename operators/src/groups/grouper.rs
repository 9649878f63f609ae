//! Chooses among the ways to number groups, a batch at a time.

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::keys::hash_keys;
use photic_kernels::pool::Draft;
use photic_kernels::vector::{Flat, Vector};

use super::ascending::Ascending;
use super::perfect_hash::PerfectHash;
use super::runs::{repeat_over_runs, run_heads};
use super::table::GroupTable;
use crate::Result;

/// The hash by which a table knows each row's keys.
pub(crate) fn group_hashes(cx: &Context, keys: &[Flat], rows: usize) -> Draft<u32> {
    cx.map(&hash_keys(cx, keys, rows), |hash| (hash >> 32) as u32)
}

/// The groups of one or more key columns. NULL is a key like any other.
pub(crate) struct Grouper {
    /// Holds all the groups for as long as it is there, and `table` none.
    ascending: Option<Ascending>,
    table: GroupTable,
    codes: PerfectHash,
    lookups: usize,
    heads: Vec<Vector>,
    flat_keys: Vec<Flat>,
}

impl Grouper {
    pub(crate) fn new(key_types: &[DataType]) -> Self {
        Self {
            ascending: if let [only] = key_types { Some(Ascending::new(only)) } else { None },
            table: GroupTable::new(key_types),
            codes: PerfectHash::default(),
            lookups: 0,
            heads: Vec::new(),
            flat_keys: Vec::new(),
        }
    }

    /// The number of groups.
    pub(crate) fn len(&self) -> usize {
        self.ascending.as_ref().map_or(self.table.len(), Ascending::len)
    }

    /// The most memory that the groups take until they have grown again, in bytes.
    pub(crate) fn footprint(&self) -> usize {
        let ascending = self.ascending.as_ref().map_or(0, Ascending::footprint);
        ascending + self.table.footprint() + self.codes.footprint()
    }

    /// The rows looked up since the groups were last taken. A run counts once.
    pub(crate) fn lookups(&self) -> usize {
        self.lookups
    }

    /// Whether the groups so far ascend, and `keys` begin below the last of them.
    pub(crate) fn starts_over(&self, keys: &[Vector]) -> bool {
        self.ascending.as_ref().is_some_and(|ascending| ascending.is_past(&keys[0]))
    }

    /// Prepares for [`Self::assign_hashed`] to bring up to `groups` groups, whose strings stay in
    /// memory anyway and so need no copy.
    pub(crate) fn prepare_to_merge(&mut self, groups: usize) {
        self.ascending = None;
        self.table.reserve(groups);
        self.table.share_strings();
    }

    /// Finds or makes the group of each row.
    pub(crate) fn assign(
        &mut self,
        cx: &Context,
        keys: &[Vector],
        rows: usize,
    ) -> Result<Draft<u32>> {
        if rows == 0 {
            return Ok(cx.draft(0));
        }
        if let Some(ascending) = &mut self.ascending {
            if let Some(ids) = ascending.assign(cx, &keys[0])? {
                return Ok(ids);
            }
            self.stop_ascending(cx)?;
        }
        let Some(is_head) = run_heads(cx, keys, rows) else { return self.look_up(cx, keys, rows) };
        let mut heads = std::mem::take(&mut self.heads);
        for key in keys {
            heads.push(key.compact(cx, &is_head)?);
        }
        let ids = self.look_up(cx, &heads, is_head.count())?;
        heads.clear();
        self.heads = heads;
        Ok(repeat_over_runs(cx, &ids, &is_head))
    }

    /// As [`Self::assign`], for one or more keys of any length.
    pub(crate) fn assign_all(&mut self, cx: &Context, keys: &[Vector]) -> Result<Vec<u32>> {
        let (len, step) = (keys[0].len(), cx.options().batch_rows);
        let mut ids = Vec::with_capacity(len);
        for start in (0..len).step_by(step) {
            let rows = step.min(len - start);
            let keys: Vec<_> = keys.iter().map(|key| key.slice(cx, start, rows)).collect();
            ids.extend_from_slice(&self.assign(cx, &keys, rows)?);
        }
        Ok(ids)
    }

    /// As [`Self::assign`], for rows whose [`group_hashes`] are known.
    pub(crate) fn assign_hashed(
        &mut self,
        cx: &Context,
        keys: &[Flat],
        hashes: &[u32],
    ) -> Result<Draft<u32>> {
        self.stop_ascending(cx)?;
        self.table.assign(cx, keys, hashes)
    }

    /// Moves the groups into the table, under the numbers that they have.
    fn stop_ascending(&mut self, cx: &Context) -> Result<()> {
        if let Some(ascending) = self.ascending.take() {
            let keys = [ascending.finish()?];
            self.lookups = keys[0].len();
            self.table.load(&keys, &group_hashes(cx, &keys, keys[0].len()));
        }
        Ok(())
    }

    fn look_up(&mut self, cx: &Context, keys: &[Vector], rows: usize) -> Result<Draft<u32>> {
        self.lookups += rows;
        let Some(codes) = self.codes.encode(cx, keys, rows) else {
            return self.look_up_by_hash(cx, keys, None, rows);
        };
        let (ids, misses) = self.codes.recall(cx, &codes);
        if misses.is_empty() {
            return Ok(ids);
        }
        let found = self.look_up_by_hash(cx, keys, Some(&misses), misses.len())?;
        Ok(self.codes.learn(&codes, ids, &misses, &found))
    }

    /// Takes `count` rows to the table: the given ones, or else all.
    fn look_up_by_hash(
        &mut self,
        cx: &Context,
        keys: &[Vector],
        rows: Option<&[u32]>,
        count: usize,
    ) -> Result<Draft<u32>> {
        for key in keys {
            self.flat_keys.push(match rows {
                Some(rows) => key.gather(cx, rows)?.flatten(cx)?,
                None => key.flatten(cx)?,
            });
        }
        let ids = self.table.assign(cx, &self.flat_keys, &group_hashes(cx, &self.flat_keys, count));
        self.flat_keys.clear();
        ids
    }

    /// Forgets every group, and returns their keys. With them come their hashes, unless they are
    /// one integer column in ascending order.
    pub(crate) fn take(&mut self) -> Result<(Vec<Flat>, Option<Vec<u32>>)> {
        self.codes.reset();
        self.lookups = 0;
        match &mut self.ascending {
            Some(ascending) if ascending.len() > 0 => {
                let empty = Ascending::new(&self.table.key_types()[0]);
                Ok((vec![std::mem::replace(ascending, empty).finish()?], None))
            }
            _ => self.table.take().map(|(keys, hashes)| (keys, Some(hashes))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use arrow::array::{ArrayRef, StringViewArray};
    use photic_kernels::vector::Values;

    use super::*;

    #[test]
    fn a_few_of_very_many_codes_find_their_groups() {
        let cx = Context::default();
        let names: ArrayRef =
            Arc::new(StringViewArray::from_iter_values((0..5000).map(|at| format!("name {at}"))));
        let entries = Arc::new(Flat::import(&cx, &names).unwrap());
        let mut grouper = Grouper::new(&[DataType::Utf8View, DataType::Int64]);
        let mut known = HashMap::new();
        for batch in 0..50 {
            let pairs: Vec<_> = (0..4000u32)
                .map(|row| (row * 7 + batch) % 5000)
                .map(|at| (at, i64::from(at % 90 + batch % 4) << 20))
                .collect();
            let (codes, numbers): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let keys = [
                Vector::Dictionary { codes: codes.into(), entries: entries.clone() },
                Flat::from(Values::I64(numbers.into())).into(),
            ];
            let ids = grouper.assign(&cx, &keys, pairs.len()).unwrap();
            assert!(
                pairs.iter().zip(&*ids).all(|(pair, id)| known.entry(*pair).or_insert(*id) == id)
            );
        }
        assert_eq!(grouper.len(), known.len());
        assert!(grouper.codes.footprint() > 0, "the cache must be in use");
    }

    #[test]
    fn groups_keep_their_numbers_when_keys_stop_ascending() {
        let cx = Context::default();
        let column = |keys: Vec<i64>| [Flat::from(Values::I64(keys.into()))];
        let ascending = column((0..300_000).map(|key| key * 1_000).collect());
        let mut hashes = group_hashes(&cx, &ascending, 300_000).to_vec();
        hashes.sort_unstable();
        assert!(hashes.windows(2).any(|pair| pair[0] == pair[1]), "some keys must collide");

        let mut grouper = Grouper::new(&[DataType::Int64]);
        grouper.assign(&cx, &ascending.map(Vector::from), 300_000).unwrap();
        let descending = column((0..300_000).rev().map(|key| key * 1_000).collect());
        let ids = grouper.assign(&cx, &descending.map(Vector::from), 300_000).unwrap();
        assert!(ids.iter().copied().eq((0..300_000).rev()));
    }
}
