//! CSV and JSON Lines files as tables of a session.

use std::sync::Arc;

use photic::Location;
use photic::arrow::datatypes::{Fields, SchemaRef};
use photic_datafusion::Session;
use photic_datafusion::datafusion::catalog::streaming::StreamingTable;
use photic_datafusion::datafusion::common::{DataFusionError, TableReference};
use photic_datafusion::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use photic_datafusion::datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use photic_datafusion::datafusion::physical_plan::streaming::PartitionStream;
use photic_formats::{Pass, SchemaInference, TextFile, TextTable};

use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::setup::Setup;

/// The file at `location`, which the user gave as `name`, if its extension says that it is text.
pub(crate) fn text_file(location: &Location, name: &str, setup: &Setup) -> Option<TextFile> {
    let file = TextFile::at(location, &setup.text)?.with_name(name);
    let (progress, name) = (setup.progress.clone(), name.to_owned());
    Some(file.with_watcher(move |pass, size, bytes| {
        let verb = if pass == Pass::Schema { "checking" } else { "reading" };
        Box::new(progress.reading(format!("{verb} {name}"), size, bytes))
    }))
}

/// Files whose columns of one name get one type.
#[derive(Default)]
pub(crate) struct TextTables {
    inference: SchemaInference,
    names: Vec<String>,
}

impl TextTables {
    /// Gives these types to the columns of these names, unless they have one already.
    pub(crate) fn adopt(&mut self, known: &Fields) {
        self.inference.adopt(known);
    }

    /// Reads `file` for its types. It is to be the table `name`.
    pub(crate) async fn with(mut self, name: &str, file: TextFile) -> Result<Self> {
        self.names.push(name.to_lowercase());
        let added = tokio::task::spawn_blocking(move || self.inference.add(file).map(|()| self));
        Ok(added.await.map_err(|bug| Error::Bug(bug.to_string()))??)
    }

    pub(crate) fn register(self, session: &Session, progress: &Progress) -> Result<()> {
        for note in self.inference.notes() {
            progress.report(format_args!("note: {note}"));
        }
        for (name, table) in self.names.into_iter().zip(self.inference.finish()) {
            let schema = table.schema().clone();
            let rows = StreamingTable::try_new(schema, vec![Arc::new(TextPartition(table))]);
            let named = rows.and_then(|rows| {
                session.context().register_table(TableReference::bare(name), Arc::new(rows))
            });
            named.map_err(photic_datafusion::Error::from)?;
        }
        Ok(())
    }
}

#[derive(Debug)]
struct TextPartition(TextTable);

impl PartitionStream for TextPartition {
    fn schema(&self) -> &SchemaRef {
        self.0.schema()
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut rows = RecordBatchReceiverStreamBuilder::new(self.schema().clone(), 2);
        let (table, sender) = (self.0.clone(), rows.tx());
        rows.spawn_blocking(move || {
            let failed = |error| DataFusionError::External(Box::new(error));
            for batch in table.batches().map_err(failed)? {
                if sender.blocking_send(Ok(batch.map_err(failed)?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        rows.build()
    }
}
