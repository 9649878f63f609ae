//! Writes small integers in Parquet's hybrid of runs and packed bits.
//!
//! ```text
//! a run      varint(count << 1)       the value, in whole bytes
//! packed     varint(groups << 1 | 1)  groups of 8 values, `width` bytes each, low bits first
//! ```

/// The widest value, in bits.
pub(super) const MAX_WIDTH: usize = 20;

const GROUP: usize = 8;

/// The shortest range of equal values to write as a run. A shorter one saves a few bytes at
/// most, and interrupts the reader's vector loop.
const MIN_RUN: usize = 2 * GROUP;

/// Appends `values`, each of which fits in `width` bits.
pub(super) fn encode(values: &[u32], width: usize, out: &mut Vec<u8>) {
    // Only the last packed group may be padded, so a run starts a whole number of groups on.
    let (mut written, mut next) = (0, 0);
    while let Some(window) = values[next..].first_chunk::<MIN_RUN>() {
        let value = window[0];
        if window.iter().fold(0, |differences, other| differences | other ^ value) != 0 {
            next += GROUP;
            continue;
        }
        pack(&values[written..next], width, out);
        let count = values[next..].iter().take_while(|&&other| other == value).count();
        run(value, count, width, out);
        next += count;
        written = next;
    }
    pack(&values[written..], width, out);
}

pub(super) fn run(value: u32, count: usize, width: usize, out: &mut Vec<u8>) {
    varint(count << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

/// Appends values of one bit that are packed already.
pub(super) fn bits(packed: &[u8], out: &mut Vec<u8>) {
    varint(packed.len() << 1 | 1, out);
    out.extend_from_slice(packed);
}

fn pack(values: &[u32], width: usize, out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    macro_rules! by_width {
        ($($width:literal)*) => { [$(pack_groups::<$width>),*] };
    }
    type Packer = fn(&[[u32; GROUP]], &mut Vec<u8>);
    const PACKERS: [Packer; MAX_WIDTH] =
        by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);

    varint(values.len().div_ceil(GROUP) << 1 | 1, out);
    let (groups, rest) = values.as_chunks();
    PACKERS[width - 1](groups, out);
    if !rest.is_empty() {
        let padded = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        PACKERS[width - 1](&[padded], out);
    }
}

/// With the width a constant, the inner loop unrolls into fixed shifts.
fn pack_groups<const WIDTH: usize>(groups: &[[u32; GROUP]], out: &mut Vec<u8>) {
    out.reserve(groups.len() * WIDTH);
    for group in groups {
        let mut words = [0_u64; MAX_WIDTH.div_ceil(8)];
        for (at, &value) in group.iter().enumerate() {
            let (word, shift) = (at * WIDTH / 64, at * WIDTH % 64);
            words[word] |= u64::from(value) << shift;
            if shift + WIDTH > 64 {
                words[word + 1] |= u64::from(value) >> (64 - shift);
            }
        }
        out.extend_from_slice(&words.map(u64::to_le_bytes).as_flattened()[..WIDTH]);
    }
}

pub(super) fn varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
