//! Every slice kernel against its reference, at every SIMD level.
//!
//! Each slice is an allocation of exactly its length, so that the sanitizer sees any overrun.

#![no_main]

use std::fmt::Debug;

use bytemuck::Pod;
use photic_kernels::slice::Operand::{Column, Constant};
use photic_kernels::slice::{self, Integer, Number, reference};
use photic_kernels::{Comparison, SimdLevel};

/// Runs a kernel and its reference on copies of `$out`. They must write and return the same.
macro_rules! agree {
    ($level:expr, $kernel:ident($($arg:expr),*) into $out:expr) => {{
        let (mut ours, mut theirs) = ($out, $out);
        let returned = slice::$kernel($level, $($arg,)* &mut ours);
        assert_eq!((returned, ours), (reference::$kernel($($arg,)* &mut theirs), theirs));
    }};
    // Printed, so that NaN is itself.
    ($level:expr, $kernel:ident($($arg:expr),*)) => {{
        let (ours, theirs) = (slice::$kernel($level, $($arg),*), reference::$kernel($($arg),*));
        assert_eq!(format!("{ours:?}"), format!("{theirs:?}"));
    }};
}

/// `len` values, made of `bytes` over and over.
fn values<T: Pod>(bytes: &[u8], len: usize) -> Vec<T> {
    let bytes: Vec<u8> = bytes.iter().copied().cycle().take(len * size_of::<T>()).collect();
    bytemuck::pod_collect_to_vec(&bytes)
}

fn mask(bytes: &[u8], rows: usize) -> Vec<u64> {
    let mut words = values::<u64>(bytes, rows.div_ceil(64));
    if let Some(last) = words.last_mut() {
        *last &= u64::MAX >> (rows.wrapping_neg() % 64);
    }
    words
}

fn stale(rows: usize) -> Vec<u64> {
    vec![0xA5A5_A5A5_A5A5_A5A5; rows.div_ceil(64)]
}

struct Case<'a> {
    level: SimdLevel,
    rows: usize,
    left: &'a [u8],
    right: &'a [u8],
}

impl Case<'_> {
    fn columns<T: Pod>(&self) -> (Vec<T>, Vec<T>) {
        (values(self.left, self.rows), values(self.right, self.rows))
    }

    fn comparisons<T: Number + Pod + Debug>(&self) {
        use Comparison::*;
        let (&Self { level, rows, .. }, (left, right)) = (self, self.columns::<T>());
        let list = values::<T>(self.right, 2 + rows % 8);
        for comparison in [Eq, NotEq, Lt, LtEq, Gt, GtEq] {
            agree!(level, compare(&left, comparison, Column(&right)) into stale(rows));
            agree!(level, compare(&left, comparison, Constant(list[0])) into stale(rows));
        }
        agree!(level, between(&left, list[0], list[1]) into stale(rows));
        agree!(level, in_list(&left, &list[2..]) into stale(rows));
        // By value, since either zero may stand for both.
        let (ours, theirs) = (slice::min_max(level, &left), reference::min_max(&left));
        let (ours, theirs) = (ours.map(<[T; 2]>::from), theirs.map(<[T; 2]>::from));
        assert_eq!(ours.is_some(), theirs.is_some());
        if let Some((ours, theirs)) = ours.zip(theirs) {
            let mut same = [0];
            reference::compare(&ours, Eq, Column(&theirs), &mut same);
            assert_eq!(same, [0b11], "{ours:?} and {theirs:?}");
        }
    }

    fn arithmetic<T: Integer + Pod + Into<i128> + TryFrom<i128>>(&self) {
        let ((left, right), constant) = (self.columns::<T>(), values::<T>(self.right, 1)[0]);
        let sides = [
            (Column(&left[..]), Column(&right[..])),
            (Column(&left[..]), Constant(constant)),
            (Constant(constant), Column(&left[..])),
        ];
        macro_rules! agree_unless_overflowed {
            ($($kernel:ident),*) => {$(
                for (a, b) in sides {
                    let (mut ours, mut theirs) = (left.clone(), left.clone());
                    let is_exact = reference::$kernel(a, b, &mut theirs);
                    assert_eq!(slice::$kernel(self.level, a, b, &mut ours), is_exact);
                    assert!(!is_exact || ours == theirs);
                }
            )*};
        }
        agree_unless_overflowed!(checked_add, checked_sub, checked_mul);
    }

    fn moves<T: Pod + Default + PartialEq + Debug>(&self) {
        let (&Self { level, rows, .. }, (left, right)) = (self, self.columns::<T>());
        let mask = mask(self.right, rows);
        let marked = mask.iter().map(|word| word.count_ones() as usize).sum();
        agree!(level, compact(&left, &mask) into vec![T::default(); marked]);
        agree!(level, blend(Column(&left), &mask) into right.clone());
        agree!(level, gather(&left, &self.indices()) into right.clone());
    }

    fn indices(&self) -> Vec<u32> {
        values::<u32>(self.right, self.rows).iter().map(|row| row % self.rows as u32).collect()
    }

    fn masks(&self) {
        let &Self { level, rows, .. } = self;
        let (bits, mask) = (mask(self.left, rows), mask(self.right, rows));
        let marked: usize = mask.iter().map(|word| word.count_ones() as usize).sum();
        agree!(level, and(&bits, &mask) into stale(rows));
        agree!(level, or(&bits, &mask) into stale(rows));
        agree!(level, and_not(&bits, &mask) into stale(rows));
        agree!(level, compact_bits(&bits, &mask) into stale(marked));
        agree!(level, expand_bits(&values(self.left, marked.div_ceil(64)), &mask) into stale(rows));
        agree!(level, gather_bits(&bits, &self.indices()) into stale(rows));
        agree!(level, mask_to_indices(&mask) into vec![0; marked]);
    }

    fn others(&self) {
        let &Self { level, rows, left, right } = self;
        let (narrow, wide) = (self.columns::<i32>(), values::<i64>(left, rows));
        agree!(level, widening_mul(Column(&narrow.0), Column(&narrow.1)) into vec![0; rows]);
        agree!(level, sum_i32(&narrow.0));
        agree!(level, sum_i64(&wide));
        agree!(level, sum_f64(&values(left, rows)));
        agree!(level, hash(&wide) into values::<u64>(right, rows));
        let (views, list) = (values::<u128>(left, rows), values::<u128>(right, 1 + rows % 4));
        agree!(level, match_views(&views, list[0], &list[1..]) into stale(rows));
        agree!(level, is_ascii(&values(left, rows)));
        agree!(level, make_ascii_uppercase() into values::<u8>(left, rows));
        agree!(level, make_ascii_lowercase() into values::<u8>(left, rows));
    }
}

libfuzzer_sys::fuzz_target!(|input: (u8, u16, &[u8], &[u8])| {
    let (kernels, rows, left, right) = input;
    if left.is_empty() || right.is_empty() {
        return;
    }
    for level in SimdLevel::available() {
        let case = Case { level, rows: usize::from(rows) % 600, left, right };
        match kernels % 10 {
            0 => case.comparisons::<i32>(),
            1 => case.comparisons::<i64>(),
            2 => case.comparisons::<f64>(),
            3 => case.arithmetic::<i32>(),
            4 => case.arithmetic::<i64>(),
            5 => case.moves::<u32>(),
            6 => case.moves::<u64>(),
            7 => case.moves::<u128>(),
            8 => case.masks(),
            _ => case.others(),
        }
    }
});
