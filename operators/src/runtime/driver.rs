//! One worker's loop: take a morsel, and push each of its batches all the way to the sink.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures::lock::Mutex;
use futures::stream::{AbortHandle, Abortable, Fuse, StreamExt, abortable};
use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;

use super::operator::{Operator, Sink, Step};
use super::query::Query;
use crate::{Profile, Result};

/// How long a worker runs before it lets other tasks have its thread. Far above the cost of a
/// switch and of refilling the cache, and below what a person notices.
const TIME_SLICE: Duration = Duration::from_millis(5);

/// An operator in a pipeline. The legs that pass through it share one.
pub(super) struct Stage {
    /// Makes one worker's instance.
    pub(super) make: Box<dyn Fn() -> Result<Box<dyn Operator>> + Send + Sync>,
    pub(super) node: Profile,
    /// Whether an instance has returned [`Step::Done`].
    pub(super) is_done: AtomicBool,
}

/// The operators that a leg's batches pass through, and where their work is recorded.
pub(super) struct Route {
    pub(super) origin: Profile,
    pub(super) stages: Vec<Arc<Stage>>,
}

/// The morsels that a leg's workers share.
pub(super) struct MorselQueue {
    morsels: Mutex<Fuse<Abortable<Morsels>>>,
    stop: AbortHandle,
}

impl MorselQueue {
    pub(super) fn new(morsels: Morsels) -> Self {
        let (morsels, stop) = abortable(morsels);
        Self { morsels: Mutex::new(morsels.fuse()), stop }
    }

    async fn next(&self) -> Result<Option<Box<dyn Morsel>>> {
        self.morsels.lock().await.next().await.transpose()
    }
}

/// Runs morsels from `queue` along `route` into `sink`, until there are no more.
pub(super) async fn drive(
    query: &Query,
    queue: &MorselQueue,
    route: &Route,
    sink: &mut impl Sink,
    sink_node: &Profile,
) -> Result<()> {
    let Some(mut morsel) = queue.next().await? else { return Ok(()) };
    let mut cx = query.context();
    let mut chain = Chain::new(route, sink_node)?;
    let mut slice_start = Instant::now();
    loop {
        query.check_cancelled()?;
        cx.end_batch();
        match chain.advance(&cx, queue, &mut *morsel)? {
            Advance::Dropped => {}
            Advance::Arrived => {
                sink.ready().await?;
                chain.hand_to(&cx, sink)?;
            }
            Advance::Spent => {
                drop(morsel);
                let Some(next) = queue.next().await? else { return Ok(()) };
                morsel = next;
            }
        }
        if chain.clock.duration_since(slice_start) > TIME_SLICE {
            query.workers.yield_now().await;
            slice_start = Instant::now();
        }
    }
}

/// What became of one batch.
enum Advance {
    /// It has reached the sink, with some rows.
    Arrived,
    /// It lost all its rows on the way.
    Dropped,
    /// The morsel had none to give.
    Spent,
}

/// One worker's operators, and the batches between them.
struct Chain<'a> {
    route: &'a Route,
    operators: Vec<Box<dyn Operator>>,
    /// `batches[i]` is the input of `operators[i]`, and the last is the sink's.
    batches: Vec<Batch>,
    /// The operators that have more output for their present input, outermost first.
    unfinished: Vec<usize>,
    /// The rows and time of the morsels, of each operator and of the sink.
    work: Vec<(&'a Profile, usize, Duration)>,
    clock: Instant,
}

impl<'a> Chain<'a> {
    fn new(route: &'a Route, sink_node: &'a Profile) -> Result<Self> {
        let stage_nodes = route.stages.iter().map(|stage| &stage.node);
        let nodes = [&route.origin].into_iter().chain(stage_nodes).chain([sink_node]);
        Ok(Self {
            route,
            operators: route.stages.iter().map(|stage| (stage.make)()).collect::<Result<_>>()?,
            batches: vec![Batch::default(); route.stages.len() + 1],
            unfinished: Vec::with_capacity(route.stages.len()),
            work: nodes.map(|node| (node, 0, Duration::ZERO)).collect(),
            clock: Instant::now(),
        })
    }

    /// Moves one batch as far as it gets.
    fn advance(
        &mut self,
        cx: &Context,
        queue: &MorselQueue,
        morsel: &mut dyn Morsel,
    ) -> Result<Advance> {
        self.clock = Instant::now();
        let first = match self.unfinished.pop() {
            Some(stage) => stage,
            None => {
                // Released first, so that the morsel refills buffers that are still in cache.
                self.batches.iter_mut().for_each(|batch| batch.reset(0));
                if queue.stop.is_aborted() || !morsel.next(cx, &mut self.batches[0])? {
                    self.record(0, 0);
                    return Ok(Advance::Spent);
                }
                if !self.record(0, self.batches[0].selected()) {
                    return Ok(Advance::Dropped);
                }
                0
            }
        };
        for stage in first..self.operators.len() {
            let (before, after) = self.batches.split_at_mut(stage + 1);
            after[0].reset(0);
            match self.operators[stage].push(cx, &mut before[stage], &mut after[0])? {
                Step::NeedInput => {}
                Step::MoreOutput => self.unfinished.push(stage),
                Step::Done => {
                    self.unfinished.clear();
                    self.route.stages[stage].is_done.store(true, Relaxed);
                    queue.stop.abort();
                }
            }
            if !self.record(stage + 1, self.batches[stage + 1].selected()) {
                return Ok(Advance::Dropped);
            }
        }
        Ok(Advance::Arrived)
    }

    fn hand_to(&mut self, cx: &Context, sink: &mut impl Sink) -> Result<()> {
        sink.absorb(cx, &mut self.batches[self.operators.len()])?;
        self.record(self.operators.len() + 1, 0);
        Ok(())
    }

    /// Charges the time since the last call to `step`. Returns whether it gave any rows.
    fn record(&mut self, step: usize, rows: usize) -> bool {
        let now = Instant::now();
        let (_, total_rows, total_time) = &mut self.work[step];
        *total_rows += rows;
        *total_time += now - std::mem::replace(&mut self.clock, now);
        rows > 0
    }
}

impl Drop for Chain<'_> {
    fn drop(&mut self) {
        self.work.iter().for_each(|&(node, rows, time)| node.record(rows, time));
    }
}
