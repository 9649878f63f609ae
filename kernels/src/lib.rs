//! Vectors and SIMD kernels for Photic.
//!
//! A [`Batch`](vector::Batch) is one [`Vector`](vector::Vector) a column, and a selection vector that
//! marks the rows that count. [`slice`](mod@slice) holds the kernels, as functions over plain slices,
//! each with a scalar twin that says what it means. Expressions are `photic-expr`'s.

#![expect(unsafe_code, reason = "this crate is where the workspace's unsafe loops are fenced in")]

#[macro_use]
mod simd;

mod comparison;
pub mod context;
pub mod decode;
mod error;
pub mod keys;
pub mod memory;
pub mod pool;
pub mod slice;
pub mod spill;
mod type_name;
mod variant;
pub mod vector;

pub use arrow;
pub use comparison::Comparison;
pub use error::{Error, Result};
pub use memory::MemoryPool;
pub use simd::SimdLevel;
pub use type_name::{sql_type, type_name};
pub use variant::{
    holds_variant, is_variant, variant_type, with_variant_annotations, with_variant_types,
};
