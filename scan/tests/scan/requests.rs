//! How a scan's requests overlap.
//!
//! Each takes one second of a paused clock, so the seconds that pass count the requests that had to
//! wait for one another.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow::array::Int64Array;
use futures::{StreamExt, TryStreamExt};
use object_store::throttle::{ThrottleConfig, ThrottledStore};
use parquet::file::properties::WriterProperties;
use photic::txlog::{Location, Log};
use photic_expr::source::MorselSource;
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;
use serde_json::json;
use tokio::time::Instant;

use crate::harness::{Folder, encode, request, source_of, table};

struct Cost {
    round_trips: u64,
    /// In files' worth of bytes.
    read: u64,
}

/// Scans the first `taken` of 200 files, each of so many `rows`.
async fn scan_files(rows: i64, taken: usize) -> Cost {
    let (folder, ids) = (Folder::new(false), Int64Array::from_iter_values(0..rows));
    let plain = WriterProperties::builder().set_dictionary_enabled(false);
    let file = encode(&table([("id", Arc::new(ids))]), plain.build());
    let adds: Vec<_> = (0..200).map(|name| folder.add(&name.to_string(), file.clone())).collect();
    folder.log(json!([{"name": "id", "type": "long"}]), "none", &adds);

    let delay = ThrottleConfig { wait_get_per_call: Duration::from_secs(1), ..Default::default() };
    let store = Arc::new(ThrottledStore::new(folder.location.store().clone(), delay));
    let snapshot = Log::new(Location::in_store(store, "memory:///t").unwrap()).latest().await;
    let source = source_of(&snapshot.unwrap()).await;

    let (request, start) = (request(&source, None), Instant::now());
    let mut morsels = source.scan(request.clone()).unwrap().take(taken);
    let (cx, mut batch, mut found) = (Context::default(), Batch::default(), 0);
    while let Some(mut morsel) = morsels.try_next().await.unwrap() {
        while morsel.next(&cx, &mut batch).unwrap() {
            found += batch.len;
        }
    }
    assert_eq!(found, taken * rows as usize);
    let read = request.counters.bytes_read.load(Relaxed) / file.len() as u64;
    Cost { round_trips: start.elapsed().as_secs(), read }
}

#[tokio::test(start_paused = true)]
async fn a_small_file_comes_whole_with_its_footer() {
    let Cost { round_trips, read } = scan_files(100, 200).await;
    assert!(round_trips <= 5, "{round_trips}");
    assert_eq!(read, 200);
}

#[tokio::test(start_paused = true)]
async fn footers_and_row_groups_are_fetched_many_at_once() {
    let Cost { round_trips, .. } = scan_files(10_000, 200).await;
    assert!(round_trips <= 8, "{round_trips}");
}

#[tokio::test(start_paused = true)]
async fn a_scan_that_stops_early_leaves_most_files_unread() {
    let Cost { round_trips, read } = scan_files(100, 1).await;
    assert_eq!(round_trips, 1);
    assert!(read < 100, "{read}");
}
