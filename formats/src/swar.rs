//! Eight bytes of text at once, in one integer whose lowest byte is the first (SWAR).
//!
//! A loop over the bytes of a short value mispredicts its own end, which costs more than these do.

/// A word with `byte` in each place.
const fn each(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// One to eight `bytes`, and zeros after them.
#[inline(always)]
pub(crate) fn load(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first))
                | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4))
        }
        _ => {
            [0, len / 2, len - 1].iter().fold(0, |all, &at| all | u64::from(bytes[at]) << (8 * at))
        }
    }
}

/// Whether two slices of one length are the same. Short ones need no call.
#[inline(always)]
pub(crate) fn are_equal(one: &[u8], other: &[u8]) -> bool {
    match one.len() {
        1..8 => load(one) == load(other),
        8..=16 => {
            one.first_chunk::<8>() == other.first_chunk()
                && one.last_chunk::<8>() == other.last_chunk()
        }
        _ => one == other,
    }
}

/// The high bit of each byte that is below `limit`, which is at most 128.
#[inline(always)]
pub(crate) fn below(word: u64, limit: u8) -> u64 {
    !(((word & each(0x7f)) + each(0x80 - limit)) | word) & each(0x80)
}

/// The high bit of each byte that is `byte`.
#[inline(always)]
pub(crate) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ each(byte), 1)
}

/// The high bit of each byte that is no digit.
#[inline(always)]
pub(crate) fn not_digits(word: u64) -> u64 {
    below(word ^ each(b'0'), 10) ^ each(0x80)
}

/// The place of the first byte that `marks` has, or 8.
#[inline(always)]
pub(crate) fn first(marks: u64) -> usize {
    marks.trailing_zeros() as usize / 8
}

/// Eight decimal digits, a byte each.
#[derive(Clone, Copy)]
pub(crate) struct Digits8(u64);

impl Digits8 {
    #[inline(always)]
    pub(crate) fn of(word: u64) -> Option<Self> {
        (not_digits(word) == 0).then_some(Self(word ^ each(b'0')))
    }

    /// The first one to eight bytes of `word`, after zeros.
    #[inline(always)]
    pub(crate) fn of_first(word: u64, count: usize) -> Option<Self> {
        Self::of(((word ^ each(b'0')) << (8 * (8 - count))) ^ each(b'0'))
    }

    /// The numbers that they make two by two.
    #[inline(always)]
    pub(crate) fn pairs(self) -> [u32; 4] {
        let tens = self.0 * 10 + (self.0 >> 8);
        [0, 16, 32, 48].map(|shift| u32::from((tens >> shift) as u8))
    }

    #[inline(always)]
    pub(crate) fn value(self) -> u32 {
        let pairs = (self.0 * 10 + (self.0 >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        fours as u32 * 10_000 + (fours >> 32) as u32
    }
}
