//! The last pipeline of a query, whose sink is the caller.

use std::future::poll_fn;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use futures::channel::mpsc::{self, Sender};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use futures::{FutureExt, SinkExt};
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::{Batch, copied_bytes};
use tracing::Instrument;

use super::driver::{MorselQueue, drive};
use super::memory::SMALL_BYTES;
use super::node::{NodeContext, Opener};
use super::operator::Sink;
use super::pipeline::{Leg, Order};
use super::query::Query;
use super::runtime_filters::RuntimeFilters;
use crate::{Profile, Result};

/// Batches, a worker, that may wait for the caller. Enough to cover the reader's wake-up.
const QUEUED_BATCHES: usize = 8;

/// Batches that wait for their turn in an order may take one part in this many of the free memory.
const ROOM_PER_WAITING_BYTE: usize = 4;

/// A batch on its way to the caller, whose memory counts until it gets there.
type Queued<T> = (T, Reservation);

/// A form in which the caller takes batches.
pub(crate) trait Output: Sized + Send + 'static {
    /// The selected rows of `batch`, and the bytes that they keep.
    fn of(cx: &Context, batch: &mut Batch, schema: &SchemaRef) -> Result<(Self, usize)>;
}

impl Output for RecordBatch {
    fn of(cx: &Context, batch: &mut Batch, schema: &SchemaRef) -> Result<(Self, usize)> {
        let arrays = export(cx, batch, schema)?;
        let bytes = arrays.columns().iter().map(|array| copied_bytes(array)).sum();
        Ok((arrays, bytes))
    }
}

/// Its buffers are counted as those of the worker's pool, so a token size only bounds the queue.
impl Output for Batch {
    fn of(cx: &Context, batch: &mut Batch, _: &SchemaRef) -> Result<(Self, usize)> {
        batch.compact(cx)?;
        Ok((batch.clone(), batch.len * batch.columns.len()))
    }
}

/// The rows of the plan that `root` profiles. Nothing runs until the first poll.
pub(crate) fn start<T: Output>(
    query: Query,
    root: &Profile,
    opener: Opener,
) -> BoxStream<'static, Result<T>> {
    let (root, workers) = (root.clone(), query.workers.clone());
    let started = async move {
        let (sender, receiver) = mpsc::channel(QUEUED_BATCHES * query.workers.count());
        let query = Arc::new(query);
        let work = produce(query.clone(), root, opener, sender).instrument(query.span.clone());
        let task = query.workers.spawn(work);
        // The outcome is polled beside the rows, since a failure does not close the channel at once.
        let guard = CancelOnDrop(query);
        let failure = task.into_stream().filter_map(move |outcome| {
            guard.0.cancel();
            std::future::ready(outcome.err().map(Err))
        });
        let mut failed = false;
        let batches = receiver.map(|(batch, _)| Ok(batch));
        stream::select(batches, failure).take_while(move |item: &Result<_>| {
            std::future::ready(!std::mem::replace(&mut failed, item.is_err()))
        })
    };
    workers.driving(started.flatten_stream().boxed())
}

