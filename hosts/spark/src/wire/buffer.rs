//! What every buffer of data has.

use photic_kernels::{Error, Result};

/// Every buffer of data starts with its own length in bytes and its count of rows, as two `u32`s.
pub(crate) const HEADER_BYTES: usize = 8;

/// Fills in the header for which `buffer` has left room.
pub(super) fn seal(mut buffer: Vec<u8>, rows: usize) -> Result<Vec<u8>> {
    let len = i32::try_from(buffer.len()).map_err(|_| {
        Error::out_of_memory("a batch for the JVM", buffer.len(), i32::MAX as usize)
    })?;
    buffer[..4].copy_from_slice(&len.to_le_bytes());
    buffer[4..HEADER_BYTES].copy_from_slice(&(rows as u32).to_le_bytes());
    Ok(buffer)
}

pub(super) fn row_count(buffer: &[u8]) -> usize {
    bytemuck::pod_read_unaligned::<u32>(&buffer[4..HEADER_BYTES]) as usize
}

/// Adds zeros up to a whole word.
pub(super) fn pad(buffer: &mut Vec<u8>) {
    buffer.resize(buffer.len().next_multiple_of(8), 0);
}
