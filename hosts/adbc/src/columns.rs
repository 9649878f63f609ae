//! The columns of a result, in a form that every client can read.

use photic::arrow::array::{RecordBatch, RecordBatchOptions};
use photic::arrow::compute::{CastOptions, cast_with_options};
use photic::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};

use crate::error::Result;

/// `field` with plain strings, since many clients know no views, and a name that C can hold.
pub(crate) fn plain(field: &Field) -> Field {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::List(item) => DataType::List(plain(item).into()),
        DataType::Map(entries, is_sorted) => DataType::Map(plain(entries).into(), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|it| plain(it)).collect()),
        other => other.clone(),
    };
    field.clone().with_name(field.name().replace('\0', r"\0")).with_data_type(data_type)
}

/// They all take NULL, which one row of parameters may give where another does not.
pub(crate) fn portable(columns: &Schema) -> SchemaRef {
    let fields = columns.fields().iter().map(|it| plain(it).with_nullable(true));
    Schema::new(Fields::from_iter(fields)).into()
}

/// `batch` with the [`portable`] form of its schema.
pub(crate) fn converted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let checked = CastOptions { safe: false, ..CastOptions::default() };
    let columns = batch.columns().iter().zip(schema.fields());
    let columns =
        columns.map(|(column, to)| Ok(cast_with_options(column, to.data_type(), &checked)?));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}
