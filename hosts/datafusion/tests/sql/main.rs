//! SQL over real Delta tables. One binary, because each one links DataFusion.

#[path = "../../../cli/src/baseline.rs"]
mod baseline;
mod embedding;
mod fast_paths;
mod functions;
mod growth;
mod limits;
mod lineage;
mod manual;
mod scripts;
mod tpch;
mod writes;

use std::path::Path;
use std::sync::Arc;

use futures::stream;
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::Schema;
use photic::arrow::util::display::{ArrayFormatter, FormatOptions};
use photic::{Table, WriteOptions};
use photic_datafusion::{Session, SqlDialect};
use photic_operators::Executor;
use rayon::ThreadPoolBuilder;

/// A second opinion: DataFusion's own Parquet reader and operators, as `--engine datafusion` has
/// them.
fn on_datafusion(threads: usize) -> Session {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    Session::with_reader(Executor::new().with_pool(pool), Arc::new(baseline::Baseline))
        .with_dialect(SqlDialect::DataFusion)
}

/// Photic, in the dialect of that second opinion.
fn in_datafusions_sql() -> Session {
    Session::new().with_dialect(SqlDialect::DataFusion)
}

async fn create(path: &Path, schema: &Schema, batches: Vec<RecordBatch>, options: &WriteOptions) {
    let batches = stream::iter(batches.into_iter().map(Ok::<_, photic::Error>));
    Table::create(path, schema, batches, options).await.unwrap();
}

/// Each row's values as text.
fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL");
    let cell = |array: &_, row| {
        let text = ArrayFormatter::try_new(array, &options).unwrap().value(row).to_string();
        if text.is_empty() { "(empty)".into() } else { text }
    };
    let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
    rows.map(|(batch, row)| batch.columns().iter().map(|array| cell(array, row)).collect())
        .collect()
}
