//! Any text as the partition value of any type.

#![no_main]

use photic_fuzz::log::{TYPES, add_with, read};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: (u8, &str)| {
    let (column, text) = (TYPES[usize::from(input.0) % TYPES.len()], input.1);
    let _ = read(&[column], add_with("partitionValues", json!({column: text})), &[]);
});
