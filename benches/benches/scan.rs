//! Decompression against the `snap` crate, and whole scans against the Arrow reader, on one thread.

use std::fs::File;
use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use futures::executor::block_on_stream;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use photic::scan::ParquetSource;
use photic::txlog::Location;
use photic_expr::source::{MorselSource, ScanRequest};
use photic_expr::{Expr, col, lit};
use photic_kernels::SimdLevel;
use photic_kernels::context::{Context, ExecutionOptions, FastPath};
use photic_kernels::decode::snappy_decompress;
use photic_kernels::memory::FixedPool;
use photic_kernels::vector::Batch;
use rand::prelude::*;
use tpchgen::generators::LineItemGenerator;
use tpchgen_arrow::LineItemArrow;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// About the values in a full dictionary page.
const PAGE_VALUES: u64 = 100_000;

/// About 600,000 rows.
const SCALE: f64 = 0.1;

fn snappy(criterion: &mut Criterion) {
    let rng = &mut StdRng::seed_from_u64(0);
    let comments = LineItemGenerator::new(SCALE, 1, 1).into_iter().take(30_000).flat_map(|item| {
        (item.l_comment.len() as u32).to_le_bytes().into_iter().chain(item.l_comment.bytes())
    });
    let pages: [(_, Vec<u8>); 3] = [
        ("sorted keys", (0..PAGE_VALUES).flat_map(|key| (key + (1 << 24)).to_le_bytes()).collect()),
        (
            "scattered keys",
            (0..PAGE_VALUES)
                .flat_map(|_| rng.random_range(0..2_000_000u64).to_le_bytes())
                .collect(),
        ),
        ("text", comments.collect()),
    ];
    for (name, mut page) in pages {
        let block = snap::raw::Encoder::new().compress_vec(&page).unwrap();
        let mut group = criterion.benchmark_group(format!("snappy/{name}"));
        group.throughput(Throughput::Bytes(page.len() as u64));
        group.bench_function("photic", |bench| {
            bench.iter(|| snappy_decompress(SimdLevel::best(), &block, &mut page).unwrap());
        });
        group.bench_function("snap", |bench| {
            bench.iter(|| snap::raw::Decoder::new().decompress(&block, &mut page).unwrap());
        });
    }
}

fn scans(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let mut items = LineItemArrow::new(LineItemGenerator::new(SCALE, 1, 1)).peekable();
    let schema = items.peek().unwrap().as_ref().unwrap().schema();
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(120_000));
    let file = File::create(folder.path().join("items.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, schema.clone(), Some(properties.build())).unwrap();
    items.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    let rows = writer.close().unwrap().file_metadata().num_rows();

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let location = Location::local(folder.path()).unwrap();
    let source = runtime
        .block_on(ParquetSource::from_location(&location, runtime.handle().clone()))
        .unwrap();
    let cases: [(_, &[&str], Option<Expr>); 5] = [
        ("small dictionaries", &["l_quantity", "l_shipdate", "l_shipmode"], None),
        ("large dictionaries", &["l_orderkey", "l_extendedprice"], None),
        ("text", &["l_comment"], None),
        ("half the rows", &["l_tax", "l_suppkey"], Some(col("l_quantity").lt(lit(26)))),
        (
            "few rows",
            &["l_tax", "l_suppkey"],
            Some(col("l_quantity").lt(lit(9)).and(col("l_shipmode").eq(lit("AIR")))),
        ),
    ];
    for (name, columns, filter) in cases {
        let mut group = criterion.benchmark_group(format!("scan/{name}"));
        group.throughput(Throughput::Elements(rows.cast_unsigned()));
        let own = ExecutionOptions::default();
        for (decoders, options) in [("photic", own), ("arrow", own.without(FastPath::OwnDecoders))]
        {
            let request = ScanRequest {
                columns: columns.iter().map(|name| schema.index_of(name).unwrap()).collect(),
                filter: filter
                    .as_ref()
                    .map(|filter| filter.bind(&source.schema()).unwrap().folded()),
                runtime_filters: Vec::new(),
                limit: None,
                workers: 1,
                options,
                memory: FixedPool::unlimited(),
                spill_dir: None,
                counters: Arc::default(),
            };
            let (cx, mut batch) = (Context::new(options), Batch::default());
            group.bench_function(decoders, |bench| {
                bench.iter(|| {
                    for morsel in block_on_stream(source.scan(request.clone()).unwrap()) {
                        let mut morsel = morsel.unwrap();
                        while morsel.next(&cx, &mut batch).unwrap() {
                            black_box(&batch);
                        }
                    }
                });
            });
        }
    }
}

criterion_group!(benches, snappy, scans);
criterion_main!(benches);
