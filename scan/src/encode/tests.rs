//! Our chunks against the Arrow reader and writer, on columns of every shape.

use arrow::array::*;
use arrow::compute::{cast, concat_batches, nullif, take};
use arrow::datatypes::{DataType, Field, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection, RowSelector,
};
use parquet::basic::Encoding;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use parquet::file::statistics::Statistics;
use rand::prelude::*;

use super::*;

const KINDS: usize = 15;

/// `len` values of one kind, over the whole range of its type.
fn random_values(rng: &mut StdRng, kind: usize, len: usize) -> ArrayRef {
    fn of<T>(len: usize, value: impl FnMut() -> T) -> Vec<T> {
        std::iter::repeat_with(value).take(len).collect()
    }
    let decimals = |rng: &mut StdRng, precision: u8| {
        let limit = 10_i128.pow(precision.into());
        let values = Decimal128Array::from(of(len, || rng.random_range(1 - limit..limit)));
        Arc::new(values.with_precision_and_scale(precision, 1).unwrap())
    };
    let text = |rng: &mut StdRng, longest: usize| {
        let letters = ['\0', 'a', 'b', 'é', '\u{d7ff}', char::MAX];
        let len = rng.random_range(0..=longest);
        of(len, || letters[rng.random_range(0..letters.len())]).into_iter().collect::<String>()
    };
    let special = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY];
    let float = |rng: &mut StdRng| {
        special.get(rng.random_range(0..40)).copied().unwrap_or(rng.random::<f64>() - 0.5)
    };
    let micros = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    match kind {
        0 => Arc::new(Int8Array::from(of::<i8>(len, || rng.random()))),
        1 => Arc::new(Int16Array::from(of::<i16>(len, || rng.random()))),
        2 => Arc::new(Int32Array::from(of::<i32>(len, || rng.random()))),
        3 => Arc::new(Int64Array::from(of::<i64>(len, || rng.random()))),
        4 => cast(&random_values(rng, 2, len), &DataType::Date32).unwrap(),
        5 => cast(&random_values(rng, 3, len), &micros).unwrap(),
        6 => decimals(rng, 9),
        7 => decimals(rng, 18),
        8 => Arc::new(Float32Array::from(of(len, || float(rng) as f32))),
        9 => Arc::new(Float64Array::from(of(len, || float(rng)))),
        10 => Arc::new(StringViewArray::from(of(len, || text(rng, 3)))),
        11 => Arc::new(StringViewArray::from(of(len, || text(rng, 6)))),
        12 => Arc::new(StringViewArray::from(of(len, || text(rng, 40)))),
        _ => Arc::new(BinaryViewArray::from_iter_values(of(len, || {
            let lengths = if kind == 13 { 0..80 } else { 0..16 };
            of(rng.random_range(lengths), || [0, 1, 0xfe, 0xff][rng.random_range(0..4)])
        }))),
    }
}

fn random_column(rng: &mut StdRng, kind: usize, rows: usize) -> ArrayRef {
    let distinct = [1, 2, 9, 300, 3000, rows][rng.random_range(0..6)];
    let longest_run = [1, 1, 5, 50][rng.random_range(0..4)];
    let mut picks = Vec::new();
    while picks.len() < rows {
        let pick = rng.random_range(0..distinct as u32);
        picks.extend(std::iter::repeat_n(pick, rng.random_range(1..=longest_run)));
    }
    picks.truncate(rows);
    let values = take(&random_values(rng, kind, distinct), &UInt32Array::from(picks), None);
    let nulls = rng.random_range(0..5);
    let is_null = |row| match nulls {
        0 => rng.random_bool(0.3),
        1 => row < 17_000,
        _ => false,
    };
    nullif(&values.unwrap(), &(0..rows).map(is_null).map(Some).collect()).unwrap()
}

fn file_of(encoder: &Encoder, column: Vec<Chunk>) -> (Bytes, ParquetMetaData) {
    let mut file = encoder.new_file().unwrap();
    let mut pieces = file.append(EncodedRowGroup(vec![column])).unwrap();
    let (tail, footer) = file.finish().unwrap();
    pieces.push(tail);
    (pieces.concat().into(), footer)
}

