//! Finishes the Parquet files of a `COPY ... TO`, whose order for floats older readers would refuse.
//!
//! Their bounds stay. A reader of `TYPE_ORDER` ignores one that is NaN, and widens one that is zero.

use std::fs::OpenOptions;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::datasource::file_format::parquet::ParquetSink;
use datafusion::datasource::physical_plan::FileSink;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::object_store::local::LocalFileSystem;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;
use photic::scan::declare_type_order;

/// The most that a footer has from its column orders on: for each column, and after them all.
const TAIL_BYTES: [u64; 2] = [3, 9];

/// The `rows` of `plan`. If it writes Parquet, its one row comes when the files are whole.
pub(super) fn finishing(
    plan: Arc<dyn ExecutionPlan>,
    rows: SendableRecordBatchStream,
) -> SendableRecordBatchStream {
    if sink_of(&*plan).is_none() {
        return rows;
    }
    let schema = rows.schema();
    let finished = rows.map(move |count| {
        let count = count?;
        for (file, footer) in sink_of(&*plan).map(ParquetSink::written).unwrap_or_default() {
            let file = LocalFileSystem::new().path_to_filesystem(&file)?;
            finish(&file, footer.file_metadata().schema_descr().num_columns())?;
        }
        Ok(count)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, finished))
}

/// A session reaches no other store than the local disk unless its embedder adds one.
fn sink_of(plan: &dyn ExecutionPlan) -> Option<&ParquetSink> {
    let sink = plan.downcast_ref::<DataSinkExec>()?.sink().downcast_ref::<ParquetSink>()?;
    sink.config().object_store_url.as_str().starts_with("file:").then_some(sink)
}

fn finish(file: &Path, leaves: usize) -> Result<()> {
    let mut file = OpenOptions::new().read(true).write(true).open(file)?;
    let start = SeekFrom::Start(
        file.metadata()?.len().saturating_sub(TAIL_BYTES[0] * leaves as u64 + TAIL_BYTES[1]),
    );
    let mut tail = Vec::new();
    file.seek(start)?;
    file.read_to_end(&mut tail)?;
    declare_type_order(&mut tail, leaves)?;
    file.seek(start)?;
    Ok(file.write_all(&tail)?)
}
