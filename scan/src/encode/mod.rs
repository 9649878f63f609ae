//! Encodes row groups as Parquet column chunks, apart from the files that will hold them.
//!
//! The Arrow writer is built to stream, so it decides value by value. Here a whole chunk is at
//! hand, and flat columns take a shorter way: gather the `flat` values, try a `dictionary` only if a
//! sample repeats, and cut the `pages`. Nested columns, rare types and Bloom filters go to the Arrow writer.
//! Either way, each page is then given a checksum.

mod chunk;
mod compression;
mod dictionary;
mod file;
mod flat;
mod floats;
mod hybrid;
mod pages;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::{ColumnPath, SchemaDescPtr, TypePtr};
use rayon::prelude::*;

use self::chunk::Chunk;
pub use self::compression::Compression;
pub use self::file::{EncodedRowGroup, FileWriter};

/// The format that all the files of one write share.
pub struct Encoder {
    schema: SchemaRef,
    root: TypePtr,
    properties: Arc<WriterProperties>,
    columns: Vec<ColumnEncoder>,
}

impl Encoder {
    /// `schema` has the names that the files will have. Batches need only have its shape.
    pub fn new(schema: &SchemaRef, compression: Compression) -> Result<Self> {
        Self::with_bloom_filters(schema, compression, &[], 0)
    }

    /// The same with a Bloom filter on each of these columns, which has its chance of a false positive
    /// in a row group of up to `rows` rows.
    pub fn with_bloom_filters(
        schema: &SchemaRef,
        compression: Compression,
        filters: &[(String, f64)],
        rows: usize,
    ) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(compression.codec())
            // Statistics for each page are what make the page index.
            .set_statistics_enabled(EnabledStatistics::Page)
            .set_coerce_types(true);
        let properties = filters.iter().fold(properties, |all, (column, chance)| {
            let path = ColumnPath::new(vec![column.clone()]);
            all.set_column_bloom_filter_fpp(path.clone(), *chance)
                .set_column_bloom_filter_max_ndv(path, rows as u64)
        });
        let properties = Arc::new(properties.build());
        let column = |field| ColumnEncoder::new(field, compression, &properties);
        let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
        Ok(Self { schema: schema.clone(), root: parquet_schema(schema)?, properties, columns })
    }

    /// The columns, as the files name them.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Starts a file.
    pub fn new_file(&self) -> Result<FileWriter> {
        FileWriter::new(self.root.clone(), self.properties.clone())
    }

    /// Encodes the columns in parallel, on the current rayon pool.
    pub fn encode(&self, batches: &[RecordBatch]) -> Result<EncodedRowGroup> {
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
    /// Of a file that has this column alone.
    schema: SchemaDescPtr,
    properties: Arc<WriterProperties>,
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
            schema: Arc::new(template.schema_descr().clone()),
            properties: properties.clone(),
            compression,
            general: ArrowRowGroupWriterFactory::try_new(&template, alone.into())?,
        })
    }

    /// A chunk for each leaf.
    fn encode(&self, arrays: &[&ArrayRef]) -> Result<Vec<Chunk>> {
        let leaf = self.schema.column(0);
        let is_plain = self.properties.bloom_filter_properties(leaf.path()).is_none();
        let chunks =
            match is_plain.then(|| flat::encode_flat(&leaf, self.compression, arrays)).flatten() {
                Some(chunk) => vec![chunk?],
                None => self.encode_with_arrow(arrays)?,
            };
        chunks.into_iter().map(Chunk::with_checksums).collect()
    }

    fn encode_with_arrow(&self, arrays: &[&ArrayRef]) -> Result<Vec<Chunk>> {
        // The index of the row group matters only to encryption.
        let mut writers = self.general.create_column_writers(0)?;
        for array in arrays {
            let leaves = compute_leaves(&self.field, array)?;
            writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
        }
        self.take_pages(writers)
    }

    /// The Arrow writer gives up its pages only to a row group, so one is written to memory.
    fn take_pages(&self, writers: Vec<ArrowColumnWriter>) -> Result<Vec<Chunk>> {
        let (mut sink, mut summaries) = (TrackedWrite::new(Vec::new()), Vec::new());
        let (schema, properties) = (self.schema.clone(), self.properties.clone());
        let mut group = SerializedRowGroupWriter::new(schema, properties, &mut sink, 0, None);
        for writer in writers {
            let leaf = writer.close()?;
            summaries.push(floats::in_type_order(leaf.close().clone())?);
            leaf.append_to_row_group(&mut group)?;
        }
        drop(group);
        let mut all = Bytes::from(sink.into_inner()?);
        let chunks = summaries.into_iter().map(|summary| Chunk {
            bytes: all.split_to(summary.metadata.compressed_size() as usize),
            summary,
        });
        Ok(chunks.collect())
    }
}