/// Reads from row `first` on, which takes the offset index.
fn read(file: Bytes, whole: &RecordBatch, first: usize) -> RecordBatch {
    let options = ArrowReaderOptions::new()
        .with_schema(whole.schema())
        .with_page_index_policy(PageIndexPolicy::Required);
    let rows = [RowSelector::skip(first), RowSelector::select(whole.num_rows() - first)];
    let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
    let reader = reader.with_row_selection(RowSelection::from(rows.to_vec())).build().unwrap();
    concat_batches(&whole.schema(), &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

fn statistics(footer: &ParquetMetaData) -> &Statistics {
    footer.row_group(0).column(0).statistics().unwrap()
}

fn assert_agree(ours: &Statistics, arrows: &Statistics, case: &str) {
    let facts = |of: &Statistics| {
        let min = of.min_bytes_opt().map(<[u8]>::to_vec);
        let exact_max = of.max_bytes_opt().filter(|_| of.max_is_exact()).map(<[u8]>::to_vec);
        (min, of.min_is_exact(), exact_max, of.null_count_opt(), of.nan_count_opt().unwrap_or(0))
    };
    assert_eq!(facts(ours), facts(arrows), "{case}");
}

#[test]
fn arrow_reads_our_chunks_and_finds_the_same_statistics() {
    let mut dictionaries = 0;
    for seed in 0..10 * KINDS {
        let rng = &mut StdRng::seed_from_u64(seed as u64);
        let rows = [1, 7, 8, 100, 1000, 18_001][rng.random_range(0..6)];
        let column = random_column(rng, seed % KINDS, rows);
        let case = format!("seed {seed}: {rows} of {}", column.data_type());
        let nullable = column.null_count() > 0 || rng.random();
        let schema =
            Arc::new(Schema::new(vec![Field::new("c", column.data_type().clone(), nullable)]));
        let whole = RecordBatch::try_new(schema.clone(), vec![column.clone()]).unwrap();
        let compression = [Compression::Snappy, Compression::Zstd][rng.random_range(0..2)];
        let encoder = Encoder::new(&schema, compression).unwrap();

        let cut = rng.random_range(0..rows);
        let pieces = [&column.slice(0, cut), &column.slice(cut, rows - cut)];
        let ours = encoder.columns[0].encode(&pieces).unwrap();
        let leaf = encoder.columns[0].schema.column(0);
        assert!(flat::encode_flat(&leaf, compression, &pieces).is_some(), "{case}");
        let (file, footer) = file_of(&encoder, ours);
        assert!(read(file.clone(), &whole, 0) == whole, "{case}");
        assert!(read(file, &whole, rows - 1) == whole.slice(rows - 1, 1), "{case}");

        let arrows = encoder.columns[0].encode_with_arrow(&pieces).unwrap();
        let arrows = arrows.into_iter().map(|chunk| chunk.with_checksums().unwrap());
        let (file, reference) = file_of(&encoder, arrows.collect());
        assert!(read(file, &whole, rows - 1) == whole.slice(rows - 1, 1), "{case}");
        assert_agree(statistics(&footer), statistics(&reference), &case);
        if let Ok(bytes) = cast(&column, &DataType::BinaryView)
            && !column.data_type().is_primitive()
        {
            let max = bytes.as_binary_view().iter().flatten().max();
            assert!(statistics(&footer).max_bytes_opt() >= max, "{case}");
        }
        let mut encodings = footer.row_group(0).column(0).encodings();
        dictionaries += usize::from(encodings.any(|used| used == Encoding::RLE_DICTIONARY));
    }
    assert!((2 * KINDS..8 * KINDS).contains(&dictionaries), "{dictionaries}");
}

#[test]
fn a_dictionary_is_for_values_that_repeat_from_afar() {
    let has_dictionary = |value: fn(i64) -> i64| {
        dictionary::Dictionary::build(&(0..1 << 16).map(value).collect::<Vec<_>>()).is_some()
    };
    assert!(has_dictionary(|row| row % 7));
    assert!(has_dictionary(|row| row % 10_007), "a long cycle");
    assert!(has_dictionary(|row| row / 1000), "long runs");
    assert!(!has_dictionary(|row| row / 4), "short runs");
    assert!(!has_dictionary(|row| row));
    assert!(!has_dictionary(|row| if row % 4 == 0 { 0 } else { row }), "one common value");
}

#[test]
fn codes_of_every_width_are_packed_low_bits_first() {
    for width in 1..=hybrid::MAX_WIDTH {
        let rng = &mut StdRng::seed_from_u64(width as u64);
        let codes: Vec<u32> = (0..13).map(|_| rng.random_range(0..1 << width)).collect();
        let mut out = Vec::new();
        hybrid::encode(&codes, width, &mut out);
        assert_eq!((out[0], out.len()), (2 << 1 | 1, 1 + 2 * width));
        let bit = |at: usize| u32::from(out[1 + at / 8] >> (at % 8) & 1);
        let code = |at: usize| (0..width).map(|place| bit(at * width + place) << place).sum();
        assert_eq!((0..13).map(code).collect::<Vec<u32>>(), codes);
    }
}
