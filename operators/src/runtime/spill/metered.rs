//! A sink that reserves its memory before each batch, and that any task can spill between batches.
//!
//! When the pool refuses, the largest sink goes to disk, whichever query it belongs to. The task
//! that needs the room does the work, since the owner may be waiting for input that never comes.
//! A sink's lock is held only while computing, and never two at once, so waiting for one is safe.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::lock::{Mutex, OwnedMutexGuard};
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::Batch;

use crate::runtime::memory::{MemoryConsumer, SMALL_BYTES};
use crate::runtime::operator::Sink;
use crate::runtime::query::Query;
use crate::runtime::workers::panic_error;
use crate::{Error, Profile, Result};

/// A sink that can move what it holds to disk.
pub(crate) trait SpillableSink: Sink {
    /// The most bytes that the sink takes until it has grown again, or while it spills.
    fn footprint(&self) -> usize;

    /// What it takes besides to finish in memory.
    fn finishing_bytes(&self) -> usize {
        0
    }

    /// Writes all that is in memory to disk.
    fn spill(&mut self, cx: &Context) -> Result<()>;

    /// Whether the sink must end on disk.
    fn has_spilled(&self) -> bool;
}

pub(super) struct Metered<S> {
    shared: Arc<Shared<S>>,
    /// Held from `ready` to `absorb`.
    turn: Option<OwnedMutexGuard<State<S>>>,
}

struct Shared<S> {
    query: Arc<Query>,
    node: Profile,
    state: Arc<Mutex<State<S>>>,
    /// The size of the reservation, for those who choose what to spill.
    bytes: AtomicUsize,
    freed_bytes: AtomicUsize,
    /// Set by a request to spill, and cleared once a spill is over.
    is_requested: AtomicBool,
}

struct State<S> {
    /// None once it is finished, or if a spill has failed and so lost rows.
    sink: Option<S>,
    failure: Option<Error>,
    memory: Reservation,
}

impl<S> State<S> {
    fn take(&mut self) -> Result<S> {
        self.sink.take().ok_or_else(|| self.failure())
    }

    fn get(&mut self) -> Result<&mut S> {
        if self.sink.is_none() {
            return Err(self.failure());
        }
        Ok(self.sink.as_mut().expect("it was just seen"))
    }

    fn failure(&mut self) -> Error {
        self.failure
            .take()
            .unwrap_or_else(|| Error::Internal("a sink was used after it failed".into()))
    }
}

impl<S: SpillableSink> Shared<S> {
    fn spill_now(&self, state: &mut State<S>) {
        if let Some(mut sink) = state.sink.take() {
            // An embedder's aggregate may panic, and the thread may belong to another query.
            let spilled = catch_unwind(AssertUnwindSafe(|| sink.spill(&self.query.context())));
            match spilled.unwrap_or_else(|panic| Err(panic_error(panic))) {
                Ok(()) => state.sink = Some(sink),
                Err(error) => state.failure = Some(error),
            }
            let (before, after) =
                (state.memory.bytes(), state.sink.as_ref().map_or(0, S::footprint));
            self.resize(state, after);
            self.freed_bytes.fetch_add(before.saturating_sub(state.memory.bytes()), Relaxed);
        }
        self.is_requested.store(false, Release);
    }

    fn resize(&self, state: &mut State<S>, bytes: usize) {
        state.memory.resize(bytes);
        let now = state.memory.bytes();
        self.node.record_memory(self.bytes.swap(now, Relaxed), now);
    }
}

impl<S: SpillableSink> MemoryConsumer for Shared<S> {
    fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    fn spill(&self, bytes: usize) -> BoxFuture<'_, ()> {
        let spill = async move {
            let mut state = self.state.lock().await;
            if state.memory.bytes() >= bytes {
                self.spill_now(&mut state);
            }
        };
        spill.boxed()
    }

    fn request_spill(&self) {
        self.is_requested.store(true, Relaxed);
    }

    fn try_serve_request(&self) -> bool {
        if let Some(mut state) = self.state.try_lock()
            && self.is_requested.load(Relaxed)
        {
            self.spill_now(&mut state);
        }
        !self.is_requested.load(Acquire)
    }

    fn freed_bytes(&self) -> usize {
        self.freed_bytes.load(Relaxed)
    }
}

impl<S: SpillableSink> Metered<S> {
    pub(super) fn new(query: &Arc<Query>, node: &Profile, sink: S) -> Self {
        let state = State { sink: Some(sink), failure: None, memory: query.memory.reserve(0) };
        let shared = Arc::new(Shared {
            query: query.clone(),
            node: node.clone(),
            state: Arc::new(Mutex::new(state)),
            bytes: AtomicUsize::new(0),
            freed_bytes: AtomicUsize::new(0),
            is_requested: AtomicBool::new(false),
        });
        query.memory.register(Arc::<Shared<S>>::downgrade(&shared));
        Self { shared, turn: None }
    }

    /// The sink, which nobody else can spill any more, and its memory.
    pub(super) async fn finish(self) -> Result<(S, Reservation)> {
        let mut state = self.shared.state.lock().await;
        self.shared.node.record_memory(self.shared.bytes.swap(0, Relaxed), 0);
        let memory = std::mem::replace(&mut state.memory, self.shared.query.memory.reserve(0));
        Ok((state.take()?, memory))
    }
}

impl<S: SpillableSink> Sink for Metered<S> {
    async fn ready(&mut self) -> Result<()> {
        let Shared { query, state: lock, is_requested, .. } = &*self.shared;
        let mut state = lock.clone().lock_owned().await;
        let mut needed = state.get()?.footprint();
        if !state.memory.try_resize(needed) {
            drop(state);
            // Only a much larger one, so that the workers of one operator spill side by side.
            query.memory.spill_largest(needed.saturating_mul(2).max(SMALL_BYTES)).await;
            state = lock.clone().lock_owned().await;
            needed = state.get()?.footprint();
        }
        let is_forced = is_requested.load(Relaxed)
            || query.options.spill_above.is_some_and(|most| needed > most);
        if is_forced || needed > SMALL_BYTES && !state.memory.try_resize(needed) {
            self.shared.spill_now(&mut state);
        } else {
            self.shared.resize(&mut state, needed);
        }
        self.turn = Some(state);
        Ok(())
    }

    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        self.turn.take().expect("the driver waits until the sink is ready").get()?.absorb(cx, input)
    }
}
