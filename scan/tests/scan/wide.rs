//! Row groups whose pages do not fit the memory budget.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::*;
use arrow::datatypes::Int64Type;
use futures::executor::block_on_stream;
use parquet::basic::Encoding;
use parquet::file::properties::WriterProperties;
use photic_expr::source::MorselSource;
use photic_expr::{col, lit};
use photic_kernels::MemoryPool;
use photic_kernels::context::Context;
use photic_kernels::memory::FixedPool;
use photic_kernels::vector::Batch;

use crate::harness::{Folder, check, encode, request};

const ROWS: i64 = 14_000;

#[test]
fn pages_are_read_once_if_columns_can_spill_and_else_again() {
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

    let spill_dir = std::env::temp_dir();
    let unwritable = folder.location.disk_path(&folder.location.root().clone().join("a.parquet"));
    let unwritable = unwritable.unwrap();
    for filter in [None, Some(col("c0").gt(lit(5000)))] {
        let cases = [(usize::MAX, &spill_dir), (8 << 20, &spill_dir), (8 << 20, &unwritable)];
        let [roomy, spilled, tight] = cases.map(|(limit, spill_dir)| {
            let (mut request, pool) =
                (request(&source, filter.as_ref()), Arc::new(FixedPool::new(limit)));
            (request.memory, request.spill_dir) = (pool.clone(), Some(spill_dir.as_path().into()));
            check(&source, &request, &rows, "wide");
            assert_eq!(pool.reserved(), 0);
            request.counters.bytes_read.load(Relaxed)
        });
        assert_eq!(spilled, roomy);
        assert!(tight > roomy * 5 / 4, "{tight} bytes were read, against {roomy}");
    }
}

#[test]
fn the_pages_of_nested_columns_are_within_the_budget() {
    let column = |at: i64| -> (String, ArrayRef) {
        let lists = (0..ROWS).map(|row| Some((0..row % 4).map(move |it| Some(row * 4 + it + at))));
        (format!("c{at}"), Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)))
    };
    let rows = RecordBatch::try_from_iter((0..40).map(column)).unwrap();
    let folder = Folder::new(true);
    folder.put("a.parquet", encode(&rows, WriterProperties::default()));
    let source = folder.open().unwrap();
    let [roomy, tight] = [usize::MAX, 8 << 20].map(|limit| {
        let (mut request, pool) = (request(&source, None), Arc::new(FixedPool::new(limit)));
        (request.memory, request.spill_dir) = (pool.clone(), Some(std::env::temp_dir().into()));
        check(&source, &request, &rows, "nested");
        let mut morsel = block_on_stream(source.scan(request).unwrap()).next().unwrap().unwrap();
        assert!(morsel.next(&Context::default(), &mut Batch::default()).unwrap());
        pool.reserved()
    });
    assert!(roomy > 6 << 20 && tight < 3 << 20, "{roomy} bytes were held, and then {tight}");
}
