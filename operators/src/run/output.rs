//! The last pipeline of a query, whose sink is the caller.

use std::sync::Arc;
use std::task::{self, Poll};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use futures::channel::mpsc::{self, Sender};
use futures::stream::{self, StreamExt, TryStreamExt};
use futures::{FutureExt, SinkExt};
use photic_kernels::context::{Context, Switches};
use photic_kernels::vector::Batch;

use super::driver::{MorselQueue, drive};
use super::pipeline::Leg;
use super::{Hints, Order, Query, Sink, Workers, open};
use crate::{BatchStream, Profile, Result};

/// Batches, a worker, that may wait for the caller. Enough to cover the reader's wake-up.
const QUEUED_BATCHES: usize = 8;

/// The rows of the plan that `root` profiles. Nothing runs until the first poll.
pub(crate) fn start(workers: Workers, switches: Switches, root: &Profile) -> BatchStream {
    let root = root.clone();
    let started = async move {
        let (sender, receiver) = mpsc::channel(QUEUED_BATCHES * workers.count());
        let query = Arc::new(Query::new(workers, switches));
        let task = query.workers.spawn(produce(query.clone(), root, sender));
        // The outcome is polled beside the rows, since a failure does not close the channel at once.
        let guard = CancelOnDrop(query);
        let failure = task.into_stream().filter_map(move |outcome| {
            guard.0.cancel();
            std::future::ready(outcome.err().map(Err))
        });
        let mut failed = false;
        stream::select(receiver.map(Ok), failure).take_while(move |item: &Result<_>| {
            std::future::ready(!std::mem::replace(&mut failed, item.is_err()))
        })
    };
    started.flatten_stream().boxed()
}

struct CancelOnDrop(Arc<Query>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

async fn produce(query: Arc<Query>, root: Profile, mut sender: Sender<RecordBatch>) -> Result<()> {
    let pipeline = open(&query, &root, Hints::default()).await?;
    for leg in pipeline.legs {
        if leg.order == Order::ByMorsel {
            produce_in_order(&query, &root, leg, &mut sender).await?;
        } else {
            let sink = |_| Deliver { schema: root.plan().schema().clone(), sender: sender.clone() };
            leg.drain(&query, &root, &mut (0..query.workers.count()).map(sink).collect()).await?;
        }
    }
    Ok(())
}

/// Runs each morsel as a task of its own, and sends their rows in the order of the morsels.
async fn produce_in_order(
    query: &Arc<Query>,
    root: &Profile,
    leg: Leg,
    sender: &mut Sender<RecordBatch>,
) -> Result<()> {
    let (route, shared_query, root) = (Arc::new(leg.route), query.clone(), root.clone());
    let tasks = leg.morsels.map(move |morsel| {
        let (query, route, root) = (shared_query.clone(), route.clone(), root.clone());
        shared_query.workers.spawn(async move {
            let queue = MorselQueue::new(Box::pin(stream::iter([morsel])));
            let mut sink = Keep { schema: root.plan().schema().clone(), batches: Vec::new() };
            drive(&query, &queue, &route, &mut sink, &root).await?;
            Ok(sink.batches)
        })
    });
    // Twice the workers, so that a slow morsel at the front leaves none of them idle.
    let mut results = tasks.buffered(2 * query.workers.count()).boxed();
    while let Some(batches) = results.try_next().await? {
        for batch in batches {
            if sender.feed(batch).await.is_err() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Sends batches to the caller as they come.
struct Deliver {
    schema: SchemaRef,
    sender: Sender<RecordBatch>,
}

// A closed channel means that the caller has gone, and then the query is being cancelled.
impl Sink for Deliver {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        let _ = self.sender.start_send(export(cx, &self.schema, input)?);
        Ok(())
    }

    fn poll_ready(&mut self, task: &mut task::Context<'_>) -> Poll<()> {
        self.sender.poll_ready(task).map(|_| ())
    }
}

/// Keeps batches until it is their turn.
struct Keep {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Sink for Keep {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        self.batches.push(export(cx, &self.schema, input)?);
        Ok(())
    }
}

fn export(cx: &Context, schema: &SchemaRef, batch: &mut Batch) -> Result<RecordBatch> {
    batch.compact(cx)?;
    let columns = batch.columns.iter().zip(schema.fields());
    let arrays = columns.map(|(column, field)| column.flatten(cx)?.export(cx, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.len));
    Ok(RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_>>()?, &options)?)
}
