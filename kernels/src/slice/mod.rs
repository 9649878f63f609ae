//! Kernels over plain slices.
//!
//! A *mask* is a slice of words in which bit `i % 64` of word `i / 64` describes row `i`, and the
//! bits past the last row are zero. Kernels know nothing of NULL: they compute on every slot, and
//! the caller combines the result with its validity mask. Slices of the wrong length are a bug in
//! the caller, and panic.

mod arithmetic;
mod ascii;
mod compare;
mod hash;
mod lane;
mod logic;
mod reduce;
pub mod reference;
mod select;
mod select_bits;

pub use arithmetic::{Integer, checked_add, checked_mul, checked_sub, widening_mul, zip_with};
pub use ascii::{count_non_ascii, is_ascii, make_ascii_lowercase, make_ascii_uppercase};
pub use compare::match_views;
pub use compare::{between, compare, in_list};
pub use hash::hash;
pub use hash::mix;
pub(crate) use lane::load;
pub use lane::{Number, Operand};
pub use logic::{and, and_not, or};
pub use reduce::{min_max, sum_f64, sum_i32, sum_i64};
pub use select::{
    blend, compact, expand, gather, gather_bits, mask_to_indices, prefetch, set_bits,
};
pub use select_bits::{compact_bits, expand_bits};
