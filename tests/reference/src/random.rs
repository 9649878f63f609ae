//! Random Arrow arrays full of edge cases, and the many ways in which a vector can hold one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BooleanArray, Float64Array, ListArray, NullArray, StringArray,
    make_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::{cast, nullif};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Field;
use photic_expr::{Binder, Dialect, Op, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Int, Values, Vector, int_bounds};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// Checks `property` on the seeds below `cases`, or below `PROPTEST_CASES`. A failure names its seed.
pub fn check_seeds(cases: u64, property: impl Fn(&mut StdRng)) {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |n| n.parse().expect("a number"));
    for seed in 0..cases {
        let run = AssertUnwindSafe(|| property(&mut StdRng::seed_from_u64(seed)));
        assert!(catch_unwind(run).is_ok(), "seed {seed} fails");
    }
}

fn array(array: impl arrow::array::Array + 'static) -> ArrayRef {
    Arc::new(array)
}

/// What a generated node applies: a special form, or a function of the default dialect.
#[derive(Clone, Debug)]
pub enum Callee {
    /// A special form.
    Special(Op),
    /// A function or an operator.
    Named(&'static str),
}

impl Callee {
    /// The node, unless Photic refuses the types of `args`.
    pub fn of(self, args: impl Into<Vec<TypedExpr>>) -> Option<TypedExpr> {
        match self {
            Self::Special(op) => TypedExpr::call(op, args.into()).ok(),
            Self::Named(name) => Dialect::default().call(name, args.into()).ok(),
        }
    }
}

impl From<Op> for Callee {
    fn from(op: Op) -> Self {
        Self::Special(op)
    }
}

impl From<&'static str> for Callee {
    fn from(name: &'static str) -> Self {
        Self::Named(name)
    }
}

/// One of `options`.
pub fn pick<T: Clone>(rng: &mut StdRng, options: &[T]) -> T {
    options.choose(rng).unwrap().clone()
}

/// Marks anything from no rows to all of them.
pub fn random_mask(rng: &mut StdRng, len: usize) -> Bitmap {
    let density = pick(rng, &[0.0, 0.05, 0.5, 0.9, 1.0]);
    (0..len).map(|_| rng.random_bool(density)).collect()
}

/// Text from so few pieces that values often share prefixes and match patterns.
pub fn random_text(rng: &mut StdRng, is_ascii: bool) -> String {
    let pieces = [
        "a", "a", "b", "ab", "A", "%", "%", "_", "\\", "\0", "\n", "7", "abababab", "é", "É", "日",
    ];
    let pieces = &pieces[..if is_ascii { 13 } else { pieces.len() }];
    (0..pick(rng, &[0, 1, 2, 3, 5, 12])).map(|_| pick(rng, pieces)).collect()
}

/// `len` rows, sliced out of a longer array whose NULL slots hold values like any other.
pub fn random_array(rng: &mut StdRng, data_type: &DataType, len: usize) -> ArrayRef {
    let offset = pick(rng, &[0, 1, 7, 63, 64, 65]);
    let total = offset + len;
    let values = match data_type {
        Null => return array(NullArray::new(len)),
        Boolean => array(BooleanArray::from(random_mask(rng, total).export())),
        Float32 | Float64 => {
            let floats = [
                0.0,
                -0.0,
                0.1,
                1.0,
                -1.0,
                2.5,
                1e10,
                1e300,
                f64::NAN,
                f64::INFINITY,
                f64::NEG_INFINITY,
            ];
            array(Float64Array::from_iter_values((0..total).map(|_| pick(rng, &floats))))
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            let is_ascii = rng.random();
            array(StringArray::from_iter_values((0..total).map(|_| random_text(rng, is_ascii))))
        }
        Dictionary(_, values) => random_array(rng, values, total),
        List(field) => {
            let lengths = OffsetBuffer::from_lengths((0..total).map(|row| row % 3));
            let items = random_array(rng, field.data_type(), total);
            array(ListArray::new(field.clone(), lengths, items, None))
        }
        _ => integers(rng, data_type, total),
    };
    let null_share = pick(rng, &[0.0, 0.0, 0.0, 0.1, 0.1, 0.6, 1.0]);
    let nulls: BooleanArray = (0..total).map(|_| Some(rng.random_bool(null_share))).collect();
    nullif(&cast(&values, data_type).unwrap(), &nulls).unwrap().slice(offset, len)
}

