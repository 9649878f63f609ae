//! Sorts entries by their words, most significant bits first.
//!
//! Each pass looks only at the highest bits in which its entries differ, and uses about as many
//! buckets as will leave a few entries in each. A million random words take two passes.

use crate::parallel;

/// A row, and one word of its key.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(super) struct Entry {
    pub(super) word: u64,
    pub(super) row: u32,
}

/// The most entries that one thread sorts alone: a few hundred microseconds of work.
pub(super) const PARALLEL_ENTRIES: usize = 1 << 15;

/// The most entries for which insertion beats another pass.
const INSERTION_ENTRIES: usize = 24;

/// The most bits in a pass. More buckets than this have write positions than the L1 cache holds.
const MOST_BITS: u32 = 10;

/// Which bucket of a pass each word falls in.
#[derive(Clone, Copy)]
struct Buckets {
    least: u64,
    shift: u32,
    count: usize,
}

impl Buckets {
    /// Buckets for `entries` words in `least..=greatest`. None if those are all the same.
    fn new((least, greatest): (u64, u64), entries: usize) -> Option<Self> {
        let differing_bits = (greatest - least).checked_ilog2()? + 1;
        let shift = differing_bits.saturating_sub(MOST_BITS.min(entries.ilog2() + 1));
        Some(Self { least, shift, count: ((greatest - least) >> shift) as usize + 1 })
    }

    #[inline(always)]
    fn of(self, entry: Entry) -> usize {
        ((entry.word - self.least) >> self.shift) as usize % (1 << MOST_BITS)
    }

    fn sizes(self, entries: &[Entry]) -> [u32; 1 << MOST_BITS] {
        let mut sizes = [0; 1 << MOST_BITS];
        entries.iter().for_each(|&entry| sizes[self.of(entry)] += 1);
        sizes
    }
}

fn word_range(entries: &[Entry]) -> (u64, u64) {
    entries.iter().fold((u64::MAX, 0), |(low, high), e| (low.min(e.word), high.max(e.word)))
}

/// Sorts `entries`, using `spare`, which is as long, for scratch.
pub(super) fn sort(entries: &mut [Entry], spare: &mut [Entry]) {
    if entries.len() <= INSERTION_ENTRIES {
        insertion_sort(entries);
    } else if entries.len() <= PARALLEL_ENTRIES {
        sort_alone(entries, spare);
    } else {
        sort_together(entries, spare);
    }
}

fn sort_alone(entries: &mut [Entry], spare: &mut [Entry]) {
    let Some(buckets) = Buckets::new(word_range(entries), entries.len()) else { return };
    let mut ends = buckets.sizes(entries);
    let mut start = 0;
    for end in &mut ends[..buckets.count] {
        start += std::mem::replace(end, start);
    }
    spare.copy_from_slice(entries);
    for &entry in spare.iter() {
        let end = &mut ends[buckets.of(entry)];
        entries[*end as usize] = entry;
        *end += 1;
    }
    if buckets.shift == 0 {
        return;
    }
    let mut start = 0;
    for end in ends[..buckets.count].iter().map(|&end| end as usize) {
        if end - start > INSERTION_ENTRIES {
            sort_alone(&mut entries[start..end], &mut spare[start..end]);
        }
        start = end;
    }
    // One sweep settles all the small buckets: no entry has far to go.
    insertion_sort(entries);
}

fn sort_together(entries: &mut [Entry], spare: &mut [Entry]) {
    let share = entries.len().div_ceil(parallel::threads()).max(PARALLEL_ENTRIES);
    let ranges: Vec<_> = parallel::map(entries.chunks(share), word_range);
    let range = ranges.into_iter().fold((u64::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)));
    let Some(buckets) = Buckets::new(range, entries.len()) else { return };
    let sizes: Vec<_> = parallel::map(entries.chunks(share), |part| buckets.sizes(part));

    // Each share gets its own slice of each bucket, so threads scatter without meeting.
    let mut slices: Vec<Vec<_>> = sizes.iter().map(|_| Vec::with_capacity(buckets.count)).collect();
    let mut rest = &mut *spare;
    for bucket in 0..buckets.count {
        for (slices, sizes) in slices.iter_mut().zip(&sizes) {
            slices.push(split_front(&mut rest, sizes[bucket] as usize).iter_mut());
        }
    }
    parallel::for_each(entries.chunks(share).zip(slices), |(part, mut slices)| {
        for &entry in part {
            *slices[buckets.of(entry)].next().expect("the slice was counted") = entry;
        }
    });

    let (mut homes, mut scattered) = (entries, spare);
    let parts = (0..buckets.count).map(|bucket| {
        let size = sizes.iter().map(|sizes| sizes[bucket] as usize).sum();
        (split_front(&mut homes, size), split_front(&mut scattered, size))
    });
    parallel::for_each(parts, |(home, scattered)| {
        if buckets.shift > 0 {
            sort(scattered, home);
        }
        home.copy_from_slice(scattered);
    });
}

/// Takes the first `len` entries off `rest`.
pub(super) fn split_front<'a>(rest: &mut &'a mut [Entry], len: usize) -> &'a mut [Entry] {
    rest.split_off_mut(..len).expect("the parts add up to the whole")
}

fn insertion_sort(entries: &mut [Entry]) {
    for next in 1..entries.len() {
        let (entry, mut at) = (entries[next], next);
        while at > 0 && entries[at - 1].word > entry.word {
            entries[at] = entries[at - 1];
            at -= 1;
        }
        entries[at] = entry;
    }
}
