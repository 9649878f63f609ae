//! Columns in memory.
//!
//! A [`Batch`] is a few thousand rows as one [`Vector`] a column. A vector is [`Flat`], constant
//! or dictionary-coded, and does not know its SQL type: the plan does. That leaves kernels few
//! cases to handle, since every type falls into one of five [`Layout`]s. Dates, decimals and
//! integers of every size are all just integers, held in 32, 64 or 128 bits as each batch needs.
//!
//! Vectors own reference-counted buffers, so clones and slices are cheap and nothing dangles.

mod batch;
mod bitmap;
mod builder;
mod encoded;
mod export;
mod flat;
mod import;
mod layout;
mod size;
mod strings;
mod strings_builder;
mod value;

pub use batch::Batch;
pub use bitmap::{Bitmap, BitmapBuilder};
pub use builder::{FlatBuilder, Growing};
pub use encoded::Vector;
pub use flat::{Flat, Int, Values};
pub use layout::{Layout, Width, int_bounds};
pub use size::{copied_bytes, without_excess};
pub use strings::{MAX_INLINE, Strings, make_view, view_bytes, view_len};
pub use strings_builder::{Block, StringsBuilder};
pub use value::Value;

pub use crate::comparison::float_order;
