//! Looks values up in a Bloom filter.

use parquet::basic::Type as Physical;
use parquet::bloom_filter::Sbbf;
use photic_expr::Value;

/// A chunk's Bloom filter, which hashes values as the file stores them.
#[derive(Debug)]
pub(crate) struct Bloom {
    pub(crate) filter: Sbbf,
    pub(crate) physical: Physical,
    pub(crate) fixed_len: usize,
}

impl Bloom {
    pub(super) fn may_have(&self, value: &Value) -> bool {
        match (value, self.physical) {
            (Value::Int(int), Physical::INT32) => self.filter.check(&(*int as i32)),
            (Value::Int(int), Physical::INT64) => self.filter.check(&(*int as i64)),
            (Value::Int(int), Physical::FIXED_LEN_BYTE_ARRAY) if self.fixed_len <= 16 => {
                self.filter.check(&int.to_be_bytes()[16 - self.fixed_len..])
            }
            (Value::Bytes(bytes), Physical::BYTE_ARRAY) => self.filter.check(&bytes[..]),
            // Equal floats can differ in their bits.
            _ => true,
        }
    }
}
