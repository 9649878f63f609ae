//! Tests of transactions, and of the checkpoints and cleanup that follow them.

mod commits;
mod conflicts;
mod definitions;
mod features;
mod maintenance;
mod shortcuts;
mod simulation;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::future::BoxFuture;
use photic_txlog::{Clock, NewFile, Transaction};

use super::*;

async fn get(log: &Log, name: &str) -> Bytes {
    let path = Path::from(format!("t/_delta_log/{name}"));
    log.location().store().get(&path).await.unwrap().bytes().await.unwrap()
}

/// Each `action` in the commit of `version`.
async fn written(log: &Log, version: u64, action: &str) -> Vec<Value> {
    let text = get(log, &format!("{version:020}.json")).await;
    let lines = serde_json::Deserializer::from_slice(&text).into_iter::<Value>();
    lines.filter_map(|line| line.unwrap().get(action).cloned()).collect()
}

/// The same log, for a machine whose clock stands at `time`.
fn at_time(log: &Log, time: SystemTime) -> Log {
    #[derive(Debug)]
    struct Stopped(i64);
    impl Clock for Stopped {
        fn now_millis(&self) -> i64 {
            self.0
        }

        fn pause(&self, _: Duration) -> BoxFuture<'static, ()> {
            Box::pin(async {})
        }
    }
    let millis = time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis();
    log.clone().with_clock(Arc::new(Stopped(millis as i64)))
}

async fn table_with(properties: Value, actions: &[Value]) -> Log {
    let mut definition = metadata(&[column("a", "long")], &[]);
    definition["metaData"]["configuration"] = properties;
    log_with(&[&[definition], actions].concat()).await
}

/// Appends a file named after each version, up to `last`.
async fn append_until(log: &Log, last: u64) -> Snapshot {
    let mut table = log.latest().await.unwrap();
    while table.version() < last {
        let mut append = Transaction::append(&table).unwrap();
        append.add(NewFile::new(&format!("{:02}", table.version() + 1), 1));
        table = append.commit().await.unwrap().snapshot;
    }
    table
}
