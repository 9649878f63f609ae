//! Any text as a file's statistics, and as each column's bounds in sound ones.

#![no_main]

use photic_fuzz::log::{TYPES, add_with, read};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let with_bounds = |value: &str| {
        let all = TYPES.map(|name| format!(r#""{name}":{value}"#)).join(",");
        format!(r#"{{"minValues":{{{all}}},"maxValues":{{{all}}},"nullCount":{{{all}}}}}"#)
    };
    for stats in [text.to_owned(), with_bounds(text), with_bounds(&json!(text).to_string())] {
        // Statistics only save work, so bad ones must not keep a table from opening.
        read(&[], add_with("stats", stats.into()), &[]).unwrap();
    }
});
