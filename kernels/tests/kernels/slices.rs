//! Every slice kernel against its reference, at every SIMD level.

use std::fmt::Debug;

use photic_kernels::slice::Operand::{Column, Constant};
use photic_kernels::slice::{self, Integer, Number, reference};
use photic_kernels::vector::Bitmap;
use photic_kernels::{Comparison, SimdLevel};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::harness::{check, or_in_miri};

const CASES: u32 = 100;

/// Runs a kernel and its reference on copies of `$out`. They must write and return the same.
macro_rules! agree {
    ($kernel:ident($($arg:expr),*) into $out:expr) => {
        let mut expected = $out;
        let returned = reference::$kernel($($arg,)* &mut expected);
        for level in SimdLevel::available() {
            let mut out = $out;
            let result = slice::$kernel(level, $($arg,)* &mut out);
            assert_eq!((&result, &out), (&returned, &expected), "{} at {level:?}", stringify!($kernel));
        }
    };
    // Printed, so that NaN is itself and the zeros differ.
    ($kernel:ident($($arg:expr),*)) => {
        let expected = format!("{:?}", reference::$kernel($($arg),*));
        for level in SimdLevel::available() {
            let result = format!("{:?}", slice::$kernel(level, $($arg),*));
            assert_eq!(result, expected, "{} at {level:?}", stringify!($kernel));
        }
    };
}

/// Rows, and an offset to slice them at, so that loads meet every alignment and every tail.
fn rows<T: Debug>(row: impl Strategy<Value = T>) -> impl Strategy<Value = (Vec<T>, usize)> {
    (vec(row, or_in_miri(0, 130)..or_in_miri(330, 140)), 0..66usize).prop_map(|(rows, offset)| {
        let offset = offset.min(rows.len());
        (rows, offset)
    })
}

fn i32s() -> impl Strategy<Value = i32> + Clone {
    prop_oneof![4 => -3..4, 1 => any::<i32>(), 1 => select(&[i32::MIN, i32::MIN + 1, i32::MAX])]
}

fn i64s() -> impl Strategy<Value = i64> + Clone {
    prop_oneof![4 => i32s().prop_map(i64::from), 1 => any::<i64>(), 1 => select(&[i64::MIN, i64::MAX])]
}

fn finite_f64s() -> impl Strategy<Value = f64> + Clone {
    prop_oneof![select(&[0.0, -0.0, 1.0, 5e-324]), 0.0..1e9]
}

fn f64s() -> impl Strategy<Value = f64> + Clone {
    let special = select(&[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.0]);
    prop_oneof![2 => finite_f64s(), 1 => special]
}

/// A mask to be overwritten.
fn stale(rows: usize) -> Vec<u64> {
    vec![0xA5A5_A5A5_A5A5_A5A5; rows.div_ceil(64)]
}

fn comparisons<T: Number + Debug>(value: impl Strategy<Value = T> + Clone) {
    use Comparison::*;
    let inputs = (rows((value.clone(), value.clone())), vec(value, 2..11));
    check(CASES, inputs, |((pairs, offset), list)| {
        let (left, right): (Vec<T>, Vec<T>) = pairs.into_iter().unzip();
        let (left, right) = (&left[offset..], &right[offset..]);
        for comparison in [Eq, NotEq, Lt, LtEq, Gt, GtEq] {
            agree!(compare(left, comparison, Column(right)) into stale(left.len()));
            agree!(compare(left, comparison, Constant(list[0])) into stale(left.len()));
        }
        agree!(between(left, list[0], list[1]) into stale(left.len()));
        agree!(between(left, list[1], list[0]) into stale(left.len()));
        agree!(in_list(left, &list[2..]) into stale(left.len()));
        agree!(min_max(left));
    });
}

#[test]
fn comparisons_and_extremes() {
    comparisons(i32s());
    comparisons(i64s());
    comparisons(f64s());
    comparisons(finite_f64s());
}

#[test]
fn a_lone_extreme_is_found_wherever_it_is() {
    for at in (0..140).step_by(or_in_miri(1, 139)) {
        for extreme in [f64::NAN, -2.0, 2.0] {
            let mut values = [1.0; 140];
            values[at] = extreme;
            agree!(min_max(&values));
        }
    }
}

#[test]
fn sums() {
    check(CASES, rows((i32s(), i64s(), finite_f64s())), |(rows, offset)| {
        let (narrow, wide, floats): (Vec<_>, Vec<_>, Vec<_>) = rows.into_iter().collect();
        agree!(sum_i32(&narrow[offset..]));
        agree!(sum_i64(&wide[offset..]));
        agree!(sum_f64(&floats[offset..]));
    });
}

