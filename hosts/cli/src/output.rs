//! Prints rows.
//!
//! Each batch is formatted in memory and then written, so that a failure to write is told apart
//! from a value that the format cannot hold.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use futures::TryStreamExt;
use photic::arrow::array::{ArrayRef, AsArray, RecordBatch};
use photic::arrow::datatypes::{DataType, Schema};
use photic::arrow::ipc;
use photic::arrow::util::pretty::pretty_format_batches_with_options;
use photic_datafusion::Rows;
use photic_formats::{Encoder, ExportOptions, FileFormat, display};

use crate::arguments::Format;
use crate::destination::Destination;
use crate::error::{Error, Result};
use crate::progress::Bar;

/// Where rows go, and in what form.
pub(crate) struct Output<'a> {
    format: Format,
    path: Option<&'a Path>,
    /// Opened for the first bytes.
    file: Option<Destination>,
    /// A Parquet file ends with its footer, so nothing can follow one.
    has_parquet: bool,
    /// The most rows of a table that go to a terminal.
    max_rows: usize,
    /// It ends when rows first go to the terminal.
    bar: Option<Bar>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(format: Format, path: Option<&'a Path>) -> Self {
        Self { format, path, file: None, has_parquet: false, max_rows: usize::MAX, bar: None }
    }

    pub(crate) fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// Keeps `bar` until it would be in the way, and ends the last.
    pub(crate) fn hold(&mut self, bar: Option<Bar>) {
        self.bar = bar;
    }

    /// Gives the file its name, if the rows go to one.
    pub(crate) fn publish(&mut self) -> Result<()> {
        let Some((file, path)) = self.file.as_mut().zip(self.path) else { return Ok(()) };
        file.publish().map_err(|cause| Error::Output { name: path.display().to_string(), cause })
    }

    /// Reads `rows` to their end. A statement without columns, such as `CREATE VIEW`, prints nothing.
    pub(crate) async fn print(&mut self, rows: &mut Rows) -> Result<()> {
        let no_rows = RecordBatch::new_empty(rows.schema().clone());
        match if no_rows.num_columns() == 0 { Format::None } else { self.format } {
            Format::None => while rows.try_next().await?.is_some() {},
            Format::Table => {
                let most = if self.window_width().is_some() { self.max_rows } else { usize::MAX };
                let (mut batches, mut count) = (vec![no_rows], 0);
                while let Some(batch) = rows.try_next().await? {
                    let wanted = batch.num_rows().min(most.saturating_sub(count));
                    batches.extend((wanted > 0).then(|| batch.slice(0, wanted)));
                    count += batch.num_rows();
                }
                self.table(&batches, count)?;
            }
            Format::Csv => self.file(FileFormat::Csv, rows).await?,
            Format::Tsv => self.file(FileFormat::Tsv, rows).await?,
            Format::Json => self.file(FileFormat::Json, rows).await?,
            Format::Parquet if std::mem::replace(&mut self.has_parquet, true) => {
                let cause = "a Parquet file holds the rows of one query, and this is a second";
                return Err(Error::Unprintable(format!("{cause}; run it by itself")));
            }
            Format::Parquet => self.file(FileFormat::Parquet, rows).await?,
            Format::Arrow => {
                // An input's own metadata, such as pandas's, does not describe the result.
                let schema = Schema::new(rows.schema().fields().clone());
                let mut writer = ipc::writer::StreamWriter::try_new(Vec::new(), &schema)?;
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

    async fn file(&mut self, format: FileFormat, rows: &mut Rows) -> Result<()> {
        let mut encoder = Encoder::new(format, rows.schema(), &ExportOptions::new())?;
        while let Some(batch) = rows.try_next().await? {
            self.write(&encoder.encode(&batch)?)?;
        }
        self.write(&encoder.finish()?)
    }

    /// Prints `batches`, of which there must be one, as aligned columns. They are the first of
    /// `count` rows.
    pub(crate) fn table(&mut self, batches: &[RecordBatch], count: usize) -> Result<()> {
        let table = match (display::plan(batches), self.window_width()) {
            (Some(plan), _) => plan,
            (_, Some(width)) => display::table(batches, Some(count), width, "see --max-rows")?,
            (_, None) => {
                let batches = batches.iter().map(legible).collect::<Result<Vec<_>>>()?;
                format!("{}\n", pretty_format_batches_with_options(&batches, &display::options())?)
            }
        };
        self.write(table.as_bytes())
    }

    /// None unless rows go to a terminal.
    fn window_width(&self) -> Option<usize> {
        let is_terminal = self.path.is_none() && io::stdout().is_terminal();
        is_terminal.then(|| console::Term::stdout().size().1.into())
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.bar.is_some() && self.window_width().is_some() {
            self.bar = None;
        }
        let Some(path) = self.path else {
            let mut stdout = io::stdout().lock();
            let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
            return written
                .map_err(|cause| Error::Output { name: "standard output".into(), cause });
        };
        let failed = |cause| Error::Output { name: path.display().to_string(), cause };
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(Destination::new(path).map_err(failed)?),
        };
        file.write(bytes).map_err(failed)
    }
}

fn legible(batch: &RecordBatch) -> Result<RecordBatch> {
    if !batch.columns().iter().any(|it| photic::kernels::holds_variant(it.data_type())) {
        return Ok(batch.clone());
    }
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    let columns = batch.columns().iter().map(display::legible).collect::<Result<Vec<_>, _>>()?;
    Ok(RecordBatch::try_from_iter(names.zip(columns))?)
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
