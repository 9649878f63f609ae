//! Any bytes as a column chunk, headers and all.

#![no_main]

use parquet::basic::Compression::{LZ4_RAW, SNAPPY, UNCOMPRESSED, ZSTD};
use photic_fuzz::pages::{allow_caught_panics, scan};

libfuzzer_sys::fuzz_target!(init: allow_caught_panics(), |input: (u16, u8, u8, &[u8])| {
    let (choices, codec, rows, pages) = input;
    let codec = [UNCOMPRESSED, SNAPPY, LZ4_RAW, ZSTD(Default::default())][codec as usize % 4];
    let _ = scan(choices, codec, rows, pages);
});
