//! The metrics of each operator of a query, for `EXPLAIN ANALYZE` and for hosts.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use photic_expr::source::ScanCounters;
use photic_plan::{Node, Plan};

/// The work of one operator and, through [`Self::inputs`], of those below it.
///
/// The figures are final once the query's stream has ended. `Display` prints them as a tree.
#[derive(Clone, Debug)]
pub struct Profile(Arc<Counters>);

/// What one operator alone has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperatorMetrics {
    /// The rows that it has returned.
    pub rows: u64,
    /// The time spent in it, summed over the threads that ran its batches.
    pub time: Duration,
    /// The most bytes that an aggregate, a join, a sort or a shared subplan has had reserved for
    /// its input.
    pub peak_memory: u64,
    /// The bytes that it has written to disk for lack of memory.
    pub spilled_bytes: u64,
    /// For a scan, the data files of its table.
    pub files_total: u64,
    /// How many of those files could not be skipped.
    pub files_read: u64,
    /// The row groups of the files that were read.
    pub row_groups_total: u64,
    /// How many of those row groups could not be skipped.
    pub row_groups_read: u64,
    /// The bytes that a scan has fetched from storage.
    pub bytes_read: u64,
}

#[derive(Debug)]
struct Counters {
    id: usize,
    plan: Plan,
    inputs: Vec<Profile>,
    rows: AtomicU64,
    nanos: AtomicU64,
    memory: AtomicU64,
    peak_memory: AtomicU64,
    spilled: AtomicU64,
    scan: Arc<ScanCounters>,
}

impl Profile {
    pub(crate) fn of(plan: &Plan) -> Self {
        plan.with_stack(|| Self::numbered(plan, &mut 0))
    }

    fn numbered(plan: &Plan, next_id: &mut usize) -> Self {
        let id = std::mem::replace(next_id, *next_id + 1);
        let inputs = plan.node().inputs().into_iter().map(|input| Self::numbered(input, next_id));
        Self::new(id, plan, inputs.collect())
    }

    fn new(id: usize, plan: &Plan, inputs: Vec<Self>) -> Self {
        let (rows, nanos, memory, peak_memory, spilled, scan) = Default::default();
        let plan = plan.clone();
        Self(Arc::new(Counters {
            id,
            plan,
            inputs,
            rows,
            nanos,
            memory,
            peak_memory,
            spilled,
            scan,
        }))
    }

    /// A stand-in for a step within this operator whose rows are not the operator's own.
    pub(crate) fn uncounted(&self) -> Self {
        Self::new(self.id(), self.plan(), Vec::new())
    }

    /// The operator's line in the printed plan, from zero. `tracing` spans carry it too.
    pub fn id(&self) -> usize {
        self.0.id
    }

    /// The figures of this operator alone.
    pub fn metrics(&self) -> OperatorMetrics {
        let Counters { peak_memory, spilled, scan, .. } = &*self.0;
        OperatorMetrics {
            rows: self.rows(),
            time: self.time(),
            peak_memory: peak_memory.load(Relaxed),
            spilled_bytes: spilled.load(Relaxed),
            files_total: scan.files_total.load(Relaxed),
            files_read: scan.files_read.load(Relaxed),
            row_groups_total: scan.row_groups_total.load(Relaxed),
            row_groups_read: scan.row_groups_read.load(Relaxed),
            bytes_read: scan.bytes_read.load(Relaxed),
        }
    }

    /// The optimized plan whose root is this operator.
    pub fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// The operators that this one reads.
    pub fn inputs(&self) -> &[Self] {
        &self.0.inputs
    }

    /// The rows that this operator has returned.
    pub fn rows(&self) -> u64 {
        self.0.rows.load(Relaxed)
    }

    /// The time spent in this operator alone, summed over the threads that ran its batches.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.0.nanos.load(Relaxed))
    }

    /// The data files of the tables scanned here and below.
    pub fn files_total(&self) -> u64 {
        self.total(|scan| &scan.files_total)
    }

    /// How many of those files could not be skipped.
    pub fn files_read(&self) -> u64 {
        self.total(|scan| &scan.files_read)
    }

    /// The bytes fetched from storage here and below.
    pub fn bytes_read(&self) -> u64 {
        self.total(|scan| &scan.bytes_read)
    }

    /// The bytes written to disk for lack of memory, here and below.
    pub fn spilled_bytes(&self) -> u64 {
        self.operators().map(|node| node.0.spilled.load(Relaxed)).sum()
    }

    /// About what part of its scans the query has done, if any has begun. Skipping makes it too low.
    pub fn progress(&self) -> Option<f64> {
        let part = |done, all| Some(all).filter(|&all| all > 0).map(|all| done as f64 / all as f64);
        let files = part(self.files_read(), self.total(|scan| &scan.files_chosen))?;
        let groups = self.total(|scan| &scan.row_groups_read);
        Some(files * part(groups, self.total(|scan| &scan.row_groups_total))?)
    }

    fn total(&self, counter: fn(&ScanCounters) -> &AtomicU64) -> u64 {
        self.operators().map(|node| counter(&node.0.scan).load(Relaxed)).sum()
    }

    /// This operator and all those below it, in order of [`Self::id`].
    pub fn operators(&self) -> impl Iterator<Item = &Self> {
        let mut unseen = vec![self];
        std::iter::from_fn(move || {
            unseen.pop().inspect(|node| unseen.extend(node.inputs().iter().rev()))
        })
    }

    pub(crate) fn scan_counters(&self) -> Arc<ScanCounters> {
        self.0.scan.clone()
    }

    pub(crate) fn record(&self, rows: usize, time: Duration) {
        self.0.rows.fetch_add(rows as u64, Relaxed);
        self.0.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Notes that one of its reservations has changed size.
    pub(crate) fn record_memory(&self, before: usize, after: usize) {
        if before != after {
            let change = (after as u64).wrapping_sub(before as u64);
            let total = self.0.memory.fetch_add(change, Relaxed).wrapping_add(change);
            self.record_peak_memory(total as usize);
        }
    }

    pub(crate) fn record_peak_memory(&self, bytes: usize) {
        self.0.peak_memory.fetch_max(bytes as u64, Relaxed);
    }

    pub(crate) fn record_spill(&self, bytes: usize) {
        self.0.spilled.fetch_add(bytes as u64, Relaxed);
    }

    fn write_tree(&self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        let (indent, millis) = (depth * 2, self.time().as_secs_f64() * 1e3);
        write!(
            f,
            "{:indent$}{} [rows={}, time={millis:.2}ms",
            "",
            self.plan().describe(),
            self.rows()
        )?;
        if matches!(self.plan().node(), Node::Scan(_)) && self.files_total() > 0 {
            write!(
                f,
                ", files={}/{}, row_groups={}/{}, bytes={}",
                self.files_read(),
                self.files_total(),
                self.total(|scan| &scan.row_groups_read),
                self.total(|scan| &scan.row_groups_total),
                self.bytes_read()
            )?;
        }
        if let spilled @ 1.. = self.0.spilled.load(Relaxed) {
            write!(f, ", spilled={spilled}")?;
        }
        writeln!(f, "]")?;
        // A shared subplan is written under the reader that ran it.
        let is_shared = matches!(self.plan().node(), Node::Shared { .. });
        let mut inputs = self.inputs().iter().filter(|input| !is_shared || input.has_run());
        inputs.try_for_each(|input| input.write_tree(f, depth + 1))
    }

    fn has_run(&self) -> bool {
        !self.time().is_zero() || self.inputs().iter().any(Self::has_run)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan().with_stack(|| self.write_tree(f, 0))
    }
}
