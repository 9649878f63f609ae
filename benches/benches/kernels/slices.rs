//! The kernels over plain slices.

use std::hint::black_box;

use arrow::array::{
    ArrowPrimitiveType, BooleanArray, Float64Array, Int32Array, Int64Array, PrimitiveArray,
    StringArray, UInt32Array,
};
use arrow::compute::kernels::{aggregate, boolean, cmp, numeric};
use arrow::compute::{cast, filter, take};
use arrow::datatypes::DataType;
use criterion::Criterion;
use photic_kernels::Comparison;
use photic_kernels::slice::Operand::{Column, Constant};
use photic_kernels::slice::{self, Integer, Number, reference};
use rand::RngExt;

use crate::{ROWS, Race, column};

const WORDS: usize = ROWS / 64;

/// Enters a kernel at each level and its reference, with `$out` as their last argument.
macro_rules! race {
    ($criterion:expr, $name:expr, $kernel:ident($($arg:expr),*) $(into $out:expr)?) => {
        Race::new($criterion, $name)
            .each_level(|level| slice::$kernel(level, $(black_box($arg),)* $(black_box(&mut $out[..]))?))
            .enter("reference", || reference::$kernel($(black_box($arg),)* $(black_box(&mut $out[..]))?))
    };
}

pub(crate) fn run(criterion: &mut Criterion) {
    let ints = |seed| column(seed, |rng| rng.random_range(0..1000));
    let [a32, b32] = [1, 2].map(|seed| Int32Array::from(ints(seed)));
    let [a64, b64] = [&a32, &b32].map(|ints| -> Int64Array { ints.unary(i64::from) });
    let [x, y] = [&a32, &b32].map(|ints| -> Float64Array { ints.unary(f64::from) });

    numbers(criterion, "i32", &a32, &b32, [250, 749]);
    numbers(criterion, "i64", &a64, &b64, [250, 749]);
    numbers(criterion, "f64", &x, &y, [250.0, 749.0]);
    arithmetic(criterion, "i32", &a32, &b32);
    arithmetic(criterion, "i64", &a64, &b64);

    let mut products = vec![0; ROWS];
    let widened = |ints| cast(ints, &DataType::Int64).unwrap();
    race!(criterion, "widening_mul", widening_mul(Column(a32.values()), Column(b32.values())) into products)
        .enter("arrow", || numeric::mul_wrapping(&widened(&a32), &widened(&b32)));

    // Arrow's integer sums wrap in their own width, which is less work than an exact sum.
    race!(criterion, "sum_i32", sum_i32(a32.values())).enter("arrow", || aggregate::sum(&a32));
    race!(criterion, "sum_i64", sum_i64(a64.values())).enter("arrow", || aggregate::sum(&a64));
    race!(criterion, "sum_f64", sum_f64(x.values())).enter("arrow", || aggregate::sum(&x));

    // Arrow has no kernel that hashes.
    let mut hashes = vec![0; ROWS];
    race!(criterion, "hash", hash(a64.values()) into hashes);

    masks(criterion);
    ascii(criterion);
}

/// `range` holds half of the values.
fn numbers<
    A: ArrowPrimitiveType<Native: Number + bytemuck::Pod> + arrow::datatypes::ArrowNumericType,
