//! Between Arrow arrays and values.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, BooleanArray, Float32Array, Float64Array,
    ListArray, RecordBatch, make_array, new_null_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use photic_kernels::Result;

use crate::ranges::range;
use crate::{Row, Value};

/// The rows of some batches, in order.
pub fn rows_of(batches: &[RecordBatch]) -> Vec<Row> {
    let mut rows = Vec::new();
    for batch in batches {
        let columns: Vec<_> = batch.columns().iter().map(values_of).collect();
        let row = |row: usize| columns.iter().map(|column| column[row].clone()).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows
}

/// The values of an array, in order.
pub fn values_of(array: &ArrayRef) -> Vec<Value> {
    use DataType::*;
    let nulls = array.logical_nulls();
    let each = |value: &dyn Fn(usize) -> Value| {
        let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        (0..array.len()).map(|row| if is_null(row) { Value::Null } else { value(row) }).collect()
    };
    match array.data_type() {
        Boolean => each(&|row| Value::Bool(array.as_boolean().value(row))),
        Float32 => each(&|row| Value::Float(array.as_primitive::<Float32Type>().value(row).into())),
        Float64 => each(&|row| Value::Float(array.as_primitive::<Float64Type>().value(row))),
        Utf8 => each(&|row| array.as_string::<i32>().value(row).into()),
        LargeUtf8 => each(&|row| array.as_string::<i64>().value(row).into()),
        Utf8View => each(&|row| array.as_string_view().value(row).into()),
        Binary => each(&|row| Value::Bytes(array.as_binary::<i32>().value(row).into())),
        LargeBinary => each(&|row| Value::Bytes(array.as_binary::<i64>().value(row).into())),
        BinaryView => each(&|row| Value::Bytes(array.as_binary_view().value(row).into())),
        List(_) => each(&|row| Value::List(values_of(&array.as_list::<i32>().value(row)).into())),
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, entries) = (make_array(dictionary.keys().to_data()), dictionary.values());
            let (keys, entries) = (values_of(&keys), values_of(entries));
            each(&|row| entries[keys[row].int() as usize].clone())
        }
        exact if range(exact).is_some() => {
            let (data, width) = (array.to_data(), width_of(exact));
            let is_signed = !exact.is_unsigned_integer();
            each(&|row| {
                let stored = &data.buffers()[0][(data.offset() + row) * width..][..width];
                let mut bytes = [if is_signed && stored[width - 1] >= 0x80 { 0xff } else { 0 }; 16];
                bytes[..width].copy_from_slice(stored);
                Value::Int(i128::from_le_bytes(bytes))
            })
        }
        _ => each(&|row| Value::Other(array.slice(row, 1))),
    }
}

/// One value as an array of one row. A dictionary type gives an array of its values' type.
pub(crate) fn array_of(value: &Value, data_type: &DataType) -> Result<ArrayRef> {
    Ok(match (value, data_type) {
        (_, DataType::Dictionary(_, values)) => array_of(value, values)?,
        (Value::Null, _) => new_null_array(data_type, 1),
        (Value::Bool(bool), _) => Arc::new(BooleanArray::from(vec![*bool])),
        (Value::Float(float), DataType::Float32) => {
            Arc::new(Float32Array::from(vec![*float as f32]))
        }
        (Value::Float(float), _) => Arc::new(Float64Array::from(vec![*float])),
        (Value::Int(int), _) => {
            let bytes = Buffer::from_slice_ref([*int]).slice_with_length(0, width_of(data_type));
            make_array(ArrayData::builder(data_type.clone()).len(1).add_buffer(bytes).build()?)
        }
        (Value::Bytes(bytes), _) => cast(&BinaryArray::from_vec(vec![bytes]), data_type)?,
        (Value::List(values), DataType::List(field)) => {
            let mut items = new_null_array(field.data_type(), 0);
            for value in values.iter() {
                let item = cast(&array_of(value, field.data_type())?, field.data_type())?;
                items = concat(&[&items, &item])?;
            }
            let offsets = OffsetBuffer::from_lengths([values.len()]);
            Arc::new(ListArray::try_new(field.clone(), offsets, items, None)?)
        }
        (Value::List(_), other) => panic!("a list is not of type {other}"),
        (Value::Other(array), _) => array.clone(),
    })
}

/// The value in an array of one row.
pub(crate) fn value_of(array: &ArrayRef) -> Value {
    values_of(array).swap_remove(0)
}

fn width_of(exact: &DataType) -> usize {
    exact.primitive_width().expect("exact types are primitive")
}
