//! Integers of varying length (ULEB128).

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
