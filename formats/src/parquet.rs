//! Encodes one result as a Parquet file, a row group at a time.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{ColumnOrder, Compression};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use photic::kernels::with_variant_annotations;
use photic::scan::declare_type_order;

use photic::Result;

use crate::error::invalid;

/// A row group is held in memory until it is whole.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(crate) struct ParquetFile {
    schema: SchemaRef,
    writer: ArrowWriter<Vec<u8>>,
}

impl ParquetFile {
    pub(crate) fn new(columns: &Schema) -> Result<Self> {
        let (fields, mut names) = (columns.fields(), HashSet::new());
        if let Some(field) = fields.iter().find(|field| !names.insert(field.name().to_lowercase()))
        {
            let cause = format!("two columns of the Parquet file are named `{}`", field.name());
            return Err(invalid(format!("{cause}; give one an alias")));
        }
        let schema = Arc::new(Schema::new(Vec::from_iter(fields.iter().map(portable))));
        let annotated =
            Schema::new(Vec::from_iter(schema.fields().iter().map(with_variant_annotations)));
        let leaves = ArrowSchemaConverter::new().with_coerce_types(true).convert(&annotated);
        let leaves = leaves.map_err(ArrowError::from)?;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .set_coerce_types(true);
        // The writer's bounds for floats are in an order that older readers refuse.
        for leaf in leaves.columns() {
            let (logical, converted) = (leaf.logical_type_ref(), leaf.converted_type());
            let order =
                ColumnOrder::column_order_for_type(logical, converted, leaf.physical_type());
            if order == ColumnOrder::IEEE_754_TOTAL_ORDER {
                let path = leaf.path().clone();
                properties =
                    properties.set_column_statistics_enabled(path, EnabledStatistics::None);
            }
        }
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_parquet_schema(leaves);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options);
        Ok(Self { schema, writer: writer.map_err(ArrowError::from)? })
    }

    /// Gives the file's next bytes, which are none until a row group is full.
    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let columns = batch.columns().iter().zip(self.schema.fields());
        let columns =
            columns.map(|(it, field)| cast_with_options(it, field.data_type(), &strictly));
        let batch = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?;
        self.writer.write(&batch)?;
        Ok(std::mem::take(self.writer.inner_mut()))
    }

    /// Gives the rest of the file.
    pub(crate) fn finish(mut self) -> Result<Vec<u8>, ArrowError> {
        let leaves = self.writer.finish()?.file_metadata().schema_descr().num_columns();
        let mut tail = std::mem::take(self.writer.inner_mut());
        declare_type_order(&mut tail, leaves)?;
        Ok(tail)
    }
}

/// Older readers lack views, and Parquet has no timestamp in seconds.
fn portable(field: &FieldRef) -> Field {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        other => other.clone(),
    };
    Field::new(field.name(), data_type, true)
}
