//! JSON: an object for each row.
//!
//! Arrow's reader would take 1.9 for the integer 1, round long numbers and misread characters above
//! U+1FFFF. Here each leaf, at any depth, is read from its text as a field of CSV is.

mod batch_size;
mod columns;
mod framing;
mod speculation;
mod survey;
mod value;
mod write;

pub(crate) use self::columns::batch;
pub(crate) use self::framing::Framing;
pub(crate) use self::survey::Findings;
pub(crate) use self::write::encode;
