//! CSV and JSON Lines files as tables.
//!
//! A file is read twice, a batch at a time: once for its columns' types, and then for its rows. A
//! sample would refuse a late `1.5` in a column of `1`s. No value is changed to make it fit.

mod csv;
mod inference;
mod json;
mod json_value;
mod numbers;
mod records;
mod shape;
mod values;

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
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

use self::records::Records;
use self::shape::Members;
use crate::{Error, Result, report};

const BATCH_ROWS: usize = 8192;
const BUFFER_BYTES: usize = 256 << 10;

type Text = Box<dyn BufRead + Send>;
type Batches = Box<dyn Iterator<Item = Result<RecordBatch, Fault>>>;

/// What is wrong with a file, as "cause; remedy".
struct Fault(String);

impl<E: std::error::Error> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self(format!("{cause}; check the path and the contents"))
    }
}

impl Fault {
    fn not_utf8(line: u64) -> Self {
        Self(format!("line {line} is not UTF-8; save the file as UTF-8"))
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

/// What the first reading of a file found.
struct Surveyed {
    table: String,
    file: TextFile,
    /// Which of the shared columns it has.
    columns: Vec<usize>,
    /// Where each of those is in a record of CSV.
    positions: Vec<usize>,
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
            let (columns, positions) = found.map_err(|fault| file.blame(fault))?;
            self.files.push(Surveyed { table, file, columns, positions });
            Ok(self)
        });
        survey.await.map_err(|bug| Error::Bug(bug.to_string()))?
    }

    pub(crate) fn register(self, session: &Session) -> Result<()> {
        for (file, note) in self.columns.notes("") {
            report(format_args!("note: {}: {note}", self.files[file].file.name));
        }
        for Surveyed { table, file, columns, positions } in self.files {
            let fields: Fields = columns.into_iter().map(|at| self.columns.field(at)).collect();
            let schema = Arc::new(Schema::new(fields));
            let rows = Arc::new(Rows { file, schema: schema.clone(), positions });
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
    Csv(Option<u8>),
    JsonLines,
}

#[derive(Clone)]
pub(crate) struct TextFile {
    location: Location,
    /// The location as the user gave it.
    name: String,
    format: Format,
}

impl TextFile {
    /// The file at `location`, if its extension says that it is text.
    pub(crate) fn at(location: &Location, name: &str) -> Option<Self> {
        let format = match &*location.root().extension()?.to_ascii_lowercase() {
            "csv" => Format::Csv(None),
            "tsv" => Format::Csv(Some(b'\t')),
            "json" | "jsonl" | "ndjson" => Format::JsonLines,
            _ => return None,
        };
        let is_folder = location.disk_path(location.root()).is_some_and(|path| path.is_dir());
        (!is_folder).then(|| Self { location: location.clone(), name: name.to_owned(), format })
    }

    fn survey(
        &self,
        number: usize,
        columns: &mut Members,
    ) -> Result<(Vec<usize>, Vec<usize>), Fault> {
        let text = self.open()?;
        match self.format {
            Format::Csv(separator) => csv::survey(Records::new(text, separator)?, number, columns),
            Format::JsonLines => Ok((json::survey(text, number, columns)?, Vec::new())),
        }
    }

    fn batches(&self, schema: SchemaRef, positions: Vec<usize>) -> Result<Batches, Fault> {
        let text = self.open()?;
        Ok(match self.format {
            Format::Csv(separator) => {
                csv::batches(Records::new(text, separator)?, schema, positions)
            }
            Format::JsonLines => json::batches(text, schema),
        })
    }

    /// The text after any byte order mark. This blocks.
    fn open(&self) -> Result<Text, Fault> {
        let (store, path) = (self.location.store(), self.location.root());
        let mut text: Text = match self.location.disk_path(path) {
            Some(path) => Box::new(BufReader::with_capacity(BUFFER_BYTES, File::open(path)?)),
            None => {
                let chunks = Handle::current().block_on(store.get(path))?.into_stream();
                let download = Download { chunks, chunk: Bytes::new() };
                Box::new(BufReader::with_capacity(BUFFER_BYTES, download))
            }
        };
        match text.fill_buf()? {
            [] => return Err(Fault("it is empty; check what wrote it".into())),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..] => {
                return Err(Fault("it is UTF-16 or UTF-32; save it as UTF-8".into()));
            }
            [0xef, 0xbb, 0xbf, ..] => text.consume(3),
            _ => {}
        }
        Ok(text)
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
    positions: Vec<usize>,
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut rows = RecordBatchReceiverStreamBuilder::new(self.schema().clone(), 2);
        let (file, sender) = (self.file.clone(), rows.tx());
        let (schema, positions) = (self.schema.clone(), self.positions.clone());
        rows.spawn_blocking(move || {
            let failed = |fault| DataFusionError::External(Box::new(file.blame(fault)));
            for batch in file.batches(schema, positions).map_err(failed)? {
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
