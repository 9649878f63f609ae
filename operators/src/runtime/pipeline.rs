//! A pipeline: morsels in, streaming operators between, and a sink at the end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::future::try_join_all;
use photic_expr::source::Morsels;
use tracing::{Instrument, Span};

use super::driver::{MorselQueue, Route, Stage, drive};
use super::operator::{Operator, Sink};
use super::query::Query;
use crate::{Profile, Result};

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

    /// Has one worker run everything, whether or not the rows have an order.
    pub(crate) fn on_one_worker(mut self) -> Self {
        self.legs.iter_mut().for_each(|leg| leg.order = Order::Serial);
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
    /// Whether a stage on the way wants no more rows. Skipping the leg is not just a saving: an
    /// outer join whose probe was cut short would take build rows for unmatched, and the stages
    /// before the limit could raise errors on them.
    pub(super) fn is_needless(&self) -> bool {
        self.route.stages.iter().any(|stage| stage.is_done.load(Relaxed))
    }

    pub(super) fn span(&self, query: &Query, sink: &Profile) -> Span {
        let (source, sink) = (self.route.origin.id(), sink.id());
        tracing::debug_span!(parent: &query.span, "pipeline", source, sink)
    }

    pub(super) async fn drain<S: Sink>(
        self,
        query: &Arc<Query>,
        node: &Profile,
        sinks: &mut Vec<S>,
    ) -> Result<()> {
        if self.is_needless() {
            return Ok(());
        }
        let span = self.span(query, node);
        let workers = if self.order == Order::Serial { 1 } else { sinks.len() };
        let (queue, route) = (Arc::new(MorselQueue::new(self.morsels)), Arc::new(self.route));
        let tasks = sinks.drain(..workers).map(|mut sink| {
            let shared = (query.clone(), queue.clone(), route.clone(), node.clone());
            let work = async move {
                let (query, queue, route, node) = shared;
                drive(&query, &queue, &route, &mut sink, &node).await?;
                Ok(sink)
            };
            query.workers.spawn(work.instrument(span.clone()))
        });
        let finished = try_join_all(tasks.collect::<Vec<_>>()).await?;
        sinks.extend(finished);
        Ok(())
    }
}
