//! Seeded files with tiny pages, mixed encodings and every codec, under random filters.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use photic_expr::source::ScanRequest;
use photic_expr::{Expr, Scalar, col, lit};
use photic_kernels::SimdLevel;
use photic_kernels::context::{ExecutionOptions, FastPath};
use rand::prelude::*;

use crate::harness::{Folder, check, encode, request, scan, table};

fn pick<T: Clone>(rng: &mut StdRng, choices: &[T]) -> T {
    choices.choose(rng).unwrap().clone()
}

/// Small numbers that are scattered, ascending or in runs, with NULLs that are the same.
fn keys(rng: &mut StdRng, rows: usize) -> Vec<Option<i64>> {
    let distinct = pick(rng, &[1, 3, 40, 300, 100_000]);
    let (stay, ascends) = (pick(rng, &[0.0, 0.0, 0.9]), rng.random_bool(0.3));
    let (nulls, nulls_stay) =
        (pick(rng, &[0.0, 0.0, 0.05, 0.5, 0.97, 1.0]), pick(rng, &[0.0, 0.98]));
    let (mut key, mut is_null) = (0, false);
    let next = |row| {
        if !rng.random_bool(stay) {
            let ascending = row as i64 * distinct / rows as i64;
            key = if ascends { ascending } else { rng.random_range(0..distinct) } - distinct / 3;
        }
        if !rng.random_bool(nulls_stay) {
            is_null = rng.random_bool(nulls);
        }
        (!is_null).then_some(key)
    };
    (0..rows).map(next).collect()
}

/// Flat values, or lists or maps of them.
fn column(rng: &mut StdRng, rows: usize) -> ArrayRef {
    if rng.random_bool(0.75) {
        return flat_column(rng, rows);
    }
    let (longest, lengths) = (pick(rng, &[1, 4, 40]), keys(rng, rows));
    let nulls = Some(lengths.iter().map(Option::is_some).collect());
    let lengths = lengths.iter().map(|key| key.unwrap_or(0).rem_euclid(longest + 1) as usize);
    let offsets = OffsetBuffer::from_lengths(lengths);
    let count = offsets[rows] as usize;
    let items = flat_column(rng, count);
    let field = |name, items: &ArrayRef, is_optional| {
        Arc::new(Field::new(name, items.data_type().clone(), is_optional))
    };
    let item = field("item", &items, items.null_count() > 0 || rng.random());
    if rng.random() {
        return Arc::new(ListArray::new(item, offsets, items, nulls));
    }
    let keys = (0..count).map(|at| format!("key {}", at % 50));
    let keys: ArrayRef = Arc::new(StringArray::from_iter_values(keys));
    let entries = StructArray::from(vec![(field("key", &keys, false), keys), (item, items)]);
    let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    Arc::new(MapArray::new(entry, offsets, entries, nulls, false))
}

fn flat_column(rng: &mut StdRng, rows: usize) -> ArrayRef {
    let keys = keys(rng, rows);
    let each = || keys.iter().copied();
    // A few large values, so that only some batches can be narrowed.
    let wide = |key: i64, shift: u32| i128::from(key) << if key % 61 == 60 { shift } else { 0 };
    let ints = |shift| Int64Array::from_iter(each().map(|key| Some(wide(key?, shift) as i64)));
    let decimals = |digits, shift| {
        let unscaled = Decimal128Array::from_iter(each().map(|key| Some(wide(key?, shift))));
        Arc::new(unscaled.with_precision_and_scale(digits, 2).unwrap())
    };
    let float = |key: i64| match key % 23 {
        7 => f64::NAN,
        8 => -0.0,
        _ => key as f64 / 10.0,
    };
    let floats = || Float64Array::from_iter(each().map(|key| key.map(float)));
    let text = |key: i64| match key.rem_euclid(11) {
        0 => String::new(),
        1 => format!("{key}{}", "é".repeat(70)),
        2..6 => format!("{key} is longer than a view"),
        _ => key.to_string(),
    };
    let texts = || StringArray::from_iter(each().map(|key| key.map(text)));
    match rng.random_range(0..16) {
        0 => Arc::new(BooleanArray::from_iter(each().map(|key| Some(key? % 2 == 0)))),
        1 => cast(&ints(0), &DataType::Int32).unwrap(),
        2 => Arc::new(ints(30)),
        3 => cast(&ints(0), &DataType::Int16).unwrap(),
        4 => cast(&ints(15), &DataType::UInt32).unwrap(),
        5 => cast(&cast(&ints(0), &DataType::Int32).unwrap(), &DataType::Date32).unwrap(),
        6 => cast(&ints(30), &DataType::Timestamp(TimeUnit::Microsecond, None)).unwrap(),
        7 => decimals(9, 0),
        8 => decimals(18, 30),
        9 => decimals(22, 50),
        10 => decimals(38, 100),
        11 => Arc::new(floats()),
        12 => cast(&floats(), &DataType::Float32).unwrap(),
        13 | 14 => Arc::new(texts()),
        _ => cast(&texts(), &DataType::Binary).unwrap(),
    }
}

