//! Picks bits out of a mask by another, and puts them back.

use std::hint::select_unpredictable;

use super::set_bits;
use crate::SimdLevel;

/// Packs the `bits` that `mask` marks into `out`, which has exactly the words to hold them.
pub fn compact_bits(level: SimdLevel, bits: &[u64], mask: &[u64], out: &mut [u64]) {
    dispatch!(level, simd => {
        // The word that is being filled stays in a register, and is stored whether full or not.
        let (level, mut count, mut filling) = (SimdLevel::of(simd), 0, 0);
        for (&bits, &mask) in bits.iter().zip(mask) {
            let Some(word) = out.get_mut(count / 64) else { break };
            let (packed, used) = (extract(level, bits, mask), count % 64);
            *word = filling | packed << used;
            count += mask.count_ones() as usize;
            let is_full = used + mask.count_ones() as usize >= 64;
            filling = select_unpredictable(is_full, packed >> 1 >> (63 - used), *word);
        }
        if let Some(last) = out.get_mut(count / 64) {
            *last = filling;
        }
    });
}

/// Undoes [`compact_bits`]: spreads `bits` over the rows that `mask` marks, and clears the rest.
pub fn expand_bits(level: SimdLevel, bits: &[u64], mask: &[u64], out: &mut [u64]) {
    dispatch!(level, simd => {
        let word = |index: usize| u128::from(bits.get(index).copied().unwrap_or(0));
        let mut count = 0;
        for (out, &mask) in out.iter_mut().zip(mask) {
            let next = (word(count / 64) | word(count / 64 + 1) << 64) >> (count % 64);
            *out = deposit(SimdLevel::of(simd), next as u64, mask);
            count += mask.count_ones() as usize;
        }
    });
}

/// The bits of `word` that `mask` marks, moved to the low end.
#[inline(always)]
fn extract(level: SimdLevel, word: u64, mask: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if level.token().as_avx2().is_some() {
        // SAFETY: the AVX2 token proves x86-64-v3, which includes BMI2.
        return unsafe { std::arch::x86_64::_pext_u64(word, mask) };
    }
    let _ = level;
    // Each bit moves right by the number of holes below it: one binary digit of that a round.
    let (mut word, mut holes) = (word & mask, !mask << 1);
    for round in 0..6 {
        let odd = (0..6).fold(holes, |parity, step| parity ^ parity << (1 << step));
        word = word & !odd | (word & odd) >> (1 << round);
        holes &= !odd;
    }
    word
}

/// The low bits of `word`, moved to where `mask` has its bits.
#[inline(always)]
fn deposit(level: SimdLevel, word: u64, mask: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if level.token().as_avx2().is_some() {
        // SAFETY: the AVX2 token proves x86-64-v3, which includes BMI2.
        return unsafe { std::arch::x86_64::_pdep_u64(word, mask) };
    }
    let _ = level;
    set_bits(mask).enumerate().fold(0, |spread, (from, to)| spread | (word >> from & 1) << to)
}
