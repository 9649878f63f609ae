//! A value as the encoders take it.

use std::hash::Hash;

use parquet::file::statistics::Statistics;

/// A value that is ordered as Parquet's statistics order it.
pub(super) trait Value: Copy + Ord + Hash {
    /// Its bytes in the PLAIN encoding.
    fn plain_len(self) -> usize;

    fn write_plain(values: &[Self], out: &mut Vec<u8>);

    fn statistics(extremes: Option<(Self, Self)>, nulls: u64) -> Statistics;
}

pub(super) fn extremes<V: Value>(mut values: impl Iterator<Item = V>) -> Option<(V, V)> {
    let first = values.next()?;
    Some(values.fold((first, first), |(min, max), value| (min.min(value), max.max(value))))
}
