//! Our Snappy decoder against the `snap` crate, on any bytes and on their compressed form.

#![no_main]

use photic_kernels::SimdLevel;
use photic_kernels::decode::{snappy_decompress, snappy_in_place};
use snap::raw::{Decoder, Encoder, decompress_len};

const MAX_PAGE_BYTES: usize = 1 << 17;

fn agree(block: &[u8]) {
    let len = decompress_len(block).unwrap_or(0).min(MAX_PAGE_BYTES);
    let mut expected = vec![0; len];
    let is_sound = Decoder::new().decompress(block, &mut expected).is_ok();
    for level in SimdLevel::available() {
        let mut page = vec![0xa5; len];
        let outcome = snappy_decompress(level, block, &mut page);
        // We also take a length that is padded past five bytes, which `snap` refuses.
        assert!(outcome.is_ok() == is_sound || decompress_len(block).is_err(), "{level:?}");
        assert!(!is_sound || page == expected, "{level:?}");
    }
    assert!(!is_sound || snappy_in_place(block).is_none_or(|page| page == expected));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    agree(bytes);
    agree(&Encoder::new().compress_vec(bytes).unwrap());
});