/// Values of up to a number of bits that is chosen for the column, so that each width occurs.
fn integers(rng: &mut StdRng, data_type: &DataType, len: usize) -> ArrayRef {
    let (low, high) = int_bounds(data_type).unwrap().into_inner();
    let limit = match data_type {
        // Arrow, which is the oracle for calendars, knows some 260,000 years either way.
        Date32 => pick(rng, &[3, 1000, 800_000]),
        Timestamp(arrow::datatypes::TimeUnit::Second, _) => pick(rng, &[3, 1 << 36]),
        Timestamp(..) => pick(rng, &[3, 1 << 50]),
        _ => pick(rng, &[3, 3, 100, 1 << 15, 1 << 31, 1 << 40, 1 << 63, i128::MAX]),
    };
    let (low, high) = (low.max(-limit), high.min(limit - 1));
    let width = data_type.primitive_width().unwrap();
    let bytes = (0..len).flat_map(|_| {
        let any = rng.random_range(low..=high);
        pick(rng, &[any, any, any, any, low, high, 1]).to_le_bytes().into_iter().take(width)
    });
    let data = ArrayData::builder(data_type.clone()).len(len).align_buffers(true);
    make_array(data.add_buffer(Buffer::from_iter(bytes)).build().unwrap())
}

/// A nested type, which vectors carry as payload.
pub fn list_type() -> DataType {
    List(Arc::new(Field::new_list_field(Int32, true)))
}

/// The same values in some width, with something harmful in each NULL slot.
fn disguised(rng: &mut StdRng, cx: &Context, flat: Flat) -> Flat {
    fn spoilt<T: Int>(rng: &mut StdRng, cx: &Context, flat: &Flat) -> Values {
        let mut ints = flat.values.to_ints::<T>(cx).to_vec();
        let least = 1 << (8 * size_of::<T>() - 1);
        for row in (0..flat.len()).filter(|&row| !flat.is_valid(row)) {
            ints[row] = T::truncate(pick(rng, &[0, -1, least, !least]));
        }
        T::into_values(ints.into())
    }
    let values = match (flat.values.narrowed(cx), rng.random_range(0..4)) {
        (Values::I32(_), 0 | 1) => spoilt::<i32>(rng, cx, &flat),
        (Values::I32(_) | Values::I64(_), 0..=2) => spoilt::<i64>(rng, cx, &flat),
        (Values::I32(_) | Values::I64(_) | Values::I128(_), _) => spoilt::<i128>(rng, cx, &flat),
        (other, _) => other,
    };
    Flat { values, ..flat }
}

/// A column of `len` rows in any encoding and width, and the same rows for Arrow.
pub fn random_column(
    rng: &mut StdRng,
    cx: &Context,
    data_type: &DataType,
    len: usize,
) -> (Vector, ArrayRef) {
    let (encoding, entry_count) = match rng.random_range(0..7) {
        0 => ("constant", 1),
        1..=3 => ("dictionary", pick(rng, &[2, 9, 70, 2 * len + 1])),
        _ => ("flat", len),
    };
    let array = random_array(rng, data_type, entry_count);
    let flat = disguised(rng, cx, Flat::import(cx, &array).unwrap());
    if encoding == "flat" {
        return (flat.into(), array);
    }
    let in_use = rng.random_range(1..=entry_count as u32);
    let codes: arrow::array::UInt32Array = (0..len).map(|_| rng.random_range(0..in_use)).collect();
    let vector = match encoding {
        "constant" => Vector::Constant { value: Arc::new(flat), len },
        _ => Vector::Dictionary { codes: codes.values().clone(), entries: Arc::new(flat) },
    };
    (vector, arrow::compute::take(&array, &codes, None).unwrap())
}
