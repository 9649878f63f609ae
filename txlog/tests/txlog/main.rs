//! Tests of the log through its public API, on logs spelt out as JSON in memory.

mod checkpoints;
mod deletion_vectors;
mod faulty_store;
mod features;
mod history;
mod locations;
mod requests;
mod schemas;
mod snapshots;
mod statistics;
mod stores;
mod writing;

use object_store::ObjectStoreExt;
use object_store::path::Path;
use photic_txlog::{Location, Log, Result, Snapshot};
use serde_json::{Value, json};

fn empty_log() -> Log {
    Log::new(Location::parse("memory:///t").unwrap())
}

async fn put(log: &Log, name: &str, bytes: impl Into<Vec<u8>>) {
    let path = Path::from(format!("t/_delta_log/{name}"));
    log.location().store().put(&path, bytes.into().into()).await.unwrap();
}

async fn put_commit(log: &Log, version: u64, actions: &[Value]) {
    let text: String = actions.iter().map(|action| format!("{action}\n")).collect();
    put(log, &format!("{version:020}.json"), text).await;
}

async fn delete_commit(log: &Log, version: u64) {
    let path = Path::from(format!("t/_delta_log/{version:020}.json"));
    log.location().store().delete(&path).await.unwrap();
}

fn protocol() -> Value {
    json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}})
}

fn column(name: &str, data_type: &str) -> Value {
    json!({"name": name, "type": data_type, "nullable": true, "metadata": {}})
}

fn metadata(columns: &[Value], partition_columns: &[&str]) -> Value {
    json!({"metaData": {
        "id": "id",
        "format": {"provider": "parquet"},
        "schemaString": json!({"type": "struct", "fields": columns}).to_string(),
        "partitionColumns": partition_columns,
        "configuration": {},
    }})
}

fn add(path: &str) -> Value {
    json!({"add": {"path": path, "size": 1, "partitionValues": {}, "modificationTime": 0}})
}

/// A log whose first commit has one `long` column and these further actions.
async fn log_with(actions: &[Value]) -> Log {
    let log = empty_log();
    let definition = [protocol(), metadata(&[column("a", "long")], &[])];
    put_commit(&log, 0, &[&definition, actions].concat()).await;
    log
}

async fn paths(snapshot: &Snapshot) -> Vec<String> {
    let files = snapshot.files().await.unwrap();
    (0..files.len()).map(|file| files.path(file).unwrap().to_string()).collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, impl std::error::Error>, words: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} not in: {message}");
}
