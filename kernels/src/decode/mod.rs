//! The inner loops of Parquet's page decoders.
//!
//! Everything here takes bytes from a file, and so trusts none of them: a length or an offset that
//! points astray gives [`Malformed`], never a panic or a stray access.

mod bitpack;
mod codes;
mod hybrid;
mod malformed;
mod plain;
mod snappy;
mod varint;

pub use codes::{CodeSet, check_codes, spread};
pub use hybrid::Hybrid;
pub use malformed::Malformed;
pub use plain::{big_endian_ints, little_endian_i64s, skip_strings, string_views};
pub use snappy::{snappy_decompress, snappy_in_place};
pub use varint::varint;
