//! CSV and JSON Lines files as tables.
//!
//! A file is read twice, a batch at a time: once for its columns' types, and then for its rows. A
//! sample would refuse a late `1.5` in a column of `1`s. No value is changed to make it fit.

mod batch_size;
mod csv;
mod inference;
mod json;
mod json_value;
mod layout;
mod lines;
mod numbers;
mod options;
mod records;
mod shape;
mod spelling;
mod values;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::StreamExt;
use futures::stream::BoxStream;
use photic::Location;
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::{Fields, Schema, SchemaRef};
use photic::object_store::{self, ObjectStoreExt};
use photic_datafusion::Session;
use photic_datafusion::datafusion::catalog::streaming::StreamingTable;
use photic_datafusion::datafusion::common::{DataFusionError, TableReference};
use photic_datafusion::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use photic_datafusion::datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use photic_datafusion::datafusion::physical_plan::streaming::PartitionStream;
use tokio::runtime::Handle;

use self::lines::Lines;
pub(crate) use self::options::TextOptions;
use self::records::Records;
use self::shape::Members;
use crate::progress::Progress;
use crate::setup::Setup;
use crate::{Error, Result};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, Fault>>>;

/// What is wrong with a file, as "cause; remedy".
struct Fault(String);

impl<E: std::error::Error> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self(format!("{cause}; check the path and the contents"))
    }
}

/// A line of one of the files that are read together.
#[derive(Clone, Copy)]
struct Place {
    file: usize,
    line: u64,
}

/// Files whose columns of one name get one type.
#[derive(Default)]
pub(crate) struct TextTables {
    columns: Members,
    files: Vec<Surveyed>,
}

struct Surveyed {
    table: String,
    file: TextFile,
    findings: Findings,
}

/// What the first reading of a file found.
struct Findings {
    /// Which of the shared columns it has.
    shared: Vec<usize>,
    /// How to read each of those from CSV.
    columns: Vec<csv::Column>,
    /// What the user should hear about how it was understood.
    notes: Vec<String>,
}

impl TextTables {
    /// Gives these types to the columns of these names, unless they have one already.
    pub(crate) fn adopt(&mut self, known: &Fields) {
        self.columns.adopt(known);
    }

    /// Reads `file` for its types. It is to be the table `name`.
    pub(crate) async fn with(mut self, name: &str, file: TextFile) -> Result<Self> {
        let table = name.to_lowercase();
        let survey = tokio::task::spawn_blocking(move || {
            let found = file.survey(self.files.len(), &mut self.columns);
            let findings = found.map_err(|fault| file.blame(fault))?;
            self.files.push(Surveyed { table, file, findings });
            Ok(self)
        });
        survey.await.map_err(|bug| Error::Bug(bug.to_string()))?
    }

    pub(crate) fn register(self, session: &Session) -> Result<()> {
        for (file, note) in self.columns.notes("") {
            self.files[file].file.note(&note);
        }
        for Surveyed { table, file, findings } in self.files {
            findings.notes.iter().for_each(|note| file.note(note));
            let fields: Fields =
                findings.shared.into_iter().map(|at| self.columns.field(at)).collect();
            let schema = Arc::new(Schema::new(fields));
            let rows = Arc::new(Rows { file, schema: schema.clone(), columns: findings.columns });
            let named = StreamingTable::try_new(schema, vec![rows]).and_then(|rows| {
                session.context().register_table(TableReference::bare(table), Arc::new(rows))
            });
            named.map_err(photic_datafusion::Error::from)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Format {
    /// With its separator, if the extension gives it.
    Csv(Option<char>),
    JsonLines,
}

#[derive(Clone)]
pub(crate) struct TextFile {
    location: Location,
    /// The location as the user gave it.
    name: String,
    format: Format,
    options: TextOptions,
    progress: Progress,
}

impl TextFile {
    /// The file at `location`, if its extension says that it is text.
    pub(crate) fn at(location: &Location, name: &str, setup: &Setup) -> Option<Self> {
        let file_name = location.root().filename()?.to_ascii_lowercase();
        let format = match file_name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "csv" | "txt" => Format::Csv(None),
            "tsv" => Format::Csv(Some('\t')),
            "json" | "jsonl" | "ndjson" => Format::JsonLines,
            _ => return None,
        };
        let is_folder = location.disk_path(location.root()).is_some_and(|path| path.is_dir());
        (!is_folder).then(|| Self {
            location: location.clone(),
            name: name.to_owned(),
            format,
            options: setup.text.clone(),
            progress: setup.progress.clone(),
        })
    }

    fn survey(&self, number: usize, columns: &mut Members) -> Result<Findings, Fault> {
        let open = || self.open("checking");
        match self.format {
            Format::Csv(separator) => {
                let records = || Records::new(open()?, separator, &self.options);
                csv::survey(records, number, columns, &self.options)
            }
            Format::JsonLines => json::survey(open()?, number, columns),
        }
    }

    fn batches(&self, schema: SchemaRef, columns: Vec<csv::Column>) -> Result<Batches, Fault> {
        let lines = self.open("reading")?;
        Ok(match self.format {
            Format::Csv(separator) => {
                let records = Records::new(lines, separator, &self.options)?;
                csv::batches(records, schema, columns, self.options.clone())
            }
            Format::JsonLines => json::batches(lines, schema),
        })
    }

    /// This blocks.
    fn open(&self, verb: &str) -> Result<Lines, Fault> {
        let (store, path) = (self.location.store(), self.location.root());
        let (size, bytes): (_, Box<dyn Read + Send>) = match self.location.disk_path(path) {
            Some(path) => (path.metadata()?.len(), Box::new(File::open(path)?)),
            None => {
                let found = Handle::current().block_on(store.get(path))?;
                (
                    found.meta.size,
                    Box::new(Download { chunks: found.into_stream(), chunk: Bytes::new() }),
                )
            }
        };
        let label = format!("{verb} {}", self.name);
        Lines::new(self.progress.reading(label, size, bytes), self.options.encoding)
    }

    fn note(&self, note: &str) {
        self.progress.report(format_args!("note: {}: {note}", self.name));
    }

    fn blame(&self, Fault(fault): Fault) -> Error {
        Error::Text { name: self.name.clone(), fault }
    }
}

/// A file of a remote store, for a thread that may block.
struct Download {
    chunks: BoxStream<'static, object_store::Result<Bytes>>,
    chunk: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let Some(next) = Handle::current().block_on(self.chunks.next()) else { return Ok(0) };
            self.chunk = next?;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

struct Rows {
    file: TextFile,
    schema: SchemaRef,
    columns: Vec<csv::Column>,
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut rows = RecordBatchReceiverStreamBuilder::new(self.schema().clone(), 2);
        let (file, sender) = (self.file.clone(), rows.tx());
        let (schema, columns) = (self.schema.clone(), self.columns.clone());
        rows.spawn_blocking(move || {
            let failed = |fault| DataFusionError::External(Box::new(file.blame(fault)));
            for batch in file.batches(schema, columns).map_err(failed)? {
                if sender.blocking_send(Ok(batch.map_err(failed)?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        rows.build()
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rows").field(&self.file.location).finish()
    }
}
