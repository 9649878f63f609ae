//! Reads another library's C stream, and leaves out what only that library means by it.
//!
//! Arrow's own reader refuses Polars's columns of nothing but NULLs, which come with a validity
//! buffer that their type should not have. A struct of no fields may have that buffer or not, so
//! each such column is imported as one, and then given its type back.
#![expect(unsafe_code, reason = "the interface is C's")]

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use photic::arrow::array::{ArrayData, RecordBatch, RecordBatchOptions, StructArray};
use photic::arrow::compute::cast;
use photic::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use photic::arrow::error::ArrowError;
use photic::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use photic::arrow::ffi_stream::FFI_ArrowArrayStream;
use serde_json::Value;

use crate::nested::with_leaves;

type Result<T> = std::result::Result<T, ArrowError>;

pub(crate) struct Imported {
    stream: FFI_ArrowArrayStream,
    /// The struct of all the stream's columns, and the type that it is imported as.
    rows: FieldRef,
    stand_in: DataType,
    /// Which of those columns `schema` has.
    kept: Vec<usize>,
    /// With no metadata, since pandas's would cast and label a result as if it were the input.
    /// Timestamps are cut to microseconds, which is all that a table holds.
    schema: SchemaRef,
}

impl Imported {
    /// `stream` must follow the C stream interface, as its constructors require.
    pub(crate) fn new(mut stream: FFI_ArrowArrayStream) -> Result<Self> {
        let get_schema = stream.release().and(stream.get_schema()).ok_or_else(released)?;
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: The stream has not been released, and `schema` is a released one to write over.
        let status = unsafe { get_schema(&raw mut stream, &raw mut schema) };
        check(status, &mut stream)?;
        let rows = Arc::new(Field::try_from(&schema)?);
        let DataType::Struct(fields) = rows.data_type() else {
            return Err(ArrowError::CDataInterface("it is one column, not a table".into()));
        };
        let pandas = rows.metadata().get("pandas").and_then(|it| serde_json::from_str(it).ok());
        let pandas: Value = pandas.unwrap_or_default();
        let is_kept = |at: &usize| !is_positional_index(&fields[*at], &pandas);
        let kept: Vec<_> = (0..fields.len()).filter(is_kept).collect();
        let in_micros = |leaf: &DataType| match leaf {
            DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
                Some(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
            }
            _ => None,
        };
        let schema = Arc::new(Schema::new(Fields::from_iter(
            kept.iter().map(|&at| with_leaves(&fields[at], &in_micros)),
        )));
        let as_struct = |leaf: &DataType| leaf.is_null().then(|| DataType::Struct(Fields::empty()));
        let stand_in = with_leaves(&rows, &as_struct).data_type().clone();
        Ok(Self { stream, rows, stand_in, kept, schema })
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let get_next = self.stream.get_next().ok_or_else(released)?;
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: `new` found the stream unreleased, only its drop releases it, and `array` is a
        // released one to write over.
        let status = unsafe { get_next(&raw mut self.stream, &raw mut array) };
        check(status, &mut self.stream)?;
        if array.is_released() {
            return Ok(None);
        }
        // SAFETY: The array is of the stream's schema. Where `stand_in` differs from that, it has a
        // struct of no fields, which asks for no child and reads only a validity buffer, if any.
        let data = unsafe { from_ffi_and_data_type(array, self.stand_in.clone()) }?;
        let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
        let all = StructArray::from(retyped(data, self.rows.data_type())?);
        let columns = self
            .kept
            .iter()
            .zip(self.schema.fields())
            .map(|(&at, to)| cast(all.column(at), to.data_type()));
        let columns = columns.collect::<Result<_>>()?;
        RecordBatch::try_new_with_options(self.schema(), columns, &options).map(Some)
    }
}

/// Whether a column is the row numbers that a filter or a sort leaves in a pandas frame. Any other
/// index is data, named or not. Periods are integers of an extension type.
fn is_positional_index(column: &Field, pandas: &Value) -> bool {
    let all = |key: &str| pandas[key].as_array().into_iter().flatten();
    let name = column.name().as_str();
    column.data_type().is_integer()
        && column.extension_type_name().is_none()
        && all("index_columns").any(|it| it == name)
        && all("columns").any(|it| it["field_name"] == name && it["name"].is_null())
}

/// `data`, which was imported as the stand-in of `to`.
fn retyped(data: ArrayData, to: &DataType) -> Result<ArrayData> {
    use DataType::{FixedSizeList, LargeList, List, Map, Struct};
    let fields: &[FieldRef] = match to {
        _ if data.data_type() == to => return Ok(data),
        Struct(fields) => fields,
        List(it) | LargeList(it) | FixedSizeList(it, _) | Map(it, _) => std::slice::from_ref(it),
        _ => return Ok(ArrayData::new_null(to, data.len())),
    };
    let children = data.child_data().iter().zip(fields);
    let children = children.map(|(child, field)| retyped(child.clone(), field.data_type()));
    let children = children.collect::<Result<_>>()?;
    data.into_builder().data_type(to.clone()).child_data(children).build()
}

/// `status` is what the last call on `stream` returned.
fn check(status: c_int, stream: &mut FFI_ArrowArrayStream) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    let message = stream.get_last_error().and_then(|get_last_error| {
        // SAFETY: The last call on the stream failed, which is when this one is allowed.
        let text = unsafe { get_last_error(stream) };
        // SAFETY: Unless it is null, it ends with a NUL and lasts until the next call on the stream.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
    });
    Err(ArrowError::CDataInterface(message.unwrap_or_else(|| format!("error {status}"))))
}

fn released() -> ArrowError {
    ArrowError::CDataInterface("the stream has been read already".into())
}
