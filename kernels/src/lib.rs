//! Vectors, SIMD kernels and expression evaluation for Photic.
//!
//! The public face is small: [`Expr`] describes a computation, and [`slice`](mod@slice) holds the
//! kernels that run it, as functions over plain slices. The vectors and batches in between are
//! shared with Photic's other crates only.

#![expect(unsafe_code, reason = "this crate is where the workspace's unsafe loops are fenced in")]

#[macro_use]
mod simd;

mod error;
pub mod slice;

#[doc(hidden)]
pub mod context;
#[doc(hidden)]
pub mod decode;
#[doc(hidden)]
pub mod expr;
#[doc(hidden)]
pub mod keys;
#[doc(hidden)]
pub mod memory;
#[doc(hidden)]
pub mod pool;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod vector;

pub use arrow;
pub use error::{Error, Result};
pub use expr::{Comparison, DatePart, Expr, Scalar, ScalarFunction, SortKey, col, lit};
pub use memory::MemoryPool;
pub use simd::SimdLevel;
