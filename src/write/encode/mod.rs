//! Encodes row groups as Parquet column chunks, apart from the files that will hold them.
//!
//! The Arrow writer is built to stream, so it decides value by value. Here a whole chunk is at
//! hand, and flat columns take a shorter way: gather the [`values`], try a [`dictionary`] only if a
//! sample repeats, and cut the [`pages`]. Nested columns and rare types go to the Arrow writer.

mod dictionary;
mod hybrid;
mod pages;
#[cfg(test)]
mod tests;
mod values;

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnDescPtr, TypePtr};
use rayon::prelude::*;

use self::pages::FlatChunk;
use super::Compression;

/// The format that all the files of one write share.
pub(super) struct Encoder {
    schema: SchemaRef,
    root: TypePtr,
    properties: Arc<WriterProperties>,
    columns: Vec<ColumnEncoder>,
}

impl Encoder {
    /// `schema` has the names that the files will have. Batches need only have its shape.
    pub(super) fn new(schema: &SchemaRef, compression: Compression) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(compression.codec())
            // Statistics for each page are what make the page index.
            .set_statistics_enabled(EnabledStatistics::Page)
            .set_coerce_types(true)
            .build();
        let properties = Arc::new(properties);
        let column = |field| ColumnEncoder::new(field, compression, &properties);
        let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
        Ok(Self { schema: schema.clone(), root: parquet_schema(schema)?, properties, columns })
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(super) fn new_file<W: Write + Send>(&self, sink: W) -> Result<SerializedFileWriter<W>> {
        SerializedFileWriter::new(sink, self.root.clone(), self.properties.clone())
    }

    /// Encodes the columns in parallel, on the current rayon pool.
    pub(super) fn encode(&self, batches: &[RecordBatch]) -> Result<EncodedRowGroup> {
        let columns = self.columns.par_iter().enumerate().map(|(at, column)| {
            column.encode(&batches.iter().map(|batch| batch.column(at)).collect::<Vec<_>>())
        });
        columns.collect::<Result<_>>().map(EncodedRowGroup)
    }
}

fn parquet_schema(schema: &Schema) -> Result<TypePtr> {
    Ok(ArrowSchemaConverter::new().with_coerce_types(true).convert(schema)?.root_schema_ptr())
}

struct ColumnEncoder {
    field: FieldRef,
    first_leaf: ColumnDescPtr,
    compression: Compression,
    general: ArrowRowGroupWriterFactory,
}

impl ColumnEncoder {
    fn new(
        field: &FieldRef,
        compression: Compression,
        properties: &Arc<WriterProperties>,
    ) -> Result<Self> {
        let alone = Schema::new([field.clone()]);
        let root = parquet_schema(&alone)?;
        let template = SerializedFileWriter::new(std::io::sink(), root, properties.clone())?;
        Ok(Self {
            field: field.clone(),
            first_leaf: template.schema_descr().column(0),
            compression,
            general: ArrowRowGroupWriterFactory::try_new(&template, alone.into())?,
        })
    }

    fn encode(&self, arrays: &[&ArrayRef]) -> Result<EncodedColumn> {
        match values::encode_flat(&self.first_leaf, self.compression, arrays) {
            Some(chunk) => chunk.map(|chunk| EncodedColumn::Flat(Box::new(chunk))),
            None => self.encode_with_arrow(arrays).map(EncodedColumn::Leaves),
        }
    }

    fn encode_with_arrow(&self, arrays: &[&ArrayRef]) -> Result<Vec<ArrowColumnChunk>> {
        // The index of the row group matters only to encryption.
        let mut writers = self.general.create_column_writers(0)?;
        for array in arrays {
            let leaves = compute_leaves(&self.field, array)?;
            writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
        }
        writers.into_iter().map(|writer| without_bounds_beside_nan(writer.close()?)).collect()
    }
}

/// Parquet's bounds leave NaN out, and count it instead. Spark and deltalake know no such count,
/// so they would skip a chunk whose only match for `x > 1` is a NaN.
fn without_bounds_beside_nan(mut chunk: ArrowColumnChunk) -> Result<ArrowColumnChunk> {
    fn counts_only<T>(all: &ValueStatistics<T>) -> Option<ValueStatistics<T>> {
        let counts = ValueStatistics::new(None, None, None, all.null_count_opt(), false);
        (all.nan_count_opt() > Some(0)).then(|| counts.with_nan_count(all.nan_count_opt()))
    }
    let summary = chunk.close_mut();
    let counts = match summary.metadata.statistics() {
        Some(Statistics::Float(all)) => counts_only(all).map(Statistics::Float),
        Some(Statistics::Double(all)) => counts_only(all).map(Statistics::Double),
        _ => None,
    };
    if let Some(counts) = counts {
        summary.metadata =
            summary.metadata.clone().into_builder().set_statistics(counts).build()?;
        summary.column_index = None;
    }
    Ok(chunk)
}

/// A row group that is ready to be copied into a file.
pub(super) struct EncodedRowGroup(Vec<EncodedColumn>);

enum EncodedColumn {
    Flat(Box<FlatChunk>),
    Leaves(Vec<ArrowColumnChunk>),
}

impl EncodedRowGroup {
    pub(super) fn append_to<W: Write + Send>(
        self,
        file: &mut SerializedFileWriter<W>,
    ) -> Result<()> {
        let mut group = file.next_row_group()?;
        self.0.into_iter().try_for_each(|column| column.append_to(&mut group))?;
        group.close().map(drop)
    }
}

impl EncodedColumn {
    fn append_to<W: Write + Send>(self, group: &mut SerializedRowGroupWriter<W>) -> Result<()> {
        match self {
            Self::Flat(chunk) => group.append_column(&chunk.bytes, chunk.summary),
            Self::Leaves(leaves) => {
                leaves.into_iter().try_for_each(|leaf| leaf.append_to_row_group(group))
            }
        }
    }
}
