//! Encodes row groups as Parquet column chunks, apart from the files that will hold them.

use std::io::Write;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::ZstdLevel;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;
use rayon::prelude::*;

use super::Compression;
use super::partition::Partition;
use super::row_groups::RowGroup;

/// A row group that is ready to be copied into a file.
pub(super) struct EncodedRowGroup {
    pub(super) partition: Arc<Partition>,
    pub(super) chunks: Vec<ArrowColumnChunk>,
}

/// The format that all the files of one write share.
pub(super) struct Encoder {
    schema: SchemaRef,
    parquet_schema: SchemaDescriptor,
    properties: Arc<WriterProperties>,
    factory: ArrowRowGroupWriterFactory,
}

impl Encoder {
    pub(super) fn new(schema: &SchemaRef, compression: Compression) -> Result<Self> {
        let codec = match compression {
            Compression::Snappy => parquet::basic::Compression::SNAPPY,
            Compression::Zstd => parquet::basic::Compression::ZSTD(ZstdLevel::default()),
        };
        let properties = WriterProperties::builder()
            .set_compression(codec)
            // Statistics for each page are what make the page index.
            .set_statistics_enabled(EnabledStatistics::Page)
            .set_coerce_types(true)
            .build();
        let properties = Arc::new(properties);
        let parquet_schema = ArrowSchemaConverter::new().with_coerce_types(true).convert(schema)?;
        let root = parquet_schema.root_schema_ptr();
        let template = SerializedFileWriter::new(std::io::sink(), root, properties.clone())?;
        let factory = ArrowRowGroupWriterFactory::try_new(&template, schema.clone())?;
        Ok(Self { schema: schema.clone(), parquet_schema, properties, factory })
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(super) fn new_file<W: Write + Send>(&self, sink: W) -> Result<SerializedFileWriter<W>> {
        let root = self.parquet_schema.root_schema_ptr();
        SerializedFileWriter::new(sink, root, self.properties.clone())
    }

    /// Encodes the columns in parallel, on the current rayon pool.
    pub(super) fn encode(&self, group: RowGroup) -> Result<EncodedRowGroup> {
        // A nested column has a writer for each leaf. The index matters only to encryption.
        let mut writers: Vec<Vec<_>> = self.schema.fields().iter().map(|_| Vec::new()).collect();
        for (leaf, writer) in self.factory.create_column_writers(0)?.into_iter().enumerate() {
            writers[self.parquet_schema.get_column_root_idx(leaf)].push(writer);
        }
        let columns = writers.into_par_iter().enumerate().map(|(column, mut writers)| {
            for batch in &group.batches {
                let leaves = compute_leaves(self.schema.field(column), batch.column(column))?;
                writers
                    .iter_mut()
                    .zip(&leaves)
                    .try_for_each(|(writer, leaf)| writer.write(leaf))?;
            }
            writers.into_iter().map(|writer| writer.close()).collect()
        });
        let chunks = columns.collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten().collect();
        Ok(EncodedRowGroup { partition: group.partition, chunks })
    }
}
