//! Any bytes as a deletion vector, its name, its file, or the bitmap under a right checksum.

#![no_main]

use photic_fuzz::log::{add_with, read};
use serde_json::json;

const MAGICS: [u32; 2] = [1_681_511_376, 1_681_511_377];

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &[u8])| {
    let (choice, rows, bytes) = input;
    let bitmap = [&MAGICS[usize::from(choice % 2)].to_le_bytes(), bytes].concat();
    let (size, checksum) = (bitmap.len() as u32, crc32fast::hash(&bitmap));
    let framed = [&[1], &size.to_be_bytes()[..], &bitmap, &checksum.to_be_bytes()].concat();
    let text = String::from_utf8_lossy(bytes).into_owned();
    let (kind, place, file) = match choice / 2 % 5 {
        0 => ("i", z85::encode(&bitmap), bytes),
        1 => ("i", text, bytes),
        2 => ("u", text, bytes),
        3 => ("p", "memory:///t/vector.bin".into(), bytes),
        _ => ("p", "memory:///t/vector.bin".into(), &framed[..]),
    };
    let vector = json!({
        "storageType": kind, "pathOrInlineDv": place, "sizeInBytes": size, "cardinality": rows,
    });
    let _ = read(&[], add_with("deletionVector", vector), &[("vector.bin", file)]);
});
