//! Whatever is written as rows or as a block is read back the same.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Decimal128Array, Float32Array, Int8Array, Int64Array, ListArray,
    StringArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::buffer::HEADER_BYTES;
use super::{blocks, rows};

fn column(chance: &mut StdRng, len: usize, depth: usize) -> ArrayRef {
    let (kind, shift) = (chance.random_range(0..6 + 2 * depth.min(1)), chance.random_range(0..64));
    let share_of_nulls = [0.0, 0.3, 1.0][chance.random_range(0..3)];
    let valid: Vec<_> = (0..len).map(|_| !chance.random_bool(share_of_nulls)).collect();
    let ints: Vec<_> = valid.iter().map(|it| it.then(|| chance.random::<i64>() >> shift)).collect();
    let (ints, nulls) = (ints.into_iter(), Some(NullBuffer::from(valid)));
    match kind {
        0 => Arc::new(Int64Array::from_iter(ints)),
        1 => Arc::new(Int8Array::from_iter(ints.map(|it| Some(it? as i8)))),
        2 => Arc::new(BooleanArray::from_iter(ints.map(|it| Some(it? % 2 == 0)))),
        3 => Arc::new(Float32Array::from_iter(ints.map(|it| Some(it? as f32)))),
        4 => Arc::new(StringArray::from_iter(ints.map(|it| Some("é".repeat(it? as usize % 11))))),
        5 => Arc::new(Decimal128Array::from_iter(ints.map(|it| Some(i128::from(it?) << 60)))),
        6 => {
            let lengths = ints.map(|it| it.map_or(0, |it| it as usize % 70));
            let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
            let items = column(chance, offsets[len] as usize, depth - 1);
            let item = Field::new_list_field(items.data_type().clone(), true);
            Arc::new(ListArray::new(item.into(), offsets, items, nulls))
        }
        _ => {
            let columns = vec![column(chance, len, depth - 1), column(chance, len, depth - 1)];
            let field = |(it, name): (&ArrayRef, _)| Field::new(name, it.data_type().clone(), true);
            let fields = columns.iter().zip(["0", "1"]).map(field).collect();
            Arc::new(StructArray::new(fields, columns, nulls))
        }
    }
}

#[test]
fn random_columns_come_back_the_same() {
    let cx = Context::default();
    for seed in 0..200 {
        let mut chance = StdRng::seed_from_u64(seed);
        let (len, width) = (chance.random_range(1..70), [0, 1, 3, 66][seed as usize % 4]);
        let arrays: Vec<_> = (0..width).map(|_| column(&mut chance, len, 2 - width / 60)).collect();
        let types: Vec<_> = arrays.iter().map(|array| array.data_type().clone()).collect();
        let flats: Vec<_> = arrays.iter().map(|array| Flat::import(&cx, array).unwrap()).collect();
        let check = |batch: Batch| {
            let columns = batch.columns.iter().zip(&types);
            let read = columns.map(|(it, of)| it.flatten(&cx).unwrap().export(&cx, of).unwrap());
            assert_eq!((batch.len, &read.collect::<Vec<_>>()), (len, &arrays), "seed {seed}");
        };
        check(rows::read(&cx, &rows::write(&cx, &flats, &types, len).unwrap(), &types).unwrap());
        check(blocks::read(&cx, blocks::write(&cx, &flats, len, 0).unwrap(), &types).unwrap());
    }
}

#[test]
fn a_row_has_sparks_bytes() {
    let arrays: [ArrayRef; 3] = [
        Arc::new(Int8Array::from(vec![-1])),
        Arc::new(Decimal128Array::from(vec![None])),
        Arc::new(StringArray::from(vec!["ab"])),
    ];
    let cx = Context::default();
    let types: Vec<DataType> = arrays.iter().map(|array| array.data_type().clone()).collect();
    let flats = arrays.map(|array| Flat::import(&cx, &array).unwrap());
    let words: [u64; 8] = [56, 0b010, 0xff, 32 << 32, 48 << 32 | 2, 0, 0, 0x6261];
    let written = rows::write(&cx, &flats, &types, 1).unwrap();
    assert_eq!(written[HEADER_BYTES..], *bytemuck::cast_slice::<_, u8>(&words));
}