/// A random table, and a file of it that is written in a random way.
pub(crate) fn random_file(rng: &mut StdRng, rows: usize) -> (RecordBatch, Vec<u8>) {
    let columns = (0..5).map(|index| {
        let array = column(rng, rows);
        let is_optional = array.null_count() > 0 || rng.random();
        (format!("c{index}"), array, is_optional)
    });
    let table = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
        Compression::LZ4_RAW,
        Compression::LZ4,
        Compression::GZIP(Default::default()),
        Compression::BROTLI(Default::default()),
    ];
    let leaves = ArrowSchemaConverter::new().convert(&table.schema()).unwrap();
    let mut properties = WriterProperties::builder()
        .set_writer_version(pick(rng, &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
        .set_max_row_group_row_count(Some(pick(rng, &[333, 5000])))
        .set_write_batch_size(pick(rng, &[13, 100]))
        .set_data_page_row_count_limit(pick(rng, &[13, 150, 5000]))
        .set_data_page_size_limit(pick(rng, &[300, 1 << 20]))
        .set_dictionary_page_size_limit(pick(rng, &[200, 1 << 20, 1 << 20]))
        .set_statistics_enabled(pick(
            rng,
            &[EnabledStatistics::None, EnabledStatistics::Page, EnabledStatistics::Page],
        ))
        .set_write_page_header_statistics(rng.random())
        .set_statistics_truncate_length(Some(pick(rng, &[2, 300])))
        .set_column_index_truncate_length(Some(pick(rng, &[2, 300])));
    for leaf in leaves.columns() {
        let path = || leaf.path().clone();
        properties = properties
            .set_column_compression(path(), pick(rng, &codecs))
            .set_column_dictionary_enabled(path(), rng.random_bool(0.7));
        if rng.random_bool(0.7) {
            properties = properties.set_column_encoding(path(), Encoding::PLAIN);
        }
        if rng.random_bool(0.3) {
            properties = properties.set_column_bloom_filter_max_ndv(path(), 300);
        }
    }
    let file = encode(&table, properties.build());
    (table, file)
}

fn random_filter(rng: &mut StdRng, table: &RecordBatch, depth: usize) -> Expr {
    if depth > 0 && rng.random_bool(0.6) {
        let [a, b] = [(); 2].map(|()| random_filter(rng, table, depth - 1));
        return pick(
            rng,
            &[a.clone().and(b.clone()), a.clone().and(b.clone()), a.clone().or(b), !a],
        );
    }
    let index = rng.random_range(0..table.num_columns());
    let (array, column) = (table.column(index), col(format!("c{index}")));
    if array.data_type().is_nested() {
        return column.is_not_null();
    }
    let [a, b] =
        [(); 2].map(|()| Scalar::from_array(array, rng.random_range(0..array.len())).unwrap());
    match (rng.random_range(0..13), array.data_type()) {
        (0, _) => column.is_null(),
        (1, _) => column.eq(lit(a)),
        (2, _) => column.not_eq(lit(a)),
        (3, _) => column.lt(lit(a)),
        (4, _) => lit(a).lt(column),
        (5, _) => column.gt_eq(lit(a)),
        (6, _) => column.between(lit(a), lit(b)),
        (7, _) => column.in_list([a, b]),
        (8, _) => column.is_not_distinct_from(lit(a)),
        (_, DataType::Utf8) => {
            column.like(lit(pick(rng, &["1%", "-%", "%view", "2_", "7", "1%é"])))
        }
        (9 | 10, number) if number.is_numeric() => column.cast(DataType::Float64).gt(lit(0.1)),
        (_, DataType::Int16 | DataType::Int32) => column.gt(lit(Scalar::from(2.5))),
        _ => column.lt_eq(lit(a)),
    }
}

fn random_options(rng: &mut StdRng) -> ExecutionOptions {
    use FastPath::*;
    let mut options = ExecutionOptions::default();
    options.batch_rows = pick(rng, &[7, 64, 200, 4096]);
    options.simd = pick(rng, &SimdLevel::available());
    let fast_paths = [Pruning, OwnDecoders, NarrowValues, DictionaryEvaluation].into_iter();
    fast_paths.filter(|_| rng.random_bool(0.15)).fold(options, ExecutionOptions::without)
}

#[test]
fn random_files_and_filters_match_the_arrow_reader() {
    let seeds = std::env::var("PHOTIC_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = pick(rng, &[1, 70, 700, 1500]);
        let (_, file) = random_file(rng, rows);
        let reader = ParquetRecordBatchReader::try_new(Bytes::from(file.clone()), rows);
        let table = reader.unwrap().next().unwrap().unwrap();
        let folder = Folder::new(rng.random());
        folder.put("a.parquet", file);
        let source = folder.open().unwrap();
        for round in 0..8 {
            let filter = (round > 0).then(|| random_filter(rng, &table, 3));
            let mut request =
                ScanRequest { options: random_options(rng), ..request(&source, filter.as_ref()) };
            if round % 3 == 2 {
                request.columns =
                    (0..rng.random_range(0..4)).map(|_| rng.random_range(0..5)).collect();
            }
            check(&source, &request, &table, &format!("seed {seed}, round {round}"));
        }
    }
}

#[test]
fn a_term_that_can_fail_never_sees_rows_that_others_rule_out() {
    let texts = StringArray::from_iter_values((0..600).map(|row| ["12", "pony", "7"][row % 3]));
    let is_number = BooleanArray::from_iter((0..600).map(|row| Some(row % 3 != 1)));
    let folder = Folder::new(false);
    let rows = table([("text", Arc::new(texts)), ("is_number", Arc::new(is_number))]);
    folder.put("a.parquet", encode(&rows, WriterProperties::default()));
    let source = folder.open().unwrap();

    let is_large = col("text").cast(DataType::Int32).gt(lit(10));
    let guarded = request(&source, Some(&is_large.clone().and(col("is_number"))));
    assert_eq!(scan(&source, &guarded).unwrap().num_rows(), 200);
    let error = scan(&source, &request(&source, Some(&is_large))).unwrap_err();
    assert!(error.to_string().contains("pony"), "{error}");
}

#[test]
fn idle_workers_halve_a_row_group_until_the_parts_are_small() {
    let rows = table([("a", Arc::new(Int32Array::from_iter_values(0..300_000)))]);
    for is_on_disk in [true, false] {
        let folder = Folder::new(is_on_disk);
        folder.put("a.parquet", encode(&rows, WriterProperties::default()));
        let source = folder.open().unwrap();
        let request = request(&source, None);
        check(&source, &request, &rows, "split");
        let morsels = photic_expr::source::MorselSource::scan(&source, request).unwrap();
        assert_eq!(futures::executor::block_on_stream(morsels).collect::<Vec<_>>().len(), 8);
    }
}
