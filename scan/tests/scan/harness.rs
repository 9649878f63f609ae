//! Writes files, scans them, and says what the answer should be.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::{concat_batches, filter_record_batch};
use bytes::Bytes;
use futures::executor::{block_on, block_on_stream};
use object_store::ObjectStoreExt;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::{
    ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaDataBuilder,
};
use parquet::file::properties::WriterProperties;
use photic::OpenOptions;
use photic::txlog::{Location, Log, Snapshot};
use photic_expr::source::{MorselSource, ScanRequest};
use photic_expr::{Expr, Predicate};
use photic_kernels::Result;
use photic_kernels::context::{Context, ExecutionOptions};
use photic_kernels::memory::FixedPool;
use photic_kernels::vector::{Batch, Flat};
use photic_scan::ParquetSource;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

pub(crate) static IO: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).build().unwrap());

/// The files of `snapshot`, with their I/O on the current runtime.
pub(crate) async fn source_of(snapshot: &Snapshot) -> ParquetSource {
    let table = OpenOptions::new().version(snapshot.version()).open(snapshot.location()).await;
    table.unwrap().source().await.unwrap().clone()
}

/// A folder on disk or in an object store, since the two are read in different ways.
pub(crate) struct Folder {
    pub(crate) location: Location,
    _disk: Option<TempDir>,
}

impl Folder {
    pub(crate) fn new(is_on_disk: bool) -> Self {
        let disk = is_on_disk.then(|| TempDir::new().unwrap());
        let location =
            disk.as_ref().map_or_else(|| Location::parse("memory:///t"), Location::local);
        Self { location: location.unwrap(), _disk: disk }
    }

    pub(crate) fn put(&self, name: &str, bytes: Vec<u8>) {
        let path = format!("{}/{name}", self.location.root()).into();
        match self.location.disk_path(&path) {
            Some(path) => {
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, bytes).unwrap();
            }
            None => drop(block_on(self.location.store().put(&path, bytes.into())).unwrap()),
        }
    }

    /// Puts a data file, and returns the action that adds it.
    pub(crate) fn add(&self, name: &str, bytes: Vec<u8>) -> Value {
        let action = json!({"add": {"path": name, "size": bytes.len()}});
        self.put(name, bytes);
        action
    }

    /// Writes a log of one commit, for a table of these Delta `columns` mapped in this `mode`.
    pub(crate) fn log(&self, columns: Value, mode: &str, adds: &[Value]) {
        let protocol = json!({"protocol": {
            "minReaderVersion": 3, "minWriterVersion": 7,
            "readerFeatures": ["columnMapping", "deletionVectors", "variantShredding"],
        }});
        let metadata = json!({"metaData": {
            "id": "id",
            "format": {"provider": "parquet"},
            "schemaString": json!({"type": "struct", "fields": columns}).to_string(),
            "configuration": {"delta.columnMapping.mode": mode},
        }});
        let lines = [&protocol, &metadata].into_iter().chain(adds).map(|it| format!("{it}\n"));
        self.put(&format!("_delta_log/{:020}.json", 0), lines.collect::<String>().into());
    }

    pub(crate) fn open_table(&self) -> ParquetSource {
        let snapshot = IO.block_on(Log::new(self.location.clone()).latest()).unwrap();
        IO.block_on(source_of(&snapshot))
    }

    pub(crate) fn open(&self) -> photic_scan::Result<ParquetSource> {
        IO.block_on(ParquetSource::from_location(&self.location, IO.handle().clone()))
    }
}

pub(crate) fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

pub(crate) fn encode(rows: &RecordBatch, properties: WriterProperties) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
    writer.write(rows).unwrap();
    writer.into_inner().unwrap()
}

/// A file of one row group, with a new footer in which `change` has been made to that group.
pub(crate) fn with_row_group(
    file: &[u8],
    change: impl FnOnce(RowGroupMetaDataBuilder) -> RowGroupMetaDataBuilder,
) -> Vec<u8> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&Bytes::copy_from_slice(file));
    let mut footer = footer.unwrap().into_builder();
    let group = change(footer.take_row_groups().remove(0).into_builder()).build().unwrap();
    let mut changed = file.to_vec();
    ParquetMetaDataWriter::new(&mut changed, &footer.add_row_group(group).build())
        .finish()
        .unwrap();
    changed
}

/// A request for every column.
pub(crate) fn request(source: &ParquetSource, filter: Option<&Expr>) -> ScanRequest {
    let schema = source.schema();
    ScanRequest {
        columns: (0..schema.fields().len()).collect(),
        filter: filter.map(|filter| filter.bind(&schema).unwrap().folded()),
        runtime_filters: Vec::new(),
        limit: None,
        workers: 2,
        options: ExecutionOptions::default(),
        memory: FixedPool::unlimited(),
        spill_dir: None,
        counters: Arc::default(),
    }
}

/// Runs a scan on this thread, which is in no runtime.
///
/// Each morsel is asked for while the one before is under way, so that rows get stolen.
pub(crate) fn scan(source: &ParquetSource, request: &ScanRequest) -> Result<RecordBatch> {
    let schema = Arc::new(source.schema().project(&request.columns)?);
    let (cx, mut batch, mut batches) =
        (Context::new(request.options), Batch::default(), Vec::new());
    let mut morsels = block_on_stream(source.scan(request.clone())?).peekable();
    while let Some(mut morsel) = morsels.next().transpose()? {
        while morsel.next(&cx, &mut batch)? {
            morsels.peek();
            assert!(batch.len <= request.options.batch_rows);
            batch.compact(&cx)?;
            let columns = batch.columns.iter().zip(schema.fields());
            let arrays =
                columns.map(|(column, field)| column.flatten(&cx)?.export(&cx, field.data_type()));
            let options = RecordBatchOptions::new().with_row_count(Some(batch.len));
            let arrays = arrays.collect::<Result<_>>()?;
            batches.push(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?);
        }
    }
    Ok(concat_batches(&schema, &batches)?)
}

/// Checks a scan against filtering `rows`, the whole table, in one piece.
#[track_caller]
pub(crate) fn check(source: &ParquetSource, request: &ScanRequest, rows: &RecordBatch, case: &str) {
    let mut expected = rows.clone();
    if let Some(filter) = &request.filter {
        let cx = Context::default();
        let columns = rows.columns().iter().map(|array| Flat::import(&cx, array).unwrap().into());
        let batch = Batch { columns: columns.collect(), len: rows.num_rows(), selection: None };
        let passing = Predicate::new(filter).unwrap().select(&cx, &batch).unwrap();
        expected = filter_record_batch(rows, &passing.export().into()).unwrap();
    }
    let filter = request.filter.as_ref().map(|filter| filter.display(&rows.schema()).to_string());
    let case = format!("{case}, {filter:?}, {:?}", request.options);
    let found = scan(source, request).unwrap_or_else(|error| panic!("{case}: {error}"));
    assert_eq!(found.num_rows(), expected.num_rows(), "{case}");
    for (found, &column) in found.columns().iter().zip(&request.columns) {
        let expected = arrow::compute::cast(expected.column(column), found.data_type()).unwrap();
        assert!(found == &expected, "{case}: column {column} is {found:?}, not {expected:?}");
    }
}