#[test]
#[cfg_attr(miri, ignore = "it needs long inputs")]
fn long_sums_of_extreme_values_are_exact() {
    for (narrow, wide) in [(i32::MAX, i64::MAX), (i32::MIN, i64::MIN), (-1, -1)] {
        agree!(sum_i32(&vec![narrow; 140_001]));
        agree!(sum_i64(&vec![wide; 140_001]));
    }
}

/// Small operands with at most one large pair, so that a single lane decides the outcome.
fn arithmetic<T>(large: impl Strategy<Value = T> + Clone)
where
    T: Integer + Into<i128> + TryFrom<i128> + From<i8> + Debug,
{
    let inputs = (
        rows(any::<(i8, i8)>()),
        large.clone(),
        large,
        any::<[prop::sample::Index; 2]>(),
        any::<bool>(),
    );
    check(3 * CASES, inputs, |((pairs, offset), a, b, at, together)| {
        let (mut left, mut right): (Vec<T>, Vec<T>) =
            pairs.iter().map(|&(a, b)| (T::from(a % 2), T::from(b % 2))).unzip();
        if !pairs.is_empty() {
            left[at[0].index(pairs.len())] = a;
            right[at[usize::from(!together)].index(pairs.len())] = b;
        }
        let (left, right) = (&left[offset..], &right[offset..]);
        let sides = [
            (Column(left), Column(right)),
            (Column(left), Constant(b)),
            (Constant(a), Column(right)),
        ];
        macro_rules! agree_unless_overflowed {
            ($($kernel:ident),*) => {$(
                for (a, b) in sides {
                    let (mut expected, mut out) = (left.to_vec(), left.to_vec());
                    let is_exact = reference::$kernel(a, b, &mut expected);
                    for level in SimdLevel::available() {
                        assert_eq!(slice::$kernel(level, a, b, &mut out), is_exact, "{level:?}");
                        assert!(!is_exact || out == expected, "{} at {level:?}", stringify!($kernel));
                    }
                }
            )*};
        }
        agree_unless_overflowed!(checked_add, checked_sub, checked_mul);
    });
}

#[test]
fn checked_arithmetic() {
    arithmetic(prop_oneof![i32s(), 46_339..46_343, select(&[65_536, -65_536, 32_768])]);
    arithmetic(prop_oneof![i64s(), 3_037_000_498..3_037_000_502i64, select(&[1 << 32, -1 << 31])]);
    check(CASES, rows((i32s(), i32s())), |(pairs, offset)| {
        let (left, right): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let (left, right) = (&left[offset..], &right[offset..]);
        agree!(widening_mul(Column(left), Column(right)) into vec![7; left.len()]);
        agree!(widening_mul(Constant(i32::MIN), Column(right)) into vec![7; left.len()]);
    });
}

/// Two columns of bits, the second of which is anything from empty to full.
fn selections() -> impl Strategy<Value = [Bitmap; 2]> {
    let bits = |density| {
        vec(
            (any::<bool>(), prop::bool::weighted(density)),
            or_in_miri(0, 130)..or_in_miri(1200, 200),
        )
    };
    select(&[0.0, 0.02, 0.3, 0.7, 0.99, 1.0]).prop_flat_map(bits).prop_map(|pairs| {
        [pairs.iter().map(|pair| pair.0).collect(), pairs.iter().map(|pair| pair.1).collect()]
    })
}

#[test]
fn mask_logic() {
    check(CASES, selections(), |[bits, mask]| {
        let (rows, marked, bits, mask) = (bits.len(), mask.count(), bits.words(), mask.words());
        agree!(and(bits, mask) into stale(rows));
        agree!(or(bits, mask) into stale(rows));
        agree!(and_not(bits, mask) into stale(rows));
        agree!(compact_bits(bits, mask) into stale(marked));
        agree!(expand_bits(&bits[..marked.div_ceil(64)], mask) into stale(rows));
    });
}

#[test]
fn expansion() {
    fn expand<T: bytemuck::Pod + PartialEq + Debug + From<u16>>(mask: &Bitmap) {
        let values: Vec<T> = (0..mask.count() as u16).map(T::from).collect();
        agree!(expand(&values, mask.words(), T::from(!0)) into vec![T::from(7); mask.len()]);
    }
    check(CASES, selections(), |[_, mask]| {
        expand::<i32>(&mask);
        expand::<f64>(&mask);
        expand::<u128>(&mask);
    });
}

