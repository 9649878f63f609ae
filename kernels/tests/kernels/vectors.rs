//! Every type survives import, slicing, gathering, compaction, building and export.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StringViewBuilder, UInt32Array};
use arrow::compute::{concat, filter, take};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::*;
use photic_kernels::SimdLevel;
use photic_kernels::context::{Context, ExecutionOptions};
use photic_kernels::vector::{Flat, FlatBuilder, Values, Vector};
use photic_reference::Value;
use rand::RngExt;
use rand::rngs::StdRng;

use photic_reference::random::check_seeds;
use photic_reference::random::{list_type, pick, random_array, random_column, random_mask};
use photic_reference::values_of;

use crate::harness::or_in_miri;

fn for_every_type(cases: u64, property: impl Fn(&mut StdRng, &Context, &DataType, usize)) {
    let dictionary = |keys, values| Dictionary(Box::new(keys), Box::new(values));
    let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    let numbers = [Float32, Float64, Decimal32(9, 2), Decimal64(18, 0), Decimal128(38, 10)];
    let times = [Date32, Date64, Time32(Second), Time64(Nanosecond), Duration(Millisecond)];
    let bytes = [Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView];
    let others = [Null, Boolean, Timestamp(Microsecond, Some("UTC".into())), list_type()];
    let dictionaries =
        [dictionary(Int32, Utf8), dictionary(UInt16, Int64), dictionary(Int32, Utf8View)];
    for data_type in [&integers[..], &numbers, &times, &bytes, &others, &dictionaries].concat() {
        check_seeds(or_in_miri(cases, 1), |rng| {
            let cx = Context::new(
                ExecutionOptions::default().with_simd(pick(rng, &SimdLevel::available())),
            );
            let len = or_in_miri(pick(rng, &[0, 1, 63, 64, 65, 200]), 6);
            property(rng, &cx, &data_type, len);
        });
    }
}

#[track_caller]
fn assert_holds(cx: &Context, vector: &Vector, expected: &ArrayRef) {
    let data_type = expected.data_type();
    let exported = vector.flatten(cx).unwrap().export(cx, data_type).unwrap();
    exported.to_data().validate_full().unwrap();
    assert_eq!(exported.data_type(), data_type);
    let [actual, wanted] = [&exported, expected].map(|array| format!("{:?}", values_of(array)));
    assert_eq!(actual, wanted, "{data_type}");
    let valid_rows = vector.validity(cx).map_or(vector.len(), |validity| validity.count());
    assert_eq!(valid_rows, expected.len() - expected.logical_null_count(), "{data_type}");
}

#[test]
fn arrays_round_trip() {
    for_every_type(12, |rng, cx, data_type, len| {
        let array = random_array(rng, data_type, len);
        assert_holds(cx, &Vector::import(cx, &array).unwrap(), &array);
        if len > 0 {
            let last = Flat::import(cx, &array).unwrap().value(len - 1);
            let scalar = Flat::from_value(data_type, &last).export(cx, data_type).unwrap();
            assert_holds(cx, &Vector::import(cx, &scalar).unwrap(), &array.slice(len - 1, 1));
        }
    });
}

#[test]
fn rows_are_picked_as_arrow_picks_them() {
    for_every_type(12, |rng, cx, data_type, len| {
        let (vector, array) = random_column(rng, cx, data_type, len);

        let start = rng.random_range(0..=len);
        let count = rng.random_range(0..=len - start);
        assert_holds(cx, &vector.slice(cx, start, count), &array.slice(start, count));

        let mask = random_mask(rng, len);
        let kept = filter(&array, &BooleanArray::from(mask.export())).unwrap();
        assert_holds(cx, &vector.compact(cx, &mask).unwrap(), &kept);

        let rows: UInt32Array = (0..count).map(|_| rng.random_range(0..len as u32)).collect();
        assert_holds(
            cx,
            &vector.gather(cx, rows.values()).unwrap(),
            &take(&array, &rows, None).unwrap(),
        );
    });
}

#[test]
fn builders_concatenate() {
    for_every_type(8, |rng, cx, data_type, len| {
        let mut builders = [(); 2].map(|()| FlatBuilder::new(data_type));
        let mut arrays = Vec::new();
        for (builder, len) in [(0, len), (0, len / 3), (1, len / 2), (1, 5)] {
            let (vector, array) = random_column(rng, cx, data_type, len);
            builders[builder].extend(&vector.flatten(cx).unwrap());
            arrays.push(array);
        }
        let [mut first, second] = builders;
        first.absorb(second).unwrap();
        let expected = concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap();
        assert_holds(cx, &first.finish().unwrap().into(), &expected);
        assert_holds(
            cx,
            &Flat::nulls(data_type, len).into(),
            &arrow::array::new_null_array(data_type, len),
        );
    });
}

#[test]
fn bytes_that_are_not_text_are_not_exported_as_text() {
    let cx = Context::default();
    for bytes in [&b"\xFF"[..], b"longer than a view \xFF"] {
        let value = photic_kernels::vector::Value::Bytes(bytes.into());
        let error = Flat::from_value(&Binary, &value).export(&cx, &Utf8View).unwrap_err();
        assert!(error.to_string().contains("not UTF-8"), "{error}");
    }
}

#[test]
fn a_null_decimal_is_exported_as_one_that_arrow_can_cast() {
    let values = Values::I64(vec![i64::MAX, 5].into());
    let flat = Flat { values, validity: Some([false, true].into_iter().collect()) };
    let exported = flat.export(&Context::default(), &Decimal128(5, 0)).unwrap();
    let wider = arrow::compute::cast(&exported, &Decimal32(9, 2)).unwrap();
    assert_eq!(values_of(&wider), [Value::Null, Value::Int(500)]);
}

#[test]
fn strings_are_exported_whole_however_they_lie_in_their_buffers() {
    let mut views = StringViewBuilder::new();
    let texts = ["abcdefghijklmnopqrstuvwxyz".repeat(9), "0123456789".repeat(20)];
    let blocks = texts.map(|text| views.append_block(text.into_bytes().into()));
    // Adjacent, a length apart, further apart, overlapping, inline, and at the same place in another.
    for (block, offset, len) in [
        (0, 0, 13),
        (0, 13, 20),
        (0, 37, 14),
        (0, 56, 13),
        (0, 60, 30),
        (0, 90, 3),
        (1, 90, 13),
        (0, 0, 13),
    ] {
        views.try_append_view(blocks[block], offset, len).unwrap();
    }
    let (cx, given): (_, ArrayRef) = (Context::default(), Arc::new(views.finish()));
    let exported = Flat::import(&cx, &given).unwrap().export(&cx, given.data_type()).unwrap();
    exported.to_data().validate_full().unwrap();
    assert_eq!(&exported, &given);
}
