//! Any bytes in any part of a Parquet footer.

#![no_main]

use photic_expr::source::MorselSource;
use photic_fuzz::pages::{allow_caught_panics, open, with_footer_changed};

libfuzzer_sys::fuzz_target!(init: allow_caught_panics(), |input: ([u8; 3], &[u8])| {
    let [column, start, len] = input.0.map(usize::from);
    if let Ok(source) = open(with_footer_changed(column, start, len, input.1)) {
        let columns: Vec<_> = (0..source.schema().fields().len()).collect();
        assert_eq!(source.statistics(&columns).columns.len(), columns.len());
    }
});
