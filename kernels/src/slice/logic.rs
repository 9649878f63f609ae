//! Combines masks of the same length.

use fearless_simd::prelude::*;

use super::lane::load;
use crate::SimdLevel;

macro_rules! logic {
    ($($(#[$doc:meta])* $name:ident = |$a:ident, $b:ident| $op:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(level: SimdLevel, left: &[u64], right: &[u64], out: &mut [u64]) {
            #[inline(always)]
            fn combine<S: Simd>(simd: S, left: &[u64], right: &[u64], out: &mut [u64]) {
                let len = S::u64s::LEN;
                let vectors = left.chunks_exact(len).zip(right.chunks_exact(len));
                for (out, (left, right)) in out.chunks_exact_mut(len).zip(vectors) {
                    let ($a, $b): (S::u64s, S::u64s) = (load(simd, left, 0), load(simd, right, 0));
                    $op.store_slice(out);
                }
                for at in out.len() - out.len() % len..out.len() {
                    let ($a, $b) = (left[at], right[at]);
                    out[at] = $op;
                }
            }
            assert!(left.len() == out.len() && right.len() == out.len(), "the masks are as long");
            dispatch!(level, simd => combine(simd, left, right, out));
        }
    )*};
}

logic! {
    /// Marks the rows that both masks mark.
    and = |a, b| a & b;
    /// Marks the rows that either mask marks.
    or = |a, b| a | b;
    /// Marks the rows that `left` marks and `right` does not.
    and_not = |a, b| a & !b;
}