>(
    criterion: &mut Criterion,
    type_name: &str,
    a: &PrimitiveArray<A>,
    b: &PrimitiveArray<A>,
    range: [A::Native; 2],
) {
    let name = |kernel: &str| format!("{kernel}_{type_name}");
    let (values, [low, high]) = (&a.values()[..], range);
    let [low_scalar, high_scalar] = range.map(PrimitiveArray::<A>::new_scalar);
    let (mut mask, mut out) = (vec![0; WORDS], vec![low; ROWS]);

    race!(criterion, &name("less_than_constant"), compare(values, Comparison::Lt, Constant(high)) into mask)
        .enter("arrow", || cmp::lt(a, &high_scalar));
    race!(criterion, &name("less_than_column"), compare(values, Comparison::Lt, Column(b.values())) into mask)
        .enter("arrow", || cmp::lt(a, b));

    let arrow_between = || {
        let (above, below) = (cmp::gt_eq(a, &low_scalar), cmp::lt_eq(a, &high_scalar));
        boolean::and(&above.unwrap(), &below.unwrap()).unwrap()
    };
    race!(criterion, &name("between"), between(values, low, high) into mask)
        .enter("arrow", arrow_between);

    let list = &b.values()[..4];
    let scalars: Vec<_> = list.iter().copied().map(PrimitiveArray::<A>::new_scalar).collect();
    race!(criterion, &name("in_list_of_4"), in_list(values, list) into mask).enter("arrow", || {
        let found = scalars.iter().map(|item| cmp::eq(a, item).unwrap());
        found.reduce(|any, next| boolean::or(&any, &next).unwrap())
    });

    Race::new(criterion, &name("range_filter"))
        .each_level(|level| {
            slice::between(level, black_box(values), low, high, &mut mask);
            slice::compact(level, values, &mask, black_box(&mut out))
        })
        .enter("reference", || {
            reference::between(black_box(values), low, high, &mut mask);
            reference::compact(values, &mask, black_box(&mut out))
        })
        .enter("arrow", || filter(a, &arrow_between()));

    let rows = UInt32Array::from(column(3, |rng| rng.random_range(0..ROWS as u32)));
    race!(criterion, &name("gather"), gather(values, rows.values()) into out)
        .enter("arrow", || take(a, &rows, None));
    race!(criterion, &name("min_max"), min_max(values))
        .enter("arrow", || (aggregate::min(a), aggregate::max(a)));
}

fn arithmetic<A: ArrowPrimitiveType<Native: Integer + Into<i128> + TryFrom<i128>>>(
    criterion: &mut Criterion,
    type_name: &str,
    a: &PrimitiveArray<A>,
    b: &PrimitiveArray<A>,
) {
    let (left, right, mut out) = (Column(a.values()), Column(b.values()), a.values().to_vec());
    race!(criterion, &format!("checked_add_{type_name}"), checked_add(left, right) into out)
        .enter("arrow", || numeric::add(a, b));
    race!(criterion, &format!("checked_mul_{type_name}"), checked_mul(left, right) into out)
        .enter("arrow", || numeric::mul(a, b));
}

fn masks(criterion: &mut Criterion) {
    let [a, b] = [4, 5].map(|seed| BooleanArray::from(column(seed, |rng| rng.random_bool(0.5))));
    let [left, right] = [&a, &b].map(|bits| bits.values().bit_chunks().iter().collect::<Vec<_>>());
    let (mut mask, mut indices) = (vec![0; WORDS], vec![0; ROWS]);

    race!(criterion, "and", and(&left, &right) into mask).enter("arrow", || boolean::and(&a, &b));
    race!(criterion, "mask_to_indices", mask_to_indices(&left) into indices).enter("arrow", || {
        indices.iter_mut().zip(a.values().set_indices_u32()).for_each(|(out, row)| *out = row);
    });
    let mut packed = vec![0; b.true_count().div_ceil(64)];
    race!(criterion, "compact_bits", compact_bits(&left, &right) into packed)
        .enter("arrow", || filter(&a, &b));
    for entries in [64, ROWS] {
        let rows = UInt32Array::from(column(6, |rng| rng.random_range(0..entries as u32)));
        race!(criterion, &format!("gather_bits_from_{entries}"), gather_bits(&left[..entries / 64], rows.values()) into mask)
            .enter("arrow", || take(&a, &rows, None));
    }
}

/// One byte counts as a row here. Arrow has no kernel that changes case.
fn ascii(criterion: &mut Criterion) {
    let mut bytes = column(7, |rng| rng.random_range(b' '..=b'~'));
    let array = StringArray::from_iter_values([String::from_utf8_lossy(&bytes)]);
    race!(criterion, "is_ascii", is_ascii(&bytes)).enter("arrow", || black_box(&array).is_ascii());
    race!(criterion, "make_ascii_uppercase", make_ascii_uppercase() into bytes);
}
