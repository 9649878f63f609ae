//! Row groups whose pages do not fit the memory budget.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::*;
use parquet::basic::Encoding;
use parquet::file::properties::WriterProperties;
use photic_expr::{col, lit};
use photic_kernels::MemoryPool;
use photic_kernels::memory::FixedPool;

use crate::harness::{Folder, check, encode, request};

const ROWS: i64 = 14_000;

#[test]
fn pages_are_read_again_and_give_the_same_rows() {
    let column = |at: i64| -> (String, ArrayRef) {
        let values = (0..ROWS).map(|row| (row % 11 != at % 22).then_some(row * 7919 % 10_007 + at));
        let values: ArrayRef = match at % 2 {
            0 => Arc::new(Int64Array::from_iter(values)),
            _ => Arc::new(StringArray::from_iter(values.map(|it| Some(format!("{:020}", it?))))),
        };
        (format!("c{at}"), values)
    };
    let rows = RecordBatch::try_from_iter((0..40).map(column)).unwrap();
    // The last columns are those that let go: one for the Arrow reader, and two with no dictionary.
    let mut properties =
        WriterProperties::builder().set_column_encoding("c39".into(), Encoding::DELTA_BYTE_ARRAY);
    for plain in ["c37", "c38", "c39"] {
        properties = properties.set_column_dictionary_enabled(plain.into(), false);
    }
    let folder = Folder::new(true);
    folder.put("a.parquet", encode(&rows, properties.build()));
    let source = folder.open().unwrap();

    for filter in [None, Some(col("c0").gt(lit(5000)))] {
        let [roomy, tight] = [usize::MAX, 8 << 20].map(|limit| {
            let (mut request, pool) =
                (request(&source, filter.as_ref()), Arc::new(FixedPool::new(limit)));
            request.memory = pool.clone();
            check(&source, &request, &rows, "wide");
            assert_eq!(pool.reserved(), 0);
            request.counters.bytes_read.load(Relaxed)
        });
        assert!(tight > roomy * 5 / 4, "{tight} bytes were read, against {roomy}");
    }
}
