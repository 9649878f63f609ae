//! The inner loops of Parquet's page decoders.
//!
//! Everything here takes bytes from a file, and so trusts none of them: a length or an offset that
//! points astray gives [`Malformed`], never a panic or a stray access.

mod bitpack;
mod codes;
mod hybrid;
mod plain;
mod snappy;

pub use codes::{CodeSet, check_codes, spread};
pub use hybrid::Hybrid;
pub use plain::{big_endian_ints, little_endian_i64s, skip_strings, string_views};
pub use snappy::{snappy_decompress, snappy_in_place};

/// What is wrong with some encoded bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

/// Reads the number at `*at`, stored seven bits a byte from the low end, and moves past it.
#[inline(always)]
pub fn varint(data: &[u8], at: &mut usize) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *data.get(*at)?;
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
