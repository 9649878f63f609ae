//! Declares the order of a Parquet file's statistics in a way that older readers know.
//!
//! The `parquet` crate gives every float column `IEEE_754_TOTAL_ORDER` and has no setting for it.
//! Readers from before that order refuse the whole file, so it is changed in the written bytes.
//! The orders are the footer's last field:
//!
//! ```text
//! .. | order 0 0 | order 0 0 | 0 | footer length, 4 bytes | PAR1
//! ```

use parquet::errors::{ParquetError, Result};

/// An order is a union of empty structs, so in Thrift it is a field's header and two ends.
const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
const IEEE_754_TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];

const BYTES_AFTER_ORDERS: usize = 9;

/// Gives `TYPE_ORDER` to each of the `leaves` columns of a file that the crate has just finished.
/// `tail` is the file's end, with all of its footer.
pub fn declare_type_order(tail: &mut [u8], leaves: usize) -> Result<()> {
    let unknown = || ParquetError::General("the footer does not end with its column orders".into());
    let end = tail.len().checked_sub(BYTES_AFTER_ORDERS).ok_or_else(unknown)?;
    let start = end.checked_sub(leaves * TYPE_ORDER.len()).ok_or_else(unknown)?;
    for order in tail[start..end].as_chunks_mut().0 {
        match *order {
            TYPE_ORDER | IEEE_754_TOTAL_ORDER => *order = TYPE_ORDER,
            _ => return Err(unknown()),
        }
    }
    Ok(())
}
