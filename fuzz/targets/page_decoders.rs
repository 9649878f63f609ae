//! Any bytes as a dictionary and a data page, under sound headers.

#![no_main]

use parquet::basic::Compression::UNCOMPRESSED;
use photic_fuzz::pages::{allow_caught_panics, scan};

const DATA_V1: usize = 0;
const DICTIONARY: usize = 2;
const DATA_V2: usize = 3;

const PLAIN: usize = 0;
const RUNS: usize = 3;
const CODES: usize = 8;

/// The `DELTA_` encodings and BYTE_STREAM_SPLIT, which go to the Arrow reader after our checks.
const OTHERS: [usize; 4] = [5, 6, 7, 9];

/// Thrift fields that are numbered from one, and are all integers.
fn integers(values: &[usize]) -> Vec<u8> {
    let field = |&value: &usize| {
        let zigzag = value << 1;
        [0x15, zigzag as u8 | 0x80, (zigzag >> 7) as u8 | 0x80, (zigzag >> 14) as u8]
    };
    values.iter().flat_map(field).collect()
}

fn page(kind: usize, details: &[usize], body: &[u8]) -> Vec<u8> {
    let start_of_details = (kind as u8 + 2) << 4 | 0xc;
    let sizes = integers(&[kind, body.len(), body.len()]);
    [&sizes[..], &[start_of_details], &integers(details), &[0, 0], body].concat()
}

type Input<'a> = (u16, [u8; 4], &'a [u8], &'a [u8]);

libfuzzer_sys::fuzz_target!(init: allow_caught_panics(), |input: Input<'_>| {
    let (choices, counts, dictionary, data) = input;
    let [layout, rows, entries, level_bytes] = counts.map(usize::from);
    let encoding = if layout < 192 { [PLAIN, CODES][layout % 2] } else { OTHERS[layout / 4 % 4] };
    let data = match layout / 2 % 2 {
        0 => page(DATA_V1, &[rows, encoding, RUNS, RUNS], data),
        _ => page(DATA_V2, &[rows, 0, rows, encoding, level_bytes, 0], data),
    };
    let pages = [page(DICTIONARY, &[entries, PLAIN], dictionary), data].concat();
    let _ = scan(choices, UNCOMPRESSED, rows as u8, &pages);
});