#[test]
fn compaction() {
    /// With no room to spare and with plenty, since the kernels differ between the two.
    fn agree<T: Copy + Default + PartialEq + Debug>(
        marked: usize,
        reference: impl Fn(&mut [T]) -> usize,
        kernel: impl Fn(SimdLevel, &mut [T]) -> usize,
    ) {
        let mut expected = vec![T::default(); marked];
        assert_eq!(reference(&mut expected), marked);
        for (level, spare) in SimdLevel::available().into_iter().flat_map(|l| [(l, 0), (l, 64)]) {
            let mut out = vec![T::default(); marked + spare];
            let count = kernel(level, &mut out);
            assert_eq!(out[..count], expected, "{level:?}");
        }
    }
    fn compact<T: bytemuck::Pod + Default + PartialEq + Debug + From<u16>>(
        mask: &Bitmap,
        offset: usize,
    ) {
        let values: Vec<T> = (0..(offset + mask.len()) as u16).map(T::from).collect();
        let (values, marked, mask) = (&values[offset..], mask.count(), mask.words());
        agree(
            marked,
            |out| reference::compact(values, mask, out),
            |level, out| slice::compact(level, values, mask, out),
        );
    }
    check(CASES, (selections(), 0..66usize), |([_, mask], offset)| {
        compact::<u16>(&mask, offset);
        compact::<i32>(&mask, offset);
        compact::<f64>(&mask, offset);
        compact::<u128>(&mask, offset);
        agree(
            mask.count(),
            |out| reference::mask_to_indices(mask.words(), out),
            |level, out| slice::mask_to_indices(level, mask.words(), out),
        );
    });
}

#[test]
fn blending() {
    fn blend<T: bytemuck::Pod + Default + PartialEq + Debug + From<u16>>(mask: &Bitmap) {
        let from: Vec<T> = (1..=mask.len() as u16).map(T::from).collect();
        agree!(blend(Column(&from), mask.words()) into vec![T::from(0); mask.len()]);
        agree!(blend(Constant(T::from(0)), mask.words()) into from.clone());
    }
    check(CASES, selections(), |[_, mask]| {
        blend::<i32>(&mask);
        blend::<f64>(&mask);
        blend::<u128>(&mask);
    });
}

#[test]
fn gathering() {
    check(CASES, (vec(any::<u64>(), 1..4), rows(any::<u32>())), |(words, (rows, offset))| {
        let below = |len: usize| rows.iter().map(|row| row % len as u32).collect::<Vec<_>>();
        let (slots, bits) = (below(words.len()), below(words.len() * 64));
        agree!(gather(&words, &slots[offset..]) into vec![0; rows.len() - offset]);
        agree!(gather_bits(&words, &bits[offset..]) into stale(rows.len() - offset));
    });
}

#[test]
#[should_panic = "every index is in bounds"]
fn gathering_bits_checks_its_indices() {
    slice::gather_bits(SimdLevel::best(), &[0, 0], &[1, 128], &mut [0]);
}

#[test]
fn hashing() {
    check(CASES, rows((i64s(), any::<u64>())), |(rows, offset)| {
        let (values, seeds): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        agree!(hash(&values[offset..]) into seeds[offset..].to_vec());
    });
}

#[test]
fn views() {
    let view =
        || any::<[bool; 4]>().prop_map(|bits| bytemuck::cast::<_, u128>(bits.map(u32::from)));
    let significant = select(&[u128::MAX, u64::MAX as u128, 0xFF << 32]);
    check(
        CASES,
        (rows(view()), significant, vec(view(), 0..4)),
        |((views, offset), bits, list)| {
            agree!(match_views(&views[offset..], bits, &list) into stale(views.len() - offset));
        },
    );
}

#[test]
fn ascii() {
    check(
        CASES,
        (vec(any::<u8>(), 1..or_in_miri(1300, 300)), any::<prop::sample::Index>()),
        |(bytes, at)| {
            agree!(make_ascii_uppercase() into bytes.clone());
            agree!(make_ascii_lowercase() into bytes.clone());
            agree!(count_non_ascii(&bytes));
            let (at, mut text) = (at.index(bytes.len()), bytes);
            text.iter_mut().for_each(|byte| *byte &= 0x7F);
            agree!(is_ascii(&text[at % 66..]));
            text[at] |= 0x80;
            agree!(is_ascii(&text[at % 66..]));
        },
    );
}
