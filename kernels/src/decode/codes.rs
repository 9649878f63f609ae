//! What is done with dictionary codes once they are unpacked.

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::Malformed;
use crate::context::Context;
use crate::vector::Bitmap;
use crate::{SimdLevel, slice};

/// Checks that every code names one of a dictionary's `entries`.
pub fn check_codes(level: SimdLevel, codes: &[u32], entries: usize) -> Result<(), Malformed> {
    let largest = dispatch!(level, _ => codes.iter().fold(0, |largest, &code| code.max(largest)));
    if codes.is_empty() || (largest as usize) < entries {
        Ok(())
    } else {
        Err(Malformed("a code is outside its dictionary"))
    }
}

/// Puts `values` in the rows that `validity` marks, in order, and `filler` in the others.
pub fn spread<T: ArrowNativeType + Pod>(
    cx: &Context,
    values: &[T],
    validity: &Bitmap,
    filler: T,
) -> ScalarBuffer<T> {
    let mut out = cx.draft(validity.len());
    slice::expand(cx.simd(), values, validity.words(), filler, &mut out);
    out.freeze()
}

/// The entries of a dictionary that pass a test, in the form that is quickest to look codes up in.
#[derive(Debug)]
pub struct CodeSet(Form);

#[derive(Debug)]
enum Form {
    /// Every entry has this answer.
    Uniform(bool),
    /// A bit for each of at most 32 entries, which fits a vector lane.
    Word(u32),
    /// A byte an entry, padded to a power of two so that a mask keeps lookups in bounds.
    Table(ScalarBuffer<u8>),
}

impl CodeSet {
    /// The entries that `passing` marks.
    pub fn new(cx: &Context, passing: &Bitmap) -> Self {
        Self(if !passing.any() || passing.all() {
            Form::Uniform(passing.any())
        } else if passing.len() <= 32 {
            Form::Word(passing.words()[0] as u32)
        } else {
            let mut table = cx.filled(passing.len().next_power_of_two(), 0u8);
            passing.ones().for_each(|entry| table[entry] = 1);
            Form::Table(table.freeze())
        })
    }

    /// Marks the `codes` that are in the set.
    pub fn mark(&self, cx: &Context, codes: &[u32]) -> Bitmap {
        match &self.0 {
            Form::Uniform(answer) => Bitmap::filled(cx, codes.len(), *answer),
            Form::Word(set) => Bitmap::build(cx, codes.len(), |mask| {
                dispatch!(cx.simd(), simd => mark_by_word(simd, *set, codes, mask));
            }),
            Form::Table(table) => {
                Bitmap::build(cx, codes.len(), |mask| mark_by_table(table, codes, mask))
            }
        }
    }
}

#[inline(always)]
fn mark_by_word<S: Simd>(simd: S, set: u32, codes: &[u32], mask: &mut [u64]) {
    let (blocks, rest) = codes.as_chunks::<64>();
    let sets = S::u32s::splat(simd, set);
    for (word, block) in mask.iter_mut().zip(blocks) {
        let mut marks = 0;
        for step in (0..64).step_by(S::u32s::LEN) {
            let codes = S::u32s::from_slice(simd, &block[step..step + S::u32s::LEN]);
            marks |= ((sets >> codes) & 1).simd_eq(1).to_bitmask() << step;
        }
        *word = marks;
    }
    if !rest.is_empty() {
        mask[blocks.len()] = pack(rest, |code| u64::from(set.wrapping_shr(code) & 1));
    }
}

/// Built for the baseline on purpose: scalar loads beat the gather instructions of most CPUs.
#[inline(never)]
fn mark_by_table(table: &[u8], codes: &[u32], mask: &mut [u64]) {
    let Some(last) = table.len().checked_sub(1) else { return };
    let look_up = |code: u32| u64::from(table[code as usize & last]);
    let (blocks, rest) = codes.as_chunks::<64>();
    for (word, block) in mask.iter_mut().zip(blocks) {
        // Four short chains of additions, which overlap, instead of one long one.
        let quarters = block.as_chunks::<16>().0.iter().rev();
        *word = quarters.fold(0, |word, quarter| word << 16 | pack(quarter, look_up));
    }
    if !rest.is_empty() {
        mask[blocks.len()] = pack(rest, look_up);
    }
}

#[inline(always)]
fn pack(codes: &[u32], bit: impl Fn(u32) -> u64) -> u64 {
    codes.iter().rev().fold(0, |word, &code| word * 2 + bit(code))
}
