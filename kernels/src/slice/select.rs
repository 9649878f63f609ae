//! Picks rows out of a column, by mask or by index.
//!
//! Masks are taken a word at a time. A full word is copied, a sparse one is walked bit by bit, and
//! the rest go through the vector unit's compress instruction.

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::lane::{Blocks, Operand, load, pack, trim_mask};
use crate::SimdLevel;

/// Set bits in a word, per vector that its 64 rows take up, below which walking the bits beats
/// compressing every vector. One compress costs about as much as moving this many single values.
const WALK_BITS_PER_VECTOR: usize = 2;

/// Copies the `values` that `mask` marks to the front of `out`, and returns how many there are.
///
/// The rest of `out` may be overwritten. It is fastest with 64 values to spare.
pub fn compact<T: Pod>(level: SimdLevel, values: &[T], mask: &[u64], out: &mut [T]) -> usize {
    assert_eq!(mask.len(), values.len().div_ceil(64), "the mask has one bit a value");
    use bytemuck::{cast_slice, cast_slice_mut};
    match (size_of::<T>(), align_of::<T>()) {
        (4, 4) => compact_32(level, cast_slice(values), mask, cast_slice_mut(out)),
        (8, 8) => compact_64(level, cast_slice(values), mask, cast_slice_mut(out)),
        _ => level.run(
            #[inline(always)]
            || {
                let blocks = values.chunks(64).zip(mask);
                blocks.fold(0, |count, (block, &word)| count + walk(block, word, &mut out[count..]))
            },
        ),
    }
}

fn compact_32(level: SimdLevel, values: &[u32], mask: &[u64], out: &mut [u32]) -> usize {
    #[inline(always)]
    fn native<S: Simd>(simd: S, values: &[u32], mask: &[u64], out: &mut [u32]) -> usize {
        compress::<S, S::u32s>(simd, values, mask, out)
    }
    dispatch!(level, simd => native(simd, values, mask, out))
}

fn compact_64(level: SimdLevel, values: &[u64], mask: &[u64], out: &mut [u64]) -> usize {
    #[inline(always)]
    fn native<S: Simd>(simd: S, values: &[u64], mask: &[u64], out: &mut [u64]) -> usize {
        compress::<S, S::u64s>(simd, values, mask, out)
    }
    dispatch!(level, simd => native(simd, values, mask, out))
}

/// Copies the values of one word's rows that it marks.
#[inline(always)]
fn walk<T: Copy>(block: &[T], mut word: u64, out: &mut [T]) -> usize {
    let out = &mut out[..word.count_ones() as usize];
    if out.len() == block.len() {
        out.copy_from_slice(block);
        return out.len();
    }
    for slot in out.iter_mut() {
        *slot = block[word.trailing_zeros() as usize];
        word &= word - 1;
    }
    out.len()
}

#[inline(always)]
fn compress<S: Simd, V: SimdBase<S>>(
    simd: S,
    values: &[V::Element],
    mask: &[u64],
    out: &mut [V::Element],
) -> usize {
    // Two lanes a vector never repay the shuffle.
    let walk_below =
        if V::LEN <= 2 || !can_compress(simd) { 64 } else { 64 / V::LEN * WALK_BITS_PER_VECTOR };
    let mut count = 0;
    for (block, &word) in values.chunks(64).zip(mask) {
        let marked = word.count_ones() as usize;
        let out = &mut out[count..];
        match (block.first_chunk::<64>(), out.first_chunk_mut::<64>()) {
            (Some(block), Some(out)) if (walk_below..64).contains(&marked) => {
                for step in (0..64).step_by(V::LEN) {
                    let lanes = V::from_slice(simd, &block[step..step + V::LEN]);
                    let kept = lanes.compress(V::Mask::from_bitmask(simd, word >> step));
                    let at = ((word & ((1 << step) - 1)).count_ones() as usize).min(step);
                    kept.store_slice(&mut out[at..at + V::LEN]);
                }
            }
            _ => _ = walk(block, word, out),
        }
        count += marked;
    }
    count
}

