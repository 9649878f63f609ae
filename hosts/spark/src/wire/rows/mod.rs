//! Spark's `UnsafeRow`s, to and from columns.
//!
//! ```text
//! buffer = header, and for each row its length as a u64 and then a struct
//! struct = a NULL bit a field, in words | a word a field | variable parts
//! array  = length: u64 | a NULL bit an item, in words | a slot an item, in words | variable parts
//! map    = bytes of the first array: u64 | array of keys | array of values
//! ```
//!
//! The slot of a variable part is `offset << 32 | length`, from the start of its struct or array.
//! Spark compares and hashes these bytes, so all padding is zero.

mod layout;
mod read;
mod write;

pub(crate) use self::read::read;
pub(crate) use self::write::write;
