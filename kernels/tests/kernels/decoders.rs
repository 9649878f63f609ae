//! Page decoders' loops, on sound and on damaged bytes.

use arrow::buffer::Buffer;
use photic_kernels::SimdLevel;
use photic_kernels::decode::{Hybrid, snappy_decompress, snappy_in_place};
use rand::prelude::*;

use crate::harness::or_in_miri;

/// Random runs of `width` bits, written one bit at a time, and the values in them.
fn runs(rng: &mut StdRng, width: usize) -> (Buffer, Vec<u32>) {
    let (mut bytes, mut values) = (Vec::new(), Vec::new());
    for _ in 0..or_in_miri(60, 3) {
        let longest = *[3, 8, 17, or_in_miri(150, 7)].choose(rng).unwrap();
        let (count, is_packed) = (rng.random_range(1..longest), rng.random_bool(0.5));
        let mut value = || (rng.random::<u64>() & ((1 << width) - 1)) as u32;
        match count << 1 | usize::from(is_packed) {
            header @ ..0x80 => bytes.push(header as u8),
            header => bytes.extend([header as u8 | 0x80, (header >> 7) as u8]),
        }
        if is_packed {
            let packed: Vec<_> = (0..count * 8).map(|_| value()).collect();
            let bit = |at: usize| (packed[at / width] >> (at % width) & 1) as u8;
            bytes.extend(
                (0..count * width)
                    .map(|byte| (0..8).map(|at| bit(byte * 8 + at) << at).sum::<u8>()),
            );
            values.extend(packed);
        } else {
            let repeated = value();
            bytes.extend(&repeated.to_le_bytes()[..width.div_ceil(8)]);
            values.extend(std::iter::repeat_n(repeated, count));
        }
    }
    (Buffer::from_vec(bytes), values)
}

#[test]
fn runs_are_read_picked_and_skipped_at_every_width() {
    let widths = (0..=32).step_by(or_in_miri(1, 3)).chain([1].repeat(or_in_miri(10, 1)));
    let cases = widths
        .flat_map(|width| SimdLevel::available().into_iter().map(move |level| (width, level)));
    for (seed, (width, level)) in cases.enumerate() {
        let rng = &mut StdRng::seed_from_u64(seed as u64);
        let (bytes, values) = runs(rng, width);
        let (mut hybrid, mut rest) = (Hybrid::new(bytes, width).unwrap(), &values[..]);
        while let Some(next) = rest
            .split_off(..rng.random_range(1..400).min(rest.len()))
            .filter(|next| !next.is_empty())
        {
            match rng.random_range(0..6) {
                0 => hybrid.skip(next.len()).unwrap(),
                1 => {
                    let mut picked: Vec<_> = (0..next.len() as u32).step_by(7).collect();
                    hybrid.pick(level, next.len(), &mut picked).unwrap();
                    assert!(picked.iter().eq(next.iter().step_by(7)), "width {width}");
                }
                2 | 3 if width == 1 => {
                    let mut mask = vec![0xa5; next.len().div_ceil(64)];
                    hybrid.read_bits(level, next.len(), &mut mask).unwrap();
                    let bits = (0..next.len()).map(|at| (mask[at / 64] >> (at % 64) & 1) as u32);
                    assert!(bits.eq(next.iter().copied()), "seed {seed}");
                }
                4 if width == 1 => {
                    let ones = next.iter().filter(|&&bit| bit == 1).count();
                    assert_eq!(hybrid.count_bits(level, next.len()).unwrap(), ones, "seed {seed}");
                }
                _ => {
                    let mut out = vec![u32::MAX; next.len()];
                    hybrid.read(level, &mut out).unwrap();
                    assert_eq!(out, next, "width {width} at {level:?}");
                }
            }
        }
        assert!(hybrid.read(level, &mut [0]).is_err(), "there are no more values");
    }
}

/// Stretches of what pages hold: small and sorted integers, words, repeats and noise.
fn page(rng: &mut StdRng) -> Vec<u8> {
    const WORDS: [&str; 6] =
        ["a ", "fox ", "deposits ", "https://example.com/a/long/path?", "é", "ironic "];
    let mut page = Vec::new();
    for _ in 0..rng.random_range(0..4) {
        let (kind, bits, period) =
            (rng.random_range(0..7), rng.random_range(4..45), rng.random_range(1..40));
        for count in 0..rng.random_range(0..or_in_miri(700u64, 60)) {
            match kind {
                0 | 1 => page.extend(rng.random_range(0..1u64 << bits).to_le_bytes()),
                2 => page.extend(((count << (bits % 24)) + (0x0102_0304 << 28)).to_le_bytes()),
                6 => page.extend((count * (bits % 3 + 1) + (1 << bits)).to_le_bytes()),
                3 => page.extend(WORDS.choose(rng).unwrap().bytes()),
                4 => page.push((count % period) as u8),
                _ => page.push(rng.random()),
            }
        }
    }
    page
}

/// What we make of `block`, which must be the same at every level and when read in place.
fn decompress(block: &[u8], len: usize) -> Option<Vec<u8>> {
    let at = |level| {
        let mut out = vec![0xa5; len];
        snappy_decompress(level, block, &mut out).ok().map(|()| out)
    };
    let outcome = at(SimdLevel::best());
    assert!(SimdLevel::available().into_iter().rev().skip(1).all(|level| at(level) == outcome));
    if let Some(quoted) = snappy_in_place(block).filter(|quoted| quoted.len() == len) {
        assert_eq!(Some(quoted), outcome.as_deref());
    }
    outcome
}

#[test]
fn snappy_agrees_with_the_snap_crate_on_sound_and_damaged_blocks() {
    let seeds =
        std::env::var("PHOTIC_SEEDS").map_or(or_in_miri(100, 5), |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let rng = &mut StdRng::seed_from_u64(seed);
        let page = page(rng);
        let block = snap::raw::Encoder::new().compress_vec(&page).unwrap();
        assert!(decompress(&block, page.len()).as_ref() == Some(&page), "seed {seed}");
        assert_eq!(decompress(&block, page.len() + 1), None);
        for _ in 0..6 {
            let (mut damaged, at) = (block.clone(), rng.random_range(0..block.len()));
            match rng.random_range(0..5) {
                0 => damaged.truncate(at),
                1 => damaged[at] = 0,
                2 => damaged[at] ^= 1 << rng.random_range(0..8),
                _ => damaged[at] = rng.random(),
            }
            let mut expected = vec![0; page.len()];
            let written = snap::raw::Decoder::new().decompress(&damaged, &mut expected).ok();
            let expected = (written == Some(page.len())).then_some(expected);
            assert!(decompress(&damaged, page.len()) == expected, "seed {seed}, byte {at}");
        }
    }
}

#[test]
fn snappy_that_is_one_literal_is_read_in_place() {
    let rng = &mut StdRng::seed_from_u64(0);
    for len in [1, 60, 61, 300, or_in_miri(40_000, 400)] {
        let noise: Vec<u8> = (0..len).map(|_| rng.random()).collect();
        let block = snap::raw::Encoder::new().compress_vec(&noise).unwrap();
        assert_eq!(snappy_in_place(&block), Some(&noise[..]));
    }
}
