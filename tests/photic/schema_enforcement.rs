//! An append changes no value, or changes nothing.

use photic::arrow::array::*;
use photic::arrow::compute::cast;
use photic::arrow::datatypes::{DataType, Field, Int64Type, Schema, TimeUnit};

use super::*;

fn table_of(fields: Vec<Field>, options: &WriteOptions) -> Table {
    let none: [RecordBatch; 0] = [];
    Table::create_blocking(memory(), &Schema::new(fields), none, options).unwrap()
}

/// The rows of a table with one column of type `to`, after `column` is appended.
fn append(column: impl Array + 'static, to: DataType) -> Result<Vec<String>> {
    let mut table = table_of(vec![Field::new("c", to, true)], &WriteOptions::new());
    table.append_blocking(
        input(&batch([("c", make_array(column.into_data()))])),
        &WriteOptions::new(),
    )?;
    Ok(read(&table))
}

fn decimal(unscaled: i128, precision: u8, scale: i8) -> Decimal128Array {
    Decimal128Array::from(vec![unscaled]).with_precision_and_scale(precision, scale).unwrap()
}

fn lists(values: &[i64]) -> ListArray {
    ListArray::from_iter_primitive::<Int64Type, _, _>(values.iter().map(|&v| Some([Some(v)])))
}

const NAIVE: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

#[test]
fn a_cast_that_keeps_every_value_is_made() {
    let zoned = TimestampSecondArray::from(vec![1]).with_timezone("Asia/Tokyo");
    let coded = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
    let cases = [
        (append(longs([7]), DataType::Int8), "7"),
        (append(longs([7]), DataType::Float32), "7.0"),
        (append(longs([7]), DataType::Decimal128(3, 2)), "7.00"),
        (append(UInt64Array::from(vec![u64::MAX]), DataType::UInt64), "18446744073709551615"),
        (append(decimal(1500, 9, 3), DataType::Decimal128(2, 1)), "1.5"),
        (append(Float32Array::from(vec![f32::NAN]), DataType::Float64), "NaN"),
        (append(TimestampNanosecondArray::from(vec![1000]), NAIVE), "1970-01-01T00:00:00.000001"),
        (append(zoned.clone(), zoned.data_type().clone()), "1970-01-01T00:00:01Z"),
        (append(cast(&StringArray::from(vec!["a"]), &coded).unwrap(), DataType::LargeUtf8), "a"),
        (append(NullArray::new(1), DataType::Date32), "NULL"),
        (
            append(lists(&[700, 7, 700]).slice(1, 1), DataType::new_list(DataType::Int8, false)),
            "[7]",
        ),
    ];
    for (rows, expected) in cases {
        assert_eq!(rows.unwrap(), [expected]);
    }
}

#[test]
fn any_other_is_refused_with_the_column_and_both_types() {
    let zoned = TimestampMicrosecondArray::from(vec![0]).with_timezone_utc();
    let cases = [
        (append(longs([700]), DataType::Int8), ["`c`", "Int64", "Int8"]),
        (append(longs([(1 << 53) + 1]), DataType::Float64), ["`c`", "Int64", "Float64"]),
        (append(longs([1]), DataType::Utf8), ["`c`", "Int64", "Utf8View"]),
        (append(longs([1]), DataType::Date32), ["`c`", "Int64", "Date32"]),
        (append(Float64Array::from(vec![1.0]), DataType::Int64), ["`c`", "Float64", "Int64"]),
        (append(Float64Array::from(vec![0.1]), DataType::Float32), ["`c`", "Float64", "Float32"]),
        (append(StringArray::from(vec!["1"]), DataType::Int32), ["`c`", "Utf8", "Int32"]),
        (append(decimal(1234, 9, 3), DataType::Decimal128(9, 2)), ["`c`", "(9, 3)", "(9, 2)"]),
        (append(decimal(1 << 40, 5, 0), DataType::Decimal128(5, 0)), ["`c`", "(5, 0)", "not fit"]),
        (append(TimestampNanosecondArray::from(vec![1]), NAIVE), ["`c`", "(ns)", "(µs)"]),
        (append(TimestampSecondArray::from(vec![i64::MAX]), NAIVE), ["`c`", "(s)", "(µs)"]),
        (append(zoned, NAIVE), ["`c`", "+00:00", "(µs)"]),
        (
            append(lists(&[700]), DataType::new_list(DataType::Int8, true)),
            ["`c[]`", "Int64", "Int8"],
        ),
    ];
    for (outcome, words) in cases {
        assert_fails(outcome, ErrorKind::InvalidInput, &words);
    }
}

#[test]
fn columns_match_by_name() {
    let fields = [("a", false), ("b", true), ("c", true)];
    let fields = fields.map(|(name, nullable)| Field::new(name, DataType::Int64, nullable));
    let mut table = table_of(fields.to_vec(), &WriteOptions::new());
    let mut append = |rows| table.append_blocking(input(&rows), &WriteOptions::new());
    let one = || longs([1]);
    let refusals = [
        (append(batch([("a", one()), ("d", one())])), "no column `d`"),
        (append(batch([("a", one()), ("A", one())])), "`A` twice"),
        (append(batch([("b", one())])), "`a` is NOT NULL"),
        (append(batch([("a", new_null_array(&DataType::Int64, 1))])), "`a` is NOT NULL"),
    ];
    for (outcome, cause) in refusals {
        assert_fails(outcome, ErrorKind::InvalidInput, &[cause]);
    }
    append(batch([("C", longs([3])), ("a", one())])).unwrap();
    assert_eq!((table.version(), read(&table)), (1, vec!["1|NULL|3".to_owned()]));
}

#[test]
fn not_null_holds_at_any_depth_but_not_under_a_null() {
    let required = DataType::Struct(vec![Field::new("m", DataType::Int8, false)].into());
    let structs = |present: [bool; 3]| {
        let members = Arc::new(Int64Array::from(vec![Some(1), None, Some(700)]));
        let fields = vec![Field::new("m", DataType::Int64, true)].into();
        append(
            StructArray::new(fields, vec![members], Some(present.to_vec().into())),
            required.clone(),
        )
    };
    assert_eq!(structs([true, false, false]).unwrap(), ["{m: 1}", "NULL", "NULL"]);
    assert_fails(structs([true, true, false]), ErrorKind::InvalidInput, &["`c.m` is NOT NULL"]);
    assert_fails(
        structs([true, false, true]),
        ErrorKind::InvalidInput,
        &["`c.m`", "Int64", "Int8"],
    );

    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([None])]);
    let outcome = append(lists, DataType::new_list(DataType::Int64, false));
    assert_fails(outcome, ErrorKind::InvalidInput, &["`c[]` is NOT NULL"]);
}

#[test]
fn a_partition_value_that_the_log_cannot_hold_is_refused() {
    let cases: [(ArrayRef, &str); 3] = [
        (Arc::new(StringArray::from(vec![""])), "empty value"),
        (Arc::new(BinaryArray::from_vec(vec![&[0xff]])), "not UTF-8"),
        (Arc::new(Date32Array::from(vec![i32::MAX])), "beyond the calendar"),
    ];
    for (key, cause) in cases {
        let rows = RecordBatch::try_from_iter([("key", key), ("id", longs([1]))]).unwrap();
        let options = WriteOptions::new().partition_by(["key"]);
        let outcome = Table::create_blocking(memory(), &rows.schema(), input(&rows), &options);
        assert_fails(outcome, ErrorKind::InvalidInput, &["`key`", cause]);
    }
}
