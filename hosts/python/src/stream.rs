//! A stream, which Python takes a micro-batch at a time.

use std::collections::HashMap;
use std::sync::Arc;

use photic::arrow::array::RecordBatch;
use photic::{StorageOptions, StreamMode, StreamOptions};
use photic_datafusion::SqlStream;
use photic_datafusion::integrations::unity::Access;
use pyo3::prelude::*;
use tokio::sync::Mutex;

use crate::engine::{Engine, Named, Storage};
use crate::error::Error;
use crate::rows::{Report, report};
use crate::task::run;

/// The attributes of Python's `StreamSpec`.
#[derive(FromPyObject)]
struct Spec {
    source: String,
    target: String,
    storage: Storage,
    sql: String,
    app_id: String,
    mode: String,
    max_files: Option<usize>,
    max_bytes: Option<u64>,
    allow_schema_changes: bool,
    allow_target_overwrites: bool,
    partition_by: Vec<String>,
    configuration: HashMap<String, String>,
}

#[pyclass(frozen, module = "photic._native")]
pub(crate) struct Stream {
    stream: Arc<Mutex<SqlStream>>,
    /// Python's own batches, so that no other thread is the last to let go of them.
    _frames: Vec<RecordBatch>,
}

#[pymethods]
impl Stream {
    #[new]
    fn new(
        py: Python<'_>,
        engine: Engine,
        spec: Spec,
        tables: HashMap<String, Named>,
    ) -> PyResult<Self> {
        let mode = match spec.mode.as_str() {
            "appends" => StreamMode::Appends,
            "skip_changes" => StreamMode::SkipChanges,
            "change_feed" => StreamMode::ChangeFeed,
            "complete" => StreamMode::Complete,
            other => {
                let remedy = "give appends, skip_changes, change_feed or complete";
                return Err(Error::invalid(format!("there is no mode {other:?}; {remedy}")).into());
            }
        };
        let mut options = StreamOptions::new(spec.app_id).mode(mode);
        options = options.allow_schema_changes(spec.allow_schema_changes);
        options = options.allow_target_overwrites(spec.allow_target_overwrites);
        options = spec.max_files.into_iter().fold(options, StreamOptions::max_files);
        options = spec.max_bytes.into_iter().fold(options, StreamOptions::max_bytes);
        run(py, async move {
            let session = engine.session_with(StorageOptions::from_iter(spec.storage));
            let frames = engine.register(tables, &session).await?;
            let source = session.locate_table(&spec.source, Access::Read).await?;
            let target = session.locate_table(&spec.target, Access::Write).await?;
            let stream = session.into_stream(source, target, &spec.sql, &options).await?;
            let stream = stream.partition_by(spec.partition_by);
            let stream =
                spec.configuration.into_iter().fold(stream, |it, (k, v)| it.property(k, v));
            Ok(Self { stream: Arc::new(Mutex::new(stream)), _frames: frames })
        })
    }

    /// What the next micro-batch committed, if there was one, and whether that ended the backlog.
    fn step(&self, py: Python<'_>) -> PyResult<(Option<Report>, bool)> {
        let stream = self.stream.clone();
        run(py, async move {
            let mut stream = stream.lock().await;
            Ok((stream.step().await?.map(report), stream.is_caught_up()))
        })
    }
}
