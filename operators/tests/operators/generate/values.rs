//! Types, and for each type a domain: the values that one seed's columns and constants draw on.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BooleanArray, Float64Array, ListArray, StringArray, StructArray,
    make_array,
};
use arrow::buffer::{MutableBuffer, OffsetBuffer};
use arrow::compute::{cast, sort};
use arrow::datatypes::{DataType, Field, TimeUnit};
use photic_kernels::vector::int_bounds;
use rand::prelude::*;

use super::Generator;

const ODD_FLOATS: &[f64] = &[0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const EXTREME_FLOATS: &[f64] = &[f64::MAX, f64::MIN, f64::MIN_POSITIVE, 5e-324, 0.1, 9.3e18];

/// The years 1 to 9999, in days from 1970. Calendars are only compared within them.
const CALENDAR_DAYS: (i128, i128) = (-719_162, 2_932_896);

impl Generator {
    /// A type that can be a key.
    pub(super) fn flat_type(&mut self) -> DataType {
        use DataType::*;
        use TimeUnit::*;
        let zone = self.pick(&[None, Some("UTC"), Some("+05:30"), Some("America/New_York")]);
        let unit = self.pick(&[Second, Millisecond, Microsecond, Microsecond, Nanosecond]);
        match self.below(16) {
            0..4 => self.pick(&[Int32, Int64]),
            4..6 => self.pick(&[Int8, Int16, UInt8, UInt16, UInt32, UInt64]),
            6 => self.pick(&[Decimal128(15, 2), Decimal128(5, 0), Decimal128(18, 6)]),
            7 => self.pick(&[
                Decimal128(38, 0),
                Decimal128(38, 10),
                Decimal32(9, 2),
                Decimal64(18, 3),
            ]),
            8..10 => self.pick(&[Float32, Float64, Float64]),
            10..12 => self.pick(&[Utf8, Utf8View, Utf8View, LargeUtf8]),
            12 => self.pick(&[Utf8View, Binary, BinaryView, LargeBinary]),
            13 => Boolean,
            14 => self.pick(&[Date32, Timestamp(unit, zone.map(Into::into))]),
            _ => self.pick(&[Date32, Date64, Time32(Second), Time64(Microsecond), Duration(unit)]),
        }
    }

    /// A type that operators only carry.
    pub(super) fn nested_type(&mut self) -> DataType {
        let (first, second) = (self.flat_type(), self.flat_type());
        let list = DataType::new_list(first.clone(), true);
        let fields = [Field::new("x", second, true), Field::new("y", list.clone(), true)];
        self.pick(&[list, DataType::Struct(fields.to_vec().into())])
    }

    /// At least one value and no NULL, in ascending order if the type has one.
    pub(super) fn domain(&mut self, data_type: &DataType) -> ArrayRef {
        if !self.domains.contains_key(data_type) {
            let is_column_type = self.types.contains(data_type);
            let most = if is_column_type { self.scale } else { self.scale.min(20) };
            let size = self.pick(&[2, 5, 12, most / 10 + 1, most / 2 + 1, most, 2 * most]);
            let domain = self.new_domain(data_type, size);
            self.domains.insert(data_type.clone(), domain);
        }
        self.domains[data_type].clone()
    }

    fn new_domain(&mut self, data_type: &DataType, size: usize) -> ArrayRef {
        let values: ArrayRef = match data_type {
            DataType::Boolean => Arc::new(BooleanArray::from(vec![false, true])),
            DataType::Float32 | DataType::Float64 => Arc::new(self.floats(size)),
            DataType::List(item) => {
                let lengths: Vec<_> = (0..size).map(|_| self.below(4)).collect();
                let items = self.column(item.data_type(), lengths.iter().sum());
                let offsets = OffsetBuffer::from_lengths(lengths);
                return Arc::new(ListArray::new(item.clone(), offsets, items, None));
            }
            DataType::Struct(fields) => {
                let columns = fields.iter().map(|f| self.column(f.data_type(), size)).collect();
                return Arc::new(StructArray::new(fields.clone(), columns, None));
            }
            exact if exact.is_primitive() => exact_array(exact, &self.integers(exact, size)),
            _ => Arc::new(self.strings(size)),
        };
        sort(&cast(&values, data_type).unwrap(), None).unwrap()
    }

    fn integers(&mut self, data_type: &DataType, size: usize) -> Vec<i128> {
        let (min, max) = bounds(data_type);
        let count = size as i128;
        let stride = self.pick(&[1, 1, 1, 1, 3, 64, 1000, 1 << 20, 1 << 32]);
        let span = count * stride;
        let edge = self.pick(&[1 << 31, -(1 << 31), 1 << 63, -(1 << 63)]);
        let start =
            self.pick(&[0, 0, 1, 1, -span / 2, -span / 2, min, max - span + 1, edge - span / 2]);
        let mut values: Vec<_> = if self.chance(0.15) {
            (0..size).map(|_| self.rng.random_range(min..=max) >> self.below(8)).collect()
        } else {
            (0..count).map(|step| start + step * stride).collect()
        };
        if self.chance(0.2) {
            values.extend([min, max, 0, -1, 1]);
        }
        values.retain(|value| (min..=max).contains(value));
        if values.is_empty() {
            values.extend((0..count).take_while(|&value| value <= max));
        }
        if data_type == &DataType::Date64 {
            values.iter_mut().for_each(|millis| *millis -= *millis % 86_400_000);
        }
        values
    }

    /// Mostly eighths, which add up exactly in any order.
    fn floats(&mut self, size: usize) -> Float64Array {
        let start = -(self.below(size) as f64);
        let mut values: Vec<_> = (0..size).map(|step| (start + step as f64) / 8.0).collect();
        for (odd, probability) in [(ODD_FLOATS, 0.5), (EXTREME_FLOATS, 0.15)] {
            if self.chance(probability) {
                values.extend(odd.iter().filter(|_| self.chance(0.7)));
            }
        }
        values.into()
    }

    /// Strings that share prefixes and straddle the 4-byte prefix and 12-byte inline limit of a view.
    fn strings(&mut self, size: usize) -> StringArray {
        let alphabet = self.pick::<&[char]>(&[
            &['a', 'b'],
            &['a', 'b', 'c', 'A', 'B', 'z', ' '],
            &['a', '\0', '\n', '%', '_', '\\', '\x7f'],
            &['a', 'B', 'é', 'É', 'ß', '語', '🦀'],
            &['0', '1', '2', '7', '9'],
        ]);
        let longest = self.pick(&[1, 3, 7, 8, 12, 13, 17, 40]);
        let stem = self.word(alphabet, longest);
        let string = |_| {
            let length = self.below(longest + 1);
            let shared = self.pick(&[0, length.saturating_sub(1), length.saturating_sub(4)]);
            stem.chars().take(shared).collect::<String>() + &self.word(alphabet, length - shared)
        };
        StringArray::from_iter_values((0..size).map(string))
    }

    fn word(&mut self, alphabet: &[char], length: usize) -> String {
        (0..length).map(|_| self.pick(alphabet)).collect()
    }
}

fn bounds(data_type: &DataType) -> (i128, i128) {
    let (min, max) = int_bounds(data_type).unwrap().into_inner();
    let per_day = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 86_400,
        TimeUnit::Millisecond => 86_400_000,
        TimeUnit::Microsecond => 86_400_000_000,
        TimeUnit::Nanosecond => 86_400_000_000_000,
    };
    let calendar = |day: i128| ((CALENDAR_DAYS.0 * day).max(min), (CALENDAR_DAYS.1 * day).min(max));
    match data_type {
        DataType::Date32 => calendar(1),
        DataType::Date64 => calendar(per_day(&TimeUnit::Millisecond)),
        DataType::Timestamp(unit, _) => calendar(per_day(unit)),
        DataType::Time32(unit) | DataType::Time64(unit) => (0, per_day(unit) - 1),
        _ => (min, max),
    }
}

fn exact_array(data_type: &DataType, values: &[i128]) -> ArrayRef {
    let (width, mut bytes) = (data_type.primitive_width().unwrap(), MutableBuffer::new(0));
    values.iter().for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()[..width]));
    let data = ArrayData::builder(data_type.clone()).len(values.len()).add_buffer(bytes.into());
    make_array(data.build().unwrap())
}
