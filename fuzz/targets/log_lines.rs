//! Any bytes as a commit.

#![no_main]

libfuzzer_sys::fuzz_target!(|commit: &[u8]| {
    let _ = photic_fuzz::log::read(&[], commit.to_vec(), &[]);
});