struct CancelOnDrop(Arc<Query>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

async fn produce<T: Output>(
    query: Arc<Query>,
    root: Profile,
    opener: Opener,
    mut sender: Sender<Queued<T>>,
) -> Result<()> {
    let pipeline = NodeContext::root(&query, &root, opener).open(RuntimeFilters::default()).await?;
    let exporter = Exporter { query: query.clone(), schema: root.plan().schema().clone() };
    for leg in pipeline.legs.into_iter().filter(|leg| !leg.is_needless()) {
        if leg.order == Order::ByMorsel {
            produce_in_order(&exporter, &root, leg, &mut sender).await?;
        } else {
            let sink = |_| Deliver { exporter: exporter.clone(), sender: sender.clone() };
            leg.drain(&query, &root, &mut (0..query.workers.count()).map(sink).collect()).await?;
        }
    }
    Ok(())
}

/// Runs each morsel as a task of its own, and sends their rows in the order of the morsels.
async fn produce_in_order<T: Output>(
    exporter: &Exporter,
    root: &Profile,
    leg: Leg,
    sender: &mut Sender<Queued<T>>,
) -> Result<()> {
    // Twice the workers, so that a slow morsel at the front leaves none of them idle. A lone worker
    // takes them in turn, so that a function which counts rows meets them in order.
    let workers = exporter.query.workers.count();
    let side_by_side = if workers == 1 { 1 } else { 2 * workers };
    let span = leg.span(&exporter.query, root);
    let (route, exporter, root) = (Arc::new(leg.route), exporter.clone(), root.clone());
    let tasks = leg.morsels.map(move |morsel| {
        let (query, route, root) = (exporter.query.clone(), route.clone(), root.clone());
        // A morsel has one parcel in its channel, and fills another.
        let share = query.memory.room() / ROOM_PER_WAITING_BYTE / side_by_side / 2;
        let parcel_bytes = query.options.spill_above.unwrap_or(share.max(SMALL_BYTES));
        let (sender, parcels) = mpsc::channel(0);
        let exporter = exporter.clone();
        let mut sink = Keep { exporter, sender, parcel_bytes, parcel: Vec::new(), bytes: 0 };
        let workers = query.workers.clone();
        let work = async move {
            let queue = MorselQueue::new(Box::pin(stream::iter([morsel])));
            drive(&query, &queue, &route, &mut sink, &root).await?;
            Ok(sink.parcel)
        };
        let task = workers.spawn(work.instrument(span.clone()));
        parcels.map(Ok).chain(task.into_stream()).into_future()
    });
    let morsels = tasks.buffered(side_by_side);
    let mut parcels = morsels.flat_map(|(first, rest)| stream::iter(first).chain(rest)).boxed();
    while let Some(parcel) = parcels.try_next().await? {
        for batch in parcel {
            if sender.feed(batch).await.is_err() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Sends batches to the caller as they come.
struct Deliver<T> {
    exporter: Exporter,
    sender: Sender<Queued<T>>,
}

// A closed channel means that the caller has gone, and then the query is being cancelled.
impl<T: Output> Sink for Deliver<T> {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        let _ = self.sender.start_send(self.exporter.export(cx, input)?);
        Ok(())
    }

    async fn ready(&mut self) -> Result<()> {
        let _ = poll_fn(|task| self.sender.poll_ready(task)).await;
        Ok(())
    }
}

/// Keeps batches until it is their turn, and stops its morsel if they become too many.
struct Keep<T> {
    exporter: Exporter,
    sender: Sender<Vec<Queued<T>>>,
    parcel_bytes: usize,
    parcel: Vec<Queued<T>>,
    bytes: usize,
}

impl<T: Output> Sink for Keep<T> {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        let queued = self.exporter.export(cx, input)?;
        self.bytes += queued.1.bytes();
        self.parcel.push(queued);
        Ok(())
    }

    async fn ready(&mut self) -> Result<()> {
        if self.bytes > self.parcel_bytes {
            self.bytes = 0;
            let _ = self.sender.feed(std::mem::take(&mut self.parcel)).await;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Exporter {
    query: Arc<Query>,
    schema: SchemaRef,
}

impl Exporter {
    fn export<T: Output>(&self, cx: &Context, batch: &mut Batch) -> Result<Queued<T>> {
        let (batch, bytes) = T::of(cx, batch, &self.schema)?;
        Ok((batch, self.query.memory.reserve(bytes)))
    }
}

/// The selected rows of `batch`, as Arrow arrays.
pub(crate) fn export(cx: &Context, batch: &mut Batch, schema: &SchemaRef) -> Result<RecordBatch> {
    batch.compact(cx)?;
    let columns = batch.columns.iter().zip(schema.fields());
    let arrays = columns.map(|(column, field)| column.flatten(cx)?.export(cx, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.len));
    Ok(RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_>>()?, &options)?)
}
