//! The roles in a pipeline: morsels in, streaming operators between, and a sink at the end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::future::try_join_all;
use futures::stream::{self, StreamExt};
use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;

use super::Query;
use super::driver::{MorselQueue, drive};
use crate::{Profile, Result};

/// What the driver does after it has passed an operator's output on.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// This input is spent: bring the next batch.
    NeedInput,
    /// This input has more to give, as in a join that fans out: call again with it.
    MoreOutput,
    /// No later input can matter, as after a limit: stop the source.
    Done,
}

/// A streaming stage. Each worker owns its instance, and no call waits.
pub(crate) trait Operator: Send {
    /// Overwrites `output` with at most one batch of rows, possibly none. `input` has a row.
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step>;
}

/// The end of a pipeline. Each worker owns its instance.
pub(crate) trait Sink: Send + 'static {
    /// Takes in a batch that has at least one row.
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()>;

    /// Waits until there is room for a batch. The driver calls it just before each `absorb`.
    fn ready(&mut self) -> impl Future<Output = Result<()>> + Send {
        std::future::ready(Ok(()))
    }
}

/// How much of the order of a leg's rows matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// None of it.
    Any,
    /// Morsels may run side by side, if their results are then put back in order.
    ByMorsel,
    /// A stage counts rows in order, so one worker runs everything.
    Serial,
}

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

/// One source of morsels and its way to the sink.
pub(super) struct Leg {
    pub(super) morsels: Morsels,
    pub(super) route: Route,
    pub(super) order: Order,
}

/// The rows of a node, not yet computed.
///
/// Its legs run one after another. A union has a leg an input, and an outer join has a last leg
/// for the build rows that the earlier ones left unmatched.
#[derive(Default)]
pub(crate) struct Pipeline {
    pub(super) legs: Vec<Leg>,
}

/// A stream of morsels that need no waiting. Each is made when a worker asks for it.
pub(crate) fn morsels_of<M: Morsel + 'static>(
    morsels: impl Iterator<Item = M> + Send + 'static,
) -> Morsels {
    stream::iter(morsels.map(|morsel| Ok(Box::new(morsel) as Box<dyn Morsel>))).boxed()
}

impl Pipeline {
    /// The rows of `morsels`, which the node `origin` produces.
    pub(crate) fn new(origin: &Profile, morsels: Morsels, order: Order) -> Self {
        let route = Route { origin: origin.clone(), stages: Vec::new() };
        Self { legs: vec![Leg { morsels, route, order }] }
    }

    /// These rows passed through an operator, which does the work of `node`.
    pub(crate) fn then<O: Operator + 'static>(
        mut self,
        node: &Profile,
        make: impl Fn() -> Result<O> + Send + Sync + 'static,
    ) -> Self {
        let stage = Arc::new(Stage {
            make: Box::new(move || Ok(Box::new(make()?))),
            node: node.clone(),
            is_done: AtomicBool::new(false),
        });
        for leg in &mut self.legs {
            leg.route.stages.push(stage.clone());
        }
        self
    }

    /// These rows, then those of `next`.
    pub(crate) fn chain(mut self, next: Self) -> Self {
        self.legs.extend(next.legs);
        self
    }

    /// Settles what becomes of the order that legs have so far kept by morsel.
    pub(crate) fn reorder(mut self, order: Order) -> Self {
        let ordered = self.legs.iter_mut().filter(|leg| leg.order == Order::ByMorsel);
        ordered.for_each(|leg| leg.order = order);
        self
    }

    /// Runs the pipeline into one sink a worker, which do the work of `node`.
    pub(crate) async fn drain<S: Sink>(
        self,
        query: &Arc<Query>,
        node: &Profile,
        make_sink: impl Fn() -> Result<S>,
    ) -> Result<Vec<S>> {
        let mut sinks = (0..query.workers.count()).map(|_| make_sink()).collect::<Result<_>>()?;
        for leg in self.legs {
            leg.drain(query, node, &mut sinks).await?;
        }
        Ok(sinks)
    }
}

impl Leg {
    pub(super) async fn drain<S: Sink>(
        self,
        query: &Arc<Query>,
        node: &Profile,
        sinks: &mut Vec<S>,
    ) -> Result<()> {
        // Not just a saving: an outer join whose probe was cut short would take build rows for
        // unmatched, and the stages before the limit could raise errors on them.
        if self.route.stages.iter().any(|stage| stage.is_done.load(Relaxed)) {
            return Ok(());
        }
        let workers = if self.order == Order::Serial { 1 } else { sinks.len() };
        let (queue, route) = (Arc::new(MorselQueue::new(self.morsels)), Arc::new(self.route));
        let tasks = sinks.drain(..workers).map(|mut sink| {
            let shared = (query.clone(), queue.clone(), route.clone(), node.clone());
            query.workers.spawn(async move {
                let (query, queue, route, node) = shared;
                drive(&query, &queue, &route, &mut sink, &node).await?;
                Ok(sink)
            })
        });
        let finished = try_join_all(tasks.collect::<Vec<_>>()).await?;
        sinks.extend(finished);
        Ok(())
    }
}