/// Undoes [`compact`]: puts `values` in the rows of `out` that `mask` marks, and `filler` in the others.
pub fn expand<T: Pod>(level: SimdLevel, values: &[T], mask: &[u64], filler: T, out: &mut [T]) {
    #[inline(always)]
    fn lanes<S: Simd, V: SimdBase<S, Element: Pod>, T: Pod>(
        simd: S,
        from: &[T; 64],
        word: u64,
        filler: T,
        out: &mut [T; 64],
    ) {
        let (from, out) = (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(out));
        let filler = V::splat(simd, bytemuck::cast_slice(&[filler])[0]);
        for step in (0..64).step_by(V::LEN) {
            let at = ((word & ((1 << step) - 1)).count_ones() as usize).min(step);
            let spread = load::<S, V>(simd, from, at)
                .expand_merge(V::Mask::from_bitmask(simd, word >> step), filler);
            spread.store_slice(&mut out[step..step + V::LEN]);
        }
    }

    #[inline(always)]
    fn blocks<S: Simd, T: Pod>(simd: S, mut values: &[T], mask: &[u64], filler: T, out: &mut [T]) {
        let width =
            (can_compress(simd) && size_of::<T>() == align_of::<T>()).then_some(size_of::<T>());
        for (out, &word) in out.chunks_mut(64).zip(mask) {
            match (values.first_chunk(), out.first_chunk_mut(), width) {
                (Some(from), Some(out), Some(4)) => {
                    lanes::<S, S::u32s, T>(simd, from, word, filler, out)
                }
                (Some(from), Some(out), Some(8)) => {
                    lanes::<S, S::u64s, T>(simd, from, word, filler, out)
                }
                (Some(from), Some(out), _) if word == !0 => *out = *from,
                _ => {
                    out.fill(filler);
                    set_bits(word).zip(values).for_each(|(row, &value)| out[row] = value);
                }
            }
            values = &values[word.count_ones() as usize..];
        }
    }

    assert_eq!(mask.len(), out.len().div_ceil(64), "the mask has one bit a row");
    dispatch!(level, simd => blocks(simd, values, mask, filler, out));
}

/// Writes the rows that `mask` marks to the front of `out`, and returns how many there are.
///
/// The rest of `out` may be overwritten. It is fastest with 64 values to spare.
pub fn mask_to_indices(level: SimdLevel, mask: &[u64], out: &mut [u32]) -> usize {
    dispatch!(level, simd => indices(simd, mask, out))
}

#[inline(always)]
fn indices<S: Simd>(simd: S, mask: &[u64], out: &mut [u32]) -> usize {
    let lanes = S::u32s::LEN;
    let lane_numbers = S::u32s::from_fn(simd, |lane| lane as u32);
    let mut count = 0;
    for (first_row, &word) in (0u32..).step_by(64).zip(mask) {
        let marked = word.count_ones() as usize;
        let out = &mut out[count..];
        match out.first_chunk_mut::<64>() {
            Some(out) if can_compress(simd) && marked >= 64 / lanes * WALK_BITS_PER_VECTOR => {
                for step in (0..64).step_by(lanes) {
                    let rows = lane_numbers + (first_row + step as u32);
                    let kept = rows.compress(S::mask32s::from_bitmask(simd, word >> step));
                    let at = ((word & ((1 << step) - 1)).count_ones() as usize).min(step);
                    kept.store_slice(&mut out[at..at + lanes]);
                }
            }
            _ => {
                let mut word = word;
                for slot in &mut out[..marked] {
                    *slot = first_row + word.trailing_zeros();
                    word &= word - 1;
                }
            }
        }
        count += marked;
    }
    count
}

/// Sets `out[i]` to `values[rows[i]]`.
pub fn gather<T: Copy>(level: SimdLevel, values: &[T], rows: &[u32], out: &mut [T]) {
    assert_eq!(rows.len(), out.len(), "there is one output an index");
    assert!(all_below(level, rows, values.len()), "every index is in bounds");
    let fetch = |row: u32| {
        // SAFETY: the assertion above checked every index against `values`.
        unsafe { *values.get_unchecked(row as usize) }
    };
    let (row_blocks, row_rest) = rows.as_chunks::<8>();
    let (out_blocks, out_rest) = out.as_chunks_mut::<8>();
    for (out, rows) in out_blocks.iter_mut().zip(row_blocks) {
        *out = rows.map(fetch);
    }
    for (out, &row) in out_rest.iter_mut().zip(row_rest) {
        *out = fetch(row);
    }
}

fn all_below(level: SimdLevel, rows: &[u32], len: usize) -> bool {
    let Ok(len) = u32::try_from(len) else { return true };
    // Compared and not folded to a maximum, which SSE2 has no instruction for.
    dispatch!(level, _ => rows.iter().fold(0, |any, &row| any | -i32::from(row >= len))) == 0
}

