//! CSV and JSON Lines files as tables.
//!
//! A file is read twice, a batch at a time: once for its columns' types, and then for its rows. A
//! sample would refuse a late `1.5` in a column of `1`s. No value is changed to make it fit.

mod csv;
mod json;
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
use photic::arrow::datatypes::{Fields, SchemaRef};
use photic::object_store::{self, ObjectStoreExt};
use photic_datafusion::Session;
use photic_datafusion::datafusion::catalog::streaming::StreamingTable;
use photic_datafusion::datafusion::common::{DataFusionError, TableReference};
use photic_datafusion::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use photic_datafusion::datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use photic_datafusion::datafusion::physical_plan::streaming::PartitionStream;
use tokio::runtime::Handle;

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

/// How one file is laid out, as its first reading found.
trait Layout: Send + Sync {
    fn schema(&self) -> &SchemaRef;

    /// What the user should hear about how the file was understood.
    fn notes(&self) -> &[String];

    fn batches(&self, text: Text) -> Result<Batches, Fault>;
}

#[derive(Clone)]
pub(crate) struct TextFile {
    location: Location,
    /// The location as the user gave it.
    name: String,
    is_csv: bool,
}

impl TextFile {
    /// The file at `location`, if its extension says that it is text.
    pub(crate) fn at(location: &Location, name: &str) -> Option<Self> {
        let is_csv = match &*location.root().extension()?.to_ascii_lowercase() {
            "csv" | "tsv" => true,
            "json" | "jsonl" | "ndjson" => false,
            _ => return None,
        };
        let is_folder = location.disk_path(location.root()).is_some_and(|path| path.is_dir());
        (!is_folder).then(|| Self { location: location.clone(), name: name.to_owned(), is_csv })
    }

    /// Makes it the table `name`. Columns with the names of those `known` take their types.
    pub(crate) async fn register(self, session: &Session, name: &str, known: Fields) -> Result<()> {
        let file = self.clone();
        let survey = tokio::task::spawn_blocking(move || -> Result<Arc<dyn Layout>, Fault> {
            Ok(match file.is_csv {
                true => Arc::new(csv::Csv::survey(file.open()?, &known)?),
                false => Arc::new(json::JsonLines::survey(file.open()?, &known)?),
            })
        });
        let layout = survey.await.map_err(|bug| Error::Bug(bug.to_string()))?;
        let layout = layout.map_err(|fault| self.blame(fault))?;
        layout.notes().iter().for_each(|note| report(format_args!("note: {}: {note}", self.name)));

        let schema = layout.schema().clone();
        let table = StreamingTable::try_new(schema, vec![Arc::new(Rows { file: self, layout })]);
        let name = TableReference::bare(name.to_lowercase());
        let named = table.and_then(|table| session.context().register_table(name, Arc::new(table)));
        named.map_err(photic_datafusion::Error::from)?;
        Ok(())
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
    layout: Arc<dyn Layout>,
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        self.layout.schema()
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut rows = RecordBatchReceiverStreamBuilder::new(self.schema().clone(), 2);
        let (file, layout, sender) = (self.file.clone(), self.layout.clone(), rows.tx());
        rows.spawn_blocking(move || {
            let failed = |fault| DataFusionError::External(Box::new(file.blame(fault)));
            for batch in file.open().and_then(|text| layout.batches(text)).map_err(failed)? {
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
