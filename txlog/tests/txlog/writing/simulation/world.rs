//! What a schedule's actors share: chance, time, and the record of all that happened.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::future::BoxFuture;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use object_store::path::Path;
use photic_txlog::{Clock, Location, Log};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep};

use super::oracle::{Record, Row};
use super::store::UnreliableStore;

/// How long the log is kept: longer than any request but a stalled one.
pub(super) const RETENTION: &str = "interval 1 second";

/// Long enough for the others to commit, checkpoint and clean up meanwhile.
pub(super) const STALL: Duration = Duration::from_secs(6);

/// How long a vacuum keeps files: longer than any transaction, stalls and all.
pub(super) const FILE_RETENTION_MILLIS: u64 = 60_000;

const START_MILLIS: i64 = 1_800_000_000_000;

/// A safeguard that a schedule does without, to show that the oracle notices.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Sabotage {
    /// The conflict check finds no match among a winner's new files.
    IgnoreAddedRows,
    /// The conflict check does not know the files that were only read.
    IgnoreRemovedFiles,
    /// The store takes put-if-absent for a plain put.
    OverwriteCommits,
    /// A vacuum is forced to retain nothing.
    VacuumAtOnce,
    /// A conflict is settled by row without a look at the rows that the winners wrote.
    IgnoreWinnersRows,
    /// A change is run again when nobody knows whether it has landed.
    RerunUnknown,
    /// A writer does not record the numbers that it gave its rows.
    ForgetNumbers,
    /// A clone deletes the files that it no longer needs, wherever they are.
    CleanUpForSource,
}

#[derive(Debug)]
pub(super) struct World {
    pub(super) sabotage: Option<Sabotage>,
    pub(super) files: InMemory,
    /// When each file was written, in virtual time.
    pub(super) written: Mutex<BTreeMap<Path, i64>>,
    rows: Mutex<BTreeMap<Path, Vec<Row>>>,
    random: Mutex<SmallRng>,
    record: Mutex<Record>,
    has_faults: AtomicBool,
    fault_percent: u64,
    start: Instant,
}

impl World {
    pub(super) fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        Self {
            sabotage,
            files: InMemory::new(),
            written: Mutex::default(),
            rows: Mutex::default(),
            fault_percent: [1, 3, 10][random.random_range(0..3)],
            random: Mutex::new(random),
            record: Mutex::default(),
            has_faults: AtomicBool::new(false),
            start: Instant::now(),
        }
    }

    /// The log as one more machine sees it, whose clock is a little wrong.
    pub(super) fn log(self: &Arc<Self>) -> Log {
        let location =
            Location::in_store(Arc::new(UnreliableStore::new(self.clone())), "memory:///t");
        Log::new(location.unwrap()).with_clock(self.clock())
    }

    pub(super) fn clock(self: &Arc<Self>) -> Arc<dyn Clock> {
        Arc::new(SkewedClock { world: self.clone(), skew: self.pick(0..400) as i64 - 200 })
    }

    pub(super) fn now_millis(&self) -> i64 {
        START_MILLIS + self.start.elapsed().as_millis() as i64
    }

    /// Makes a data file in `folder`, and gives its name.
    pub(super) async fn store_rows(&self, folder: &Path, rows: &[Row]) -> String {
        let name = self.rows.lock().unwrap().len().to_string();
        let path = folder.clone().join(name.as_str());
        self.rows.lock().unwrap().insert(path.clone(), rows.to_vec());
        self.files.put(&path, "".into()).await.unwrap();
        self.written.lock().unwrap().insert(path, self.now_millis());
        name
    }

    pub(super) fn rows_of(&self, file: &Path) -> Vec<Row> {
        self.rows.lock().unwrap()[file].clone()
    }

    pub(super) fn pick(&self, range: Range<u64>) -> u64 {
        self.random.lock().unwrap().random_range(range)
    }

    pub(super) fn chance(&self, percent: u64) -> bool {
        self.pick(0..100) < percent
    }

    pub(super) fn set_faults(&self, on: bool) {
        self.has_faults.store(on, Relaxed);
    }

    /// Whether a fault strikes now, at `weight` times this schedule's rate.
    pub(super) fn fault(&self, weight: u64) -> bool {
        self.has_faults.load(Relaxed) && self.chance(self.fault_percent * weight)
    }

    pub(super) async fn wait(&self, most_millis: u64) {
        sleep(Duration::from_millis(self.pick(0..most_millis))).await;
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    pub(super) fn note(&self, event: &'static str) {
        *self.record().events.entry(event).or_default() += 1;
    }
}

#[derive(Debug)]
struct SkewedClock {
    world: Arc<World>,
    skew: i64,
}

impl Clock for SkewedClock {
    fn now_millis(&self) -> i64 {
        self.world.now_millis() + self.skew
    }

    fn pause(&self, longest: Duration) -> BoxFuture<'static, ()> {
        Box::pin(sleep(longest * self.world.pick(0..100) as u32 / 100))
    }
}
