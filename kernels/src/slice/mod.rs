//! Kernels over plain slices.
//!
//! A *mask* is a slice of words in which bit `i % 64` of word `i / 64` describes row `i`, and the
//! bits past the last row are zero. Kernels know nothing of NULL: they compute on every slot, and
//! the caller combines the result with its validity mask. Slices of the wrong length are a bug in
//! the caller, and panic.

pub(crate) mod arithmetic;
mod ascii;
mod compare;
mod hash;
mod lane;
mod logic;
mod reduce;
#[doc(hidden)]
pub mod reference;
pub(crate) mod select;

pub use arithmetic::{Integer, checked_add, checked_mul, checked_sub, widening_mul};
pub use ascii::{is_ascii, make_ascii_lowercase, make_ascii_uppercase};
#[doc(hidden)]
pub use compare::match_views;
pub use compare::{between, compare, in_list};
pub use hash::hash;
#[doc(hidden)]
pub use hash::mix;
pub use lane::{Number, Operand};
pub use logic::{and, and_not, or};
pub use reduce::{min_max, sum_f64, sum_i32, sum_i64};
#[doc(hidden)]
pub use select::{blend, compact_bits, expand_bits, gather_bits, prefetch};
pub use select::{compact, gather, mask_to_indices};
