//! Any text as a file's statistics, and as each column's bounds in sound ones.

#![no_main]

use photic_fuzz::log::{TYPES, add_with, read};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let with_bounds = |value: &str| {
        let all = TYPES.map(|name| format!(r#""{name}":{value}"#)).join(",");
        format!(r#"{{"minValues":{{{all}}},"maxValues":{{{all}}},"nullCount":{{{all}}}}}"#)
    };
    // One form an input, since reading a table takes far longer than trying another.
    let stats = match text.len() % 3 {
        0 => text.to_owned(),
        1 => with_bounds(text),
        _ => with_bounds(&json!(text).to_string()),
    };
    // Statistics only save work, so bad ones must not keep a table from opening.
    read(&[], add_with("stats", stats.into()), &[]).unwrap();
});