/// Sets bit `i` of `out` to bit `rows[i]` of `bits`.
pub fn gather_bits(level: SimdLevel, bits: &[u64], rows: &[u32], out: &mut [u64]) {
    #[inline(always)]
    fn test<S: Simd>(simd: S, words: &[u32], rows: &[u32], out: &mut [u64]) {
        // SAFETY: the assertion below checked every row, and a block's padding repeats the last.
        let fetch = |row: u32| unsafe { *words.get_unchecked(row as usize / 32) };
        let (blocks, mut fetched) = (Blocks::of(rows), [0; 64]);
        for (index, word) in out.iter_mut().enumerate().take(rows.len().div_ceil(64)) {
            let rows = blocks.get(index);
            *word = if is_sse::<S>() {
                // SSE cannot shift each lane by its own amount.
                let bit = |&row: &u32| u64::from(fetch(row) >> (row % 32) & 1);
                rows.iter().rev().map(bit).fold(0, |word, bit| word + word + bit)
            } else if let [low, high] = *words {
                // A small dictionary's bits stay in registers, so there is nothing to fetch.
                let (low, high) = (S::u32s::splat(simd, low), S::u32s::splat(simd, high));
                pack!(S::u32s, |at| {
                    let rows: S::u32s = load(simd, rows, at);
                    ((rows.simd_lt(32).select(low, high) >> (rows & 31)) & 1).simd_eq(1)
                })
            } else {
                fetched.iter_mut().zip(rows).for_each(|(word, &row)| *word = fetch(row));
                pack!(S::u32s, |at| {
                    let rows: S::u32s = load(simd, rows, at);
                    ((load::<S, S::u32s>(simd, &fetched, at) >> (rows & 31)) & 1).simd_eq(1)
                })
            };
        }
    }
    assert!(all_below(level, rows, bits.len() * 64), "every index is in bounds");
    dispatch!(level, simd => test(simd, bytemuck::cast_slice(bits), rows, out));
    trim_mask(out, rows.len());
}

#[inline(always)]
fn is_sse<S: Simd>() -> bool {
    cfg!(any(target_arch = "x86", target_arch = "x86_64")) && S::u32s::LEN == 4
}

/// Whether compress is an instruction or a shuffle. SSE2 has neither, and emulates it slowly.
#[inline(always)]
fn can_compress<S: Simd>(simd: S) -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return simd.level().as_sse4_2().is_some();
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    return !simd.level().is_fallback();
}

/// Copies the rows of `from` that `mask` marks to the same places in `out`.
pub fn blend<T: Pod + Default>(
    level: SimdLevel,
    from: Operand<'_, T>,
    mask: &[u64],
    out: &mut [T],
) {
    #[inline(always)]
    fn lanes<S: Simd, V: SimdBase<S, Element: Pod>, T: Pod>(
        simd: S,
        from: &[T; 64],
        word: u64,
        out: &mut [T; 64],
    ) {
        let (from, out) = (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(out));
        for at in (0..64 / V::LEN).map(|step| step * V::LEN) {
            let (over, under): (V, V) = (load(simd, from, at), load(simd, out, at));
            let chosen = V::Mask::from_bitmask(simd, word >> at).select(over, under);
            chosen.store_slice(&mut out[at..at + V::LEN]);
        }
    }
    #[inline(always)]
    fn blocks<S: Simd, T: Pod + Default>(
        simd: S,
        from: &Blocks<'_, T>,
        mask: &[u64],
        out: &mut [T],
    ) {
        for (index, (out, &word)) in out.chunks_mut(64).zip(mask).enumerate() {
            let from = from.get(index);
            match (out.first_chunk_mut(), size_of::<T>(), align_of::<T>()) {
                (Some(out), 4, 4) if word != 0 => lanes::<S, S::u32s, T>(simd, from, word, out),
                (Some(out), 8, 8) if word != 0 => lanes::<S, S::u64s, T>(simd, from, word, out),
                _ => set_bits(word).for_each(|row| out[row] = from[row]),
            }
        }
    }
    assert_eq!(mask.len(), out.len().div_ceil(64), "the mask has one bit a value");
    let from = Blocks::new(from, out.len());
    dispatch!(level, simd => blocks(simd, &from, mask, out));
}

/// The positions of a word's set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        position
    })
}

/// Asks the CPU to start loading `values[index]`. An index out of bounds is harmless.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and x86-64 always has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}
