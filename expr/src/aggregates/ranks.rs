//! Order statistics: the value of a given rank in each group, or in each frame of a window.

use std::ops::Range;

use photic_kernels::vector::{Bitmap, Int, float_order};

/// A slot of a number.
pub(super) trait Number: Copy {
    type Rank: Ord;
    fn rank(self) -> Self::Rank;
    fn float(self) -> f64;
    /// The digits of a decimal.
    fn unscaled(self) -> i128;
}

impl Number for f64 {
    type Rank = i64;

    fn rank(self) -> i64 {
        float_order(self)
    }

    fn float(self) -> f64 {
        self
    }

    fn unscaled(self) -> i128 {
        unreachable!("a decimal is held as an integer")
    }
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Number for $int {
            type Rank = Self;

            fn rank(self) -> Self {
                self
            }

            fn float(self) -> f64 {
                self as f64
            }

            fn unscaled(self) -> i128 {
                self.wide()
            }
        }
    )*};
}

integers!(i32, i64, i128);

/// Sets of the rows of one column.
#[derive(Clone, Copy)]
pub(super) enum RowSets<'a> {
    /// None of their values is NULL.
    Groups(&'a [Range<usize>]),
    /// Of these, only the rows that the bitmap marks count. Neither starts nor ends go down.
    Frames(&'a [Range<u32>], Option<&'a Bitmap>),
}

/// Gives the value of a set that has so many others before it.
pub(super) type Nth<'a, T> = &'a mut dyn FnMut(usize) -> T;

impl RowSets<'_> {
    /// Calls `visit` for each set, with the number of its values and a way to pick among them.
    pub(super) fn each<T: Number>(self, values: &[T], visit: impl FnMut(usize, Nth<'_, T>)) {
        match self {
            Self::Groups(groups) => each_group(values, groups, visit),
            Self::Frames(frames, valid) => each_frame(values, frames, valid, visit),
        }
    }
}

/// Quickselect. A value that has been picked stays in its place, and narrows later searches.
fn each_group<T: Number>(
    values: &[T],
    groups: &[Range<usize>],
    mut visit: impl FnMut(usize, Nth<'_, T>),
) {
    let (mut scratch, mut settled) = (Vec::new(), Vec::<usize>::new());
    for group in groups {
        scratch.clear();
        scratch.extend_from_slice(&values[group.clone()]);
        settled.clear();
        visit(group.len(), &mut |n| {
            if let Err(at) = settled.binary_search(&n) {
                let start = settled[..at].last().map_or(0, |before| before + 1);
                let end = settled.get(at).copied().unwrap_or(group.len());
                scratch[start..end].select_nth_unstable_by_key(n - start, |it| it.rank());
                settled.insert(at, n);
            }
            scratch[n]
        });
    }
}

/// Sorts the values once, and keeps a count of those in the frame under each place in that order.
fn each_frame<T: Number>(
    values: &[T],
    frames: &[Range<u32>],
    valid: Option<&Bitmap>,
    mut visit: impl FnMut(usize, Nth<'_, T>),
) {
    let is_valid = |row: &u32| valid.is_none_or(|valid| valid.get(*row as usize));
    let mut order: Vec<_> = (0..values.len() as u32).filter(is_valid).collect();
    order.sort_unstable_by_key(|&row| values[row as usize].rank());
    let mut places = vec![0; values.len()];
    order.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);

    let (mut present, mut last) = (FenwickTree { sums: vec![0; order.len() + 1], total: 0 }, 0..0);
    for frame in frames {
        for (rows, change) in [(last.end..frame.end, 1), (last.start..frame.start, -1)] {
            rows.filter(is_valid).for_each(|row| present.add(places[row as usize], change));
        }
        last = frame.clone();
        visit(present.total as usize, &mut |n| values[order[present.select(n as u32)] as usize]);
    }
}

/// Counts at places, with sums over powers of two of them.
struct FenwickTree {
    sums: Vec<u32>,
    total: u32,
}

impl FenwickTree {
    fn add(&mut self, place: u32, change: i32) {
        let mut at = place as usize + 1;
        while let Some(sum) = self.sums.get_mut(at) {
            *sum = sum.wrapping_add_signed(change);
            at += 1 << at.trailing_zeros();
        }
        self.total = self.total.wrapping_add_signed(change);
    }

    /// The place of the one that has `before` before it.
    fn select(&self, mut before: u32) -> usize {
        (0..=self.sums.len().ilog2()).rev().fold(0, |place, bit| {
            match self.sums.get(place + (1 << bit)) {
                Some(&sum) if sum <= before => {
                    before -= sum;
                    place + (1 << bit)
                }
                _ => place,
            }
        })
    }
}
