//! Dates and times in Spark's legacy calendar, and its INT96 times.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use parquet::data_type::{Int96, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use photic_expr::source::MorselSource;
use photic_expr::{Scalar, col, lit};
use photic_scan::ParquetSource;
use serde_json::json;

use crate::harness::{Folder, check, encode, request, scan, table};

const LEGACY: [(&str, &str); 2] = [("version", "3.5.1"), ("legacyDateTime", "")];

/// A row group for each row, with a Bloom filter, so that every way to prune is at stake.
fn by_spark(entries: &[(&str, &str)]) -> WriterProperties {
    let entry = |&(key, value): &(&str, &str)| {
        KeyValue::new(format!("org.apache.spark.{key}"), value.to_owned())
    };
    WriterProperties::builder()
        .set_key_value_metadata(Some(entries.iter().map(entry).collect()))
        .set_max_row_group_row_count(Some(1))
        .set_bloom_filter_enabled(true)
        .build()
}

fn open(file: Vec<u8>) -> ParquetSource {
    let folder = Folder::new(false);
    folder.put("a.parquet", file);
    folder.open().unwrap()
}

fn parsed(texts: &[&str], data_type: &DataType) -> ArrayRef {
    cast(&StringArray::from(texts.to_vec()), data_type).unwrap()
}

fn instants(unit: TimeUnit) -> DataType {
    DataType::Timestamp(unit, Some("UTC".into()))
}

/// Reads the whole, and looks up each value of the first column.
#[track_caller]
fn assert_finds(source: &ParquetSource, expected: &RecordBatch) {
    check(source, &request(source, None), expected, "all");
    for row in 0..expected.num_rows() {
        let value = lit(Scalar::from_array(expected.column(0), row).unwrap());
        check(source, &request(source, Some(&col("c").eq(value))), expected, "one");
    }
}

#[test]
fn legacy_dates_are_rebased_with_their_statistics() {
    // These days are 0001-01-01, 1000-02-29, 1582-10-04 and 1582-10-15 in the legacy calendar.
    let stored = Arc::new(Date32Array::from(vec![-719_164, -354_221, -141_428, -141_427, 0]));
    let meant = ["0001-01-01", "1000-03-01", "1582-10-04", "1582-10-15", "1970-01-01"];
    let rows = |dates: ArrayRef| {
        table([("c", dates.clone()), ("s", Arc::new(StructArray::from(table([("d", dates)]))))])
    };
    let (stored, meant) = (rows(stored), rows(parsed(&meant, &DataType::Date32)));
    assert_finds(&open(encode(&stored, by_spark(&LEGACY))), &meant);
    assert_finds(&open(encode(&stored, by_spark(&[("version", "2.4.8")]))), &meant);
    assert_finds(&open(encode(&stored, by_spark(&[("version", "3.0.0")]))), &stored);
}

#[test]
fn a_log_with_the_bounds_of_a_legacy_footer_skips_no_row() {
    let folder = Folder::new(false);
    let stored = table([("c", parsed(&["1500-06-11"], &DataType::Date32))]);
    let mut add = folder.add("a.parquet", encode(&stored, by_spark(&LEGACY)));
    let bound = json!({"c": "1500-06-11"});
    add["add"]["stats"] = json!({"minValues": bound, "maxValues": bound}).to_string().into();
    folder.log(json!([{"name": "c", "type": "date", "nullable": true}]), "none", &[add]);
    let meant = table([("c", parsed(&["1500-06-01"], &DataType::Date32))]);
    assert_finds(&folder.open_table(), &meant);
}

#[test]
fn legacy_times_are_rebased_in_the_zone_of_their_writer() {
    let stored = ["0999-12-31T23:00:00.5", "1582-10-15T07:00:00", "1890-01-01T08:00:00"];
    // Until 1883, clocks in Los Angeles were 7 minutes and 2 seconds ahead of its standard time.
    let zones = [
        ("UTC", ["0999-12-26T23:00:00.5", "1582-10-15T07:00:00", "1890-01-01T08:00:00"]),
        ("GMT-08:00", ["0999-12-26T23:00:00.5", "1582-10-05T07:00:00", "1890-01-01T08:00:00"]),
        (
            "America/Los_Angeles",
            ["0999-12-26T22:52:58.5", "1582-10-05T06:52:58", "1890-01-01T08:00:00"],
        ),
    ];
    for unit in [TimeUnit::Millisecond, TimeUnit::Microsecond] {
        let rows = |texts: &[&str]| {
            let local = parsed(&stored, &DataType::Timestamp(unit, None));
            table([("c", parsed(texts, &instants(unit))), ("never rebased", local)])
        };
        let file = |zone| encode(&rows(&stored), by_spark(&[LEGACY[1], ("timeZone", zone)]));
        for (zone, meant) in zones {
            assert_finds(&open(file(zone)), &rows(&meant));
        }
        let source = open(file("Mars/Olympus"));
        let error = scan(&source, &request(&source, None)).unwrap_err().to_string();
        assert!(error.contains("a.parquet") && error.contains("Mars/Olympus"), "{error}");
    }
}

#[test]
fn an_int96_is_an_instant_with_a_calendar_of_its_own() {
    let cases: [(&[_], _); 4] = [
        (&[], "0000-12-30"),
        (&LEGACY, "0000-12-30"),
        (&[("version", "3.5.1"), ("legacyINT96", "")], "0001-01-01"),
        (&[("version", "3.0.3")], "0001-01-01"),
    ];
    for (entries, meant) in cases {
        let schema = parse_message_type("message m { required int96 c; }").unwrap();
        let mut file =
            SerializedFileWriter::new(Vec::new(), schema.into(), by_spark(entries).into()).unwrap();
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let julian_day = Int96::from(vec![0, 0, 1_721_424]);
        column.typed::<Int96Type>().write_batch(&[julian_day], None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();

        let source = open(file.into_inner().unwrap());
        let meant = table([("c", parsed(&[meant], &instants(TimeUnit::Microsecond)))]);
        assert_eq!(source.schema(), meant.schema());
        assert_finds(&source, &meant);
    }
}
