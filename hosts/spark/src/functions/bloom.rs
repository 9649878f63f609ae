//! Tests keys against the Bloom filters that Spark injects as runtime filters.
//!
//! ```text
//! filter = version | hashes a key | seed, from version 2 | words | the words     all big-endian
//! ```

use photic_expr::{Definition, DefinitionBuilder, Kernel, Value, murmur3};
use photic_kernels::vector::{Bitmap, Values};
use photic_kernels::{Error, Result};

/// Takes the filter, which is a constant by the time that the plan runs, and a key's hash.
pub(super) fn might_contain(start: DefinitionBuilder) -> Definition {
    start.cannot_fail().cost(30).kernel(|site| {
        let filter = match site.args[0].constant.map(|it| it.value()) {
            Some(Value::Bytes(bytes)) => Some(BloomFilter::parse(bytes)?),
            _ => None,
        };
        Ok(Kernel::new(move |call| {
            let keys = call.column(1)?.values.to_ints::<i64>(call.cx);
            let passes = |key| filter.as_ref().is_some_and(|filter| filter.might_contain(key));
            Ok(Values::Bool(Bitmap::mark(call.cx, &keys, passes)).into())
        }))
    })
}

struct BloomFilter {
    is_first_version: bool,
    hashes: i32,
    seed: u32,
    words: Vec<u64>,
}

impl BloomFilter {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let header: Vec<_> =
            bytes.as_chunks().0.iter().take(4).map(|it| i32::from_be_bytes(*it)).collect();
        let (is_first_version, hashes, seed, words) = match header[..] {
            [1, hashes, _, _] => (true, hashes, 0, &bytes[12..]),
            [2, hashes, seed, _] => (false, hashes, seed, &bytes[16..]),
            _ => (false, 0, 0, &[][..]),
        };
        let words: Vec<_> = words.as_chunks().0.iter().map(|it| u64::from_be_bytes(*it)).collect();
        if words.is_empty() {
            let remedy = "set spark.sql.optimizer.runtime.bloomFilter.enabled to false";
            return Err(Error::Unsupported(format!(
                "a Bloom filter has an unknown form; {remedy}"
            )));
        }
        Ok(Self { is_first_version, hashes, seed: seed.cast_unsigned(), words })
    }

    fn might_contain(&self, key: i64) -> bool {
        let first = murmur3(&key.to_le_bytes(), self.seed);
        let (first, step) = (first.cast_signed(), murmur3(&key.to_le_bytes(), first).cast_signed());
        (1..=self.hashes).all(|turn| {
            let hash = match self.is_first_version {
                true => first.wrapping_add(turn.wrapping_mul(step)).into(),
                false => i64::from(first) * i64::from(i32::MAX) + i64::from(turn) * i64::from(step),
            };
            let bit = if hash < 0 { !hash } else { hash } as usize % (64 * self.words.len());
            self.words[bit / 64] >> (bit % 64) & 1 != 0
        })
    }
}
