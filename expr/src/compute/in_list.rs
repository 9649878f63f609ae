//! Membership in a list of constants, by whichever structure suits the list.

use std::sync::Arc;

use hashbrown::HashSet;

use super::text::{HEAD, retain};
use crate::{Scalar, Value};
use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::slice::{self, Number};
use photic_kernels::vector::{
    Bitmap, Flat, Int, MAX_INLINE, Strings, Values, float_order, make_view, view_len,
};

/// The most numbers, and the most strings, that are compared one by one. Beyond about this many,
/// one lookup a row is faster than one SIMD comparison a value.
const FEW: (usize, usize) = (16, 8);

/// The widest range of integers that gets a bit each: 256 KiB, which stays in the L2 cache.
const DENSE_RANGE: i128 = 1 << 21;

#[derive(Debug)]
pub(crate) struct InList {
    /// Integers and booleans, and floats by their place in the order.
    numbers: Numbers,
    strings: Texts,
    /// With a NULL in the list, a value that is not found may yet be in it.
    has_null: bool,
}

#[derive(Debug)]
enum Numbers {
    /// Those that fit each width. All fit the second.
    Few(Vec<i32>, Vec<i64>),
    /// A bit for each integer from `least`, and then a clear one for all the others.
    Dense {
        least: i128,
        bits: Bitmap,
    },
    Sparse(HashSet<i128>),
}

#[derive(Debug, Default)]
struct Texts {
    /// The views of the values that are inline.
    short: Vec<u128>,
    short_set: HashSet<u128>,
    /// The views of the longer values, of which only length and prefix mean anything.
    long: Vec<u128>,
    long_set: HashSet<Arc<[u8]>>,
}

impl InList {
    pub(crate) fn new(list: &[Scalar]) -> Self {
        let (mut numbers, mut strings) = (Vec::new(), Texts::default());
        for item in list {
            match item.value() {
                Value::Bool(bit) => numbers.push(i128::from(*bit)),
                Value::Int(int) => numbers.push(*int),
                Value::Float(float) => numbers.push(float_order(*float).into()),
                Value::Bytes(bytes) => strings.insert(bytes),
                Value::Null | Value::Opaque(_) => {}
            }
        }
        Self { numbers: Numbers::new(numbers), strings, has_null: list.iter().any(Scalar::is_null) }
    }

    pub(crate) fn test(&self, cx: &Context, flat: &Flat) -> Flat {
        let found = match &flat.values {
            Values::Bytes(strings) => self.strings.test(cx, strings),
            Values::F64(floats) => {
                self.numbers.test(cx, &Values::I64(cx.map(floats, float_order).freeze()))
            }
            Values::Bool(bits) => {
                let [no, yes] = [0, 1].map(|bit| if self.numbers.contains(bit) { !0 } else { 0 });
                bits.combine(cx, bits, |bits, _| (bits & yes) | (!bits & no))
            }
            ints => self.numbers.test(cx, ints),
        };
        let validity =
            Bitmap::intersect(cx, flat.validity.as_ref(), self.has_null.then_some(&found));
        Flat { values: Values::Bool(found), validity }
    }
}

impl Numbers {
    fn new(mut ints: Vec<i128>) -> Self {
        ints.sort_unstable();
        ints.dedup();
        let wide: Vec<i64> = ints.iter().filter_map(|&int| int.try_into().ok()).collect();
        if ints.len() <= FEW.0 && wide.len() == ints.len() {
            return Self::Few(wide.iter().filter_map(|&int| int.try_into().ok()).collect(), wide);
        }
        let (least, greatest) = (ints[0], ints[ints.len() - 1]);
        if greatest.saturating_sub(least) >= DENSE_RANGE || wide.len() < ints.len() {
            return Self::Sparse(ints.into_iter().collect());
        }
        let mut words = Context::default().filled((greatest - least) as usize / 64 + 2, 0u64);
        for offset in ints.iter().map(|int| (int - least) as usize) {
            words[offset / 64] |= 1 << (offset % 64);
        }
        Self::Dense { least, bits: Bitmap::new(words, (greatest - least) as usize + 2) }
    }

    fn contains(&self, int: i128) -> bool {
        match self {
            Self::Few(_, wide) => wide.iter().any(|&item| i128::from(item) == int),
            Self::Dense { least, bits } => bits.get(offset_in(bits, *least, int) as usize),
            Self::Sparse(set) => set.contains(&int),
        }
    }

    fn test(&self, cx: &Context, values: &Values) -> Bitmap {
        fn few<T: Number>(cx: &Context, ints: &[T], list: &[T]) -> Bitmap {
            Bitmap::build(cx, ints.len(), |out| slice::in_list(cx.simd(), ints, list, out))
        }
        match (self, values) {
            (Self::Few(list, _), Values::I32(ints)) => few(cx, ints, list),
            (Self::Few(_, list), Values::I64(ints)) => few(cx, ints, list),
            (Self::Dense { least, bits }, Values::I32(_) | Values::I64(_)) => {
                // Modulo 2^64, a value below the range is far above it.
                let (least, beyond) = (*least as i64, bits.len() as u64 - 1);
                let offset = |int: i64| (int.wrapping_sub(least) as u64).min(beyond) as u32;
                bits.gather(cx, &cx.map(&values.to_ints(cx), offset))
            }
            _ => {
                match_ints!(values, ints => Bitmap::mark(cx, ints, |int| self.contains(int.wide())),
                    _ => unreachable!("the list has the type of the values"),
                )
            }
        }
    }
}

fn offset_in(bits: &Bitmap, least: i128, int: i128) -> u128 {
    (int.wrapping_sub(least) as u128).min(bits.len() as u128 - 1)
}

impl Texts {
    fn insert(&mut self, bytes: &Arc<[u8]>) {
        let view = make_view(bytes, 0, 0, bytes.len());
        if bytes.len() <= MAX_INLINE {
            self.short.extend(self.short_set.insert(view).then_some(view));
        } else {
            self.long.extend(self.long_set.insert(bytes.clone()).then_some(view));
        }
    }

    fn test(&self, cx: &Context, strings: &Strings) -> Bitmap {
        let (level, views) = (cx.simd(), &strings.views);
        let short = if self.short.len() <= FEW.1 {
            Bitmap::build(cx, views.len(), |out| {
                slice::match_views(level, views, !0, &self.short, out)
            })
        } else {
            Bitmap::mark(cx, views, |view| self.short_set.contains(&view))
        };
        let candidates = match self.long.len() {
            0 => return short,
            count if count <= FEW.1 => Bitmap::build(cx, views.len(), |out| {
                slice::match_views(level, views, HEAD, &self.long, out);
            }),
            _ => Bitmap::mark(cx, views, |view| view_len(view) > MAX_INLINE),
        };
        short.or(cx, &retain(cx, &candidates, |row| self.long_set.contains(strings.get(row))))
    }
}
