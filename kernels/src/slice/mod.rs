//! Kernels over plain slices.
//!
//! A *mask* is a slice of words in which bit `i % 64` of word `i / 64` describes row `i`, and the
//! bits past the last row are zero. Kernels know nothing of NULL: they compute on every slot, and
//! the caller combines the result with its validity mask. Slices of the wrong length are a bug in
//! the caller, and panic.

mod lane;
mod reduce;
pub(crate) mod select;

pub use lane::Number;
pub use reduce::{min_max, sum_f64, sum_i32, sum_i64};
pub use select::{compact, gather, mask_to_indices};
#[doc(hidden)]
pub use select::{compact_bits, expand_bits, gather_bits, prefetch};
