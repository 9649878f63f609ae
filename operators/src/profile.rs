//! What each operator of a query has done, for `EXPLAIN ANALYZE`.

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

#[derive(Debug)]
struct Counters {
    plan: Plan,
    inputs: Vec<Profile>,
    rows: AtomicU64,
    nanos: AtomicU64,
    spilled: AtomicU64,
    scan: Arc<ScanCounters>,
}

impl Profile {
    pub(crate) fn of(plan: &Plan) -> Self {
        Self(Arc::new(Counters {
            plan: plan.clone(),
            inputs: plan.with_stack(|| plan.node().inputs().into_iter().map(Self::of).collect()),
            rows: AtomicU64::new(0),
            nanos: AtomicU64::new(0),
            spilled: AtomicU64::new(0),
            scan: Arc::default(),
        }))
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
        self.all().map(|node| node.0.spilled.load(Relaxed)).sum()
    }

    /// About what part of its scans the query has done, if any has begun. Skipping makes it too low.
    #[doc(hidden)]
    pub fn progress(&self) -> Option<f64> {
        let part = |done, all| Some(all).filter(|&all| all > 0).map(|all| done as f64 / all as f64);
        let files = part(self.files_read(), self.total(|scan| &scan.files_chosen))?;
        let groups = self.total(|scan| &scan.row_groups_read);
        Some(files * part(groups, self.total(|scan| &scan.row_groups_total))?)
    }

    fn total(&self, counter: fn(&ScanCounters) -> &AtomicU64) -> u64 {
        self.all().map(|node| counter(&node.0.scan).load(Relaxed)).sum()
    }

    /// This operator and all those below it.
    fn all(&self) -> impl Iterator<Item = &Self> {
        let mut unseen = vec![self];
        std::iter::from_fn(move || unseen.pop().inspect(|node| unseen.extend(node.inputs())))
    }

    pub(crate) fn scan_counters(&self) -> Arc<ScanCounters> {
        self.0.scan.clone()
    }

    pub(crate) fn record(&self, rows: usize, time: Duration) {
        self.0.rows.fetch_add(rows as u64, Relaxed);
        self.0.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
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
        self.inputs().iter().try_for_each(|input| input.write_tree(f, depth + 1))
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan().with_stack(|| self.write_tree(f, 0))
    }
}
