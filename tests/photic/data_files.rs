//! The files and statistics that a write leaves for other readers.

use std::fs::File;

use parquet::basic::{ColumnOrder, Compression as Codec};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use photic::arrow::array::*;
use photic::arrow::datatypes::DataType;
use photic::{Compression, block_on};

use super::*;

fn statistics_of(rows: &RecordBatch) -> String {
    statistics_with(rows, WriteOptions::new())
}

fn statistics_with(rows: &RecordBatch, options: WriteOptions) -> String {
    let table = create(memory(), rows, &options.row_group_rows(1));
    let files = block_on(table.snapshot().files()).unwrap().batches().next().unwrap().unwrap();
    files["stats"].as_string_view().value(0).to_owned()
}

#[test]
fn statistics_are_true_for_a_reader_that_allows_for_no_rounding() {
    let wide = 123_456_789_012_345_678_901_234_567_i128;
    let decimals = Decimal128Array::from(vec![Some(wide), None, Some(-5)]);
    let long = "a".repeat(100);
    let cases: [(ArrayRef, String, String); 4] = [
        (
            Arc::new(decimals.with_precision_and_scale(30, 2).unwrap()),
            "-0.05".into(),
            "1234567890123456789012345.67".into(),
        ),
        (
            Arc::new(
                TimestampMicrosecondArray::from(vec![Some(-1), None, Some(1)]).with_timezone_utc(),
            ),
            r#""1969-12-31T23:59:59.999Z""#.into(),
            r#""1970-01-01T00:00:00.001Z""#.into(),
        ),
        (
            Arc::new(StringArray::from(vec![Some("\""), None, Some(&long)])),
            r#""\"""#.into(),
            format!(r#""{}b""#, &long[..63]),
        ),
        (
            Arc::new(Float32Array::from(vec![Some(0.1), None, Some(2.0)])),
            "0.10000000149011612".into(),
            "2.0".into(),
        ),
    ];
    for (column, min, max) in cases {
        let bounds = format!(r#""minValues":{{"c":{min}}},"maxValues":{{"c":{max}}}"#);
        let expected = format!(r#"{{"numRecords":3,{bounds},"nullCount":{{"c":1}}}}"#);
        assert_eq!(statistics_of(&batch([("c", column)])), expected);
    }
}

#[test]
fn nested_columns_have_statistics_up_to_the_limit_that_the_table_sets() {
    let lists = [Some(vec![None, None]), Some(vec![]), None, Some(vec![Some(1)])];
    let lists = ListArray::from_iter_primitive::<photic::arrow::datatypes::Int32Type, _, _>(lists);
    let members = StructArray::from(batch([("l", Arc::new(lists)), ("n", longs([2, 3, 4, 99]))]));
    let (fields, members, _) = members.into_parts();
    let structs = StructArray::new(fields, members, Some(vec![true, true, true, false].into()));
    let rows = batch([("s", Arc::new(structs)), ("z", longs(0..4))]);
    let parse = |json: String| json.parse::<serde_json::Value>().unwrap();
    let all = serde_json::json!({
        "numRecords": 4,
        "minValues": {"s": {"n": 2}, "z": 0},
        "maxValues": {"s": {"n": 4}, "z": 3},
        "nullCount": {"s": {"l": 2, "n": 1}, "z": 0},
    });
    assert_eq!(parse(statistics_of(&rows)), all);
    let limited = WriteOptions::new().property("delta.dataSkippingNumIndexedCols", "2");
    let counts = &parse(statistics_with(&rows, limited))["nullCount"];
    assert_eq!(*counts, serde_json::json!({"s": {"l": 2, "n": 1}}));
}

#[test]
fn floats_have_no_bounds_beside_nan_or_infinity() {
    for odd in [f64::NAN, f64::INFINITY] {
        let rows = batch([("c", Arc::new(Float64Array::from(vec![1.0, odd])))]);
        let expected = r#"{"numRecords":2,"minValues":{},"maxValues":{},"nullCount":{"c":0}}"#;
        assert_eq!(statistics_of(&rows), expected);
    }
}

#[test]
fn a_chunk_with_a_nan_has_no_bounds_in_the_footer_either() {
    let floats = Arc::new(Float32Array::from(vec![Some(1.0), Some(f32::NAN), None, Some(2.0)]));
    let doubles = photic::arrow::compute::cast(&*floats, &DataType::Float64).unwrap();
    let rows = batch([("f", floats), ("s", Arc::new(StructArray::from(batch([("d", doubles)]))))]);
    let folder = tempfile::tempdir().unwrap();
    create(folder.path(), &rows, &WriteOptions::new().row_group_rows(3));
    let file = File::open(&files_on_disk(folder.path())[0]).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    for (group, (has_bounds, nulls)) in footer.row_groups().iter().zip([(false, 1), (true, 0)]) {
        for chunk in group.columns() {
            let statistics = chunk.statistics().unwrap();
            assert_eq!(statistics.max_bytes_opt().is_some(), has_bounds);
            assert_eq!(chunk.column_index_offset().is_some(), has_bounds);
            assert_eq!(statistics.null_count_opt(), Some(nulls));
        }
    }
}

#[test]
fn files_have_the_chosen_codec_and_a_page_index() {
    for compression in [Compression::Snappy, Compression::Zstd] {
        let folder = tempfile::tempdir().unwrap();
        create(folder.path(), &ids(0..10), &WriteOptions::new().compression(compression));
        let file = File::open(&files_on_disk(folder.path())[0]).unwrap();
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
        let chunk = footer.row_group(0).column(0);
        assert!(matches!(
            (compression, chunk.compression()),
            (Compression::Snappy, Codec::SNAPPY) | (Compression::Zstd, Codec::ZSTD(_))
        ));
        assert!(chunk.column_index_offset().is_some() && chunk.offset_index_offset().is_some());
    }
}

#[test]
fn rows_keep_their_order_across_files_of_the_target_size_so_filters_skip_most() {
    const TARGET: usize = 20_000;
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap());
    let options = WriteOptions::new()
        .target_file_size(TARGET)
        .row_group_rows(700)
        .executor(photic::Executor::new().with_pool(pool));
    let batches = (0..100).map(|at| ids(at * 300..(at + 1) * 300));
    let table = Table::create_blocking(memory(), &ids([]).schema(), batches, &options).unwrap();
    assert_eq!(read(&table), text(&[ids(0..30_000)]));

    let files = block_on(table.data_files()).unwrap();
    let (_, full) = files.split_last().unwrap();
    assert!(full.len() > 3);
    assert!(full.iter().all(|(_, size)| (TARGET..TARGET * 3 / 2).contains(&(*size as usize))));

    let plan = table.query_blocking().unwrap().filter(col("id").eq(lit(12_345_i64))).unwrap();
    let query = Executor::new().run(&plan).unwrap();
    let profile = query.profile();
    assert_eq!(text(&query.blocking().map(Result::unwrap).collect::<Vec<_>>()), ["12345"]);
    assert_eq!((profile.files_read(), profile.files_total()), (1, files.len() as u64));
}

#[test]
fn a_file_too_large_for_one_put_is_uploaded_in_parts() {
    let mut state = 1_u64;
    let mut noise = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state.to_be_bytes()
    };
    let blobs = (0..24).map(|_| (0..1 << 16).flat_map(|_| noise()).collect::<Vec<u8>>());
    let rows = batch([("blob", Arc::new(BinaryViewArray::from_iter_values(blobs)))]);
    let folder = tempfile::tempdir().unwrap();
    let table = create(folder.path(), &rows, &WriteOptions::new().row_group_rows(5));

    let size = block_on(table.data_files()).unwrap()[0].1;
    assert!(size > 10 << 20);
    assert_eq!(files_on_disk(folder.path())[0].metadata().unwrap().len(), size);
    let found = scan_in_order(&table);
    assert!(
        photic::arrow::compute::concat_batches(table.schema(), &found).unwrap().columns()
            == rows.columns()
    );
}

#[test]
fn the_extremes_of_strings_are_longer_than_their_statistics() {
    let words = ["a".repeat(300), "z".repeat(300)];
    let rows = batch([("word", Arc::new(StringArray::from_iter_values(&words)))]);
    let plan = create(memory(), &rows, &WriteOptions::new()).query_blocking().unwrap();
    let extremes = plan.aggregate([], [photic::min(col("word")), photic::max(col("word"))]);
    assert_eq!(text(&collect(&extremes.unwrap()).unwrap()), [words.join("|")]);
}

#[test]
fn a_top_k_finds_a_null_that_the_log_did_not_count() {
    let folder = tempfile::tempdir().unwrap();
    // Enough files that the first one's bound is known before the last is opened.
    let ids = Int64Array::from_iter((1..200).map(Some).chain([None]));
    let small_files = WriteOptions::new().target_file_size(16);
    create(folder.path(), &batch([("id", Arc::new(ids))]), &small_files);
    let commit = folder.path().join("_delta_log/00000000000000000000.json");
    let counted = std::fs::read_to_string(&commit).unwrap();
    assert!(counted.matches("nullCount").count() >= 100);
    std::fs::write(&commit, counted.replace("nullCount", "unknown")).unwrap();

    let plan = Table::open_blocking(folder.path()).unwrap().query_blocking().unwrap();
    let first = plan.sort([col("id").asc().nulls_first()]).unwrap().limit(1).unwrap();
    assert_eq!(text(&collect(&first).unwrap()), ["NULL"]);
}

#[test]
fn a_flipped_bit_in_any_page_is_an_error() {
    let lists = (0..40).map(|row| Some(vec![Some(row), None]));
    let lists = ListArray::from_iter_primitive::<photic::arrow::datatypes::Int32Type, _, _>(lists);
    let rows = batch([
        ("plain", longs((0..40).map(|row| row * 1_000_003))),
        ("coded", longs((0..40).map(|row| row % 3))),
        ("flag", Arc::new(BooleanArray::from_iter((0..40).map(|row| Some(row % 3 == 0))))),
        ("list", Arc::new(lists)),
        ("s", Arc::new(StructArray::from(batch([("a", longs(0..40)), ("b", longs([7; 40]))])))),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let table = create(folder.path(), &rows, &WriteOptions::new());
    assert_eq!(read(&table), text(&[rows]));

    let path = files_on_disk(folder.path()).remove(0);
    let (whole, mut pages) = (std::fs::read(&path).unwrap(), 0);
    let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(&path).unwrap());
    for chunk in footer.unwrap().row_group(0).columns() {
        let (start, len) = chunk.byte_range();
        let mut at = start as usize;
        while at < (start + len) as usize {
            let header = photic_parquet::check::Header::parse(&whole[at..]).unwrap();
            at += header.len + header.stored_bytes;
            let mut damaged = whole.clone();
            damaged[at - 1] ^= 1;
            std::fs::write(&path, damaged).unwrap();
            let outcome = collect(&table.query_blocking().unwrap());
            assert_fails(
                outcome,
                ErrorKind::Corrupt,
                &["checksum", &chunk.column_path().parts()[0]],
            );
            pages += 1;
        }
    }
    assert!(pages >= 8, "each of six leaves has a page, and some a dictionary; not {pages}");
}

#[test]
fn floats_are_in_the_order_that_older_readers_know() {
    let zeros: ArrayRef = Arc::new(Float64Array::from(vec![0.0, -0.0]));
    let rows =
        batch([("x", zeros.clone()), ("s", Arc::new(StructArray::from(batch([("x", zeros)]))))]);
    let folder = tempfile::tempdir().unwrap();
    let table = create(folder.path(), &rows, &WriteOptions::new().row_group_rows(1));
    let file = File::open(&files_on_disk(folder.path())[0]).unwrap();
    let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Required);
    let footer = reader.parse_and_finish(&file).unwrap();
    let both_zeros = [-0.0, 0.0].map(|zero: f64| Some(zero.to_bits()));
    for (group, leaf) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let order = footer.file_metadata().column_order(leaf);
        assert!(matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_)), "{order:?}");
        let chunk = footer.row_group(group).column(leaf).statistics();
        let pages = footer.page_index().unwrap().column_index(group, leaf);
        let (Some(Statistics::Double(chunk)), Some(ColumnIndexMetaData::DOUBLE(pages))) =
            (chunk, pages)
        else {
            panic!("leaf {leaf} has no statistics");
        };
        for bounds in [[chunk.min_opt(), chunk.max_opt()], [pages.min_value(0), pages.max_value(0)]]
        {
            assert_eq!(bounds.map(|bound| bound.map(|it| it.to_bits())), both_zeros);
        }
    }

    // The log cannot rule a NaN out, so only the footer can skip these row groups.
    for (filter, found) in [(col("x").eq(lit(0.0)), 2), (col("x").gt(lit(0.0)), 0)] {
        let plan = table.query_blocking().unwrap().filter(filter).unwrap();
        let query = Executor::new().run(&plan).unwrap();
        let profile = query.profile();
        assert_eq!(text(&query.blocking().map(Result::unwrap).collect::<Vec<_>>()).len(), found);
        assert!(profile.to_string().contains(&format!("row_groups={found}/")), "{profile}");
    }
}
