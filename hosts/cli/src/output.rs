//! Prints rows.
//!
//! Each batch is formatted in memory and then written, so that a failure to write is told apart
//! from a value that the format cannot hold.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use futures::TryStreamExt;
use photic::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use photic::arrow::datatypes::DataType;
use photic::arrow::json::writer::LineDelimited;
use photic::arrow::util::display::{ArrayFormatter, FormatOptions};
use photic::arrow::util::pretty::pretty_format_batches_with_options;
use photic::arrow::{csv, ipc, json};
use photic_datafusion::Rows;

use crate::arguments::Format;
use crate::json_maps::AnyKeys;
use crate::{Error, Result};

/// Where rows go, and in what form.
pub(crate) struct Output<'a> {
    format: Format,
    path: Option<&'a Path>,
    /// Opened for the first bytes, so that a statement that fails early leaves an old file alone.
    file: Option<File>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(format: Format, path: Option<&'a Path>) -> Self {
        Self { format, path, file: None }
    }

    /// Reads `rows` to their end. A statement without columns, such as `CREATE VIEW`, prints nothing.
    pub(crate) async fn print(&mut self, rows: &mut Rows) -> Result<()> {
        let no_rows = RecordBatch::new_empty(rows.schema().clone());
        match if no_rows.num_columns() == 0 { Format::None } else { self.format } {
            Format::None => while rows.try_next().await?.is_some() {},
            Format::Table => {
                let mut batches = rows.collect_batches().await?;
                batches.push(no_rows);
                self.table(&batches)?;
            }
            Format::Csv => {
                let mut batch = rows.try_next().await?.unwrap_or(no_rows);
                for is_first in std::iter::once(true).chain(std::iter::repeat(false)) {
                    let mut writer =
                        csv::WriterBuilder::new().with_header(is_first).build(Vec::new());
                    writer.write(&flattened(&batch)?)?;
                    self.write(&writer.into_inner())?;
                    let Some(next) = rows.try_next().await? else { break };
                    batch = next;
                }
            }
            Format::Json => {
                while let Some(batch) = rows.try_next().await? {
                    let builder = json::WriterBuilder::new().with_explicit_nulls(true);
                    let builder = builder.with_encoder_factory(Arc::new(AnyKeys));
                    let mut writer = builder.build::<_, LineDelimited>(Vec::new());
                    writer.write(&batch)?;
                    self.write(&writer.into_inner())?;
                }
                self.write(&[])?;
            }
            Format::Arrow => {
                let mut writer = ipc::writer::StreamWriter::try_new(Vec::new(), rows.schema())?;
                while let Some(batch) = rows.try_next().await? {
                    writer.write(&compacted(&batch)?)?;
                    self.write(writer.get_ref())?;
                    writer.get_mut().clear();
                }
                self.write(&writer.into_inner()?)?;
            }
        }
        Ok(())
    }

    /// Prints `batches`, of which there must be one, as aligned columns.
    pub(crate) fn table(&mut self, batches: &[RecordBatch]) -> Result<()> {
        let options = FormatOptions::new().with_null("NULL");
        let table = pretty_format_batches_with_options(batches, &options)?;
        self.write(format!("{table}\n").as_bytes())
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(path) = self.path else {
            let mut stdout = io::stdout().lock();
            let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
            return written
                .map_err(|cause| Error::Output { name: "standard output".into(), cause });
        };
        let failed = |cause| Error::Output { name: path.display().to_string(), cause };
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(File::create(path).map_err(failed)?),
        };
        file.write_all(bytes).map_err(failed)
    }
}

/// `batch` with each list, map and struct as the text that a table shows, since CSV has no nesting.
fn flattened(batch: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let mut array = array.clone();
        if array.data_type().is_nested() {
            let formatter =
                ArrayFormatter::try_new(&array, &FormatOptions::new().with_null("NULL"))?;
            let text = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string());
            let texts = (0..array.len()).map(|row| text(row).transpose());
            let texts = texts.collect::<Result<StringArray, _>>()?;
            drop(formatter);
            array = Arc::new(texts);
        }
        columns.push((field.name(), array));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// `batch` with only its own strings. A stream holds every buffer that a view points into, and each
/// batch from DataFusion's sort points into all of its input.
fn compacted(batch: &RecordBatch) -> Result<RecordBatch> {
    let compact = |array: &ArrayRef| -> ArrayRef {
        match array.data_type() {
            DataType::Utf8View => Arc::new(array.as_string_view().gc()),
            DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
            _ => array.clone(),
        }
    };
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect())?)
}
