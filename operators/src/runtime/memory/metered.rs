//! A sink that reserves its memory before each batch, and that any task can spill between batches.
//!
//! When the pool refuses, the largest sink goes to disk, whichever query it belongs to. The task
//! that needs the room does the work, since the owner may be waiting for input that never comes.
//! A sink's lock is held only while computing, and never two at once, so waiting for one is safe.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::lock::{Mutex, OwnedMutexGuard};
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::Batch;

use super::SMALL_BYTES;
use super::budget::Holder;
use crate::runtime::{Query, Sink};
use crate::{Error, Result};

/// A sink that can move what it holds to disk.
pub(crate) trait Spill: Sink {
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
    state: Arc<Mutex<State<S>>>,
    /// The size of the reservation, for those who choose what to spill.
    bytes: AtomicUsize,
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
        self.failure.take().unwrap_or_else(|| Error::Internal("a spill panicked".into()))
    }
}

impl<S: Spill> Shared<S> {
    fn spill_now(&self, state: &mut State<S>) {
        let Some(mut sink) = state.sink.take() else { return };
        match sink.spill(&self.query.context()) {
            Ok(()) => state.sink = Some(sink),
            Err(error) => state.failure = Some(error),
        }
        state.memory.resize(state.sink.as_ref().map_or(0, S::footprint));
        self.bytes.store(state.memory.bytes(), Relaxed);
    }
}

impl<S: Spill> Holder for Shared<S> {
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
}

impl<S: Spill> Metered<S> {
    pub(super) fn new(query: &Arc<Query>, sink: S) -> Self {
        let state = State { sink: Some(sink), failure: None, memory: query.memory.reserve(0) };
        let (state, bytes) = (Arc::new(Mutex::new(state)), AtomicUsize::new(0));
        let shared = Arc::new(Shared { query: query.clone(), state, bytes });
        query.memory.enrol(Arc::<Shared<S>>::downgrade(&shared));
        Self { shared, turn: None }
    }

    /// The sink, which nobody else can spill any more, and its memory.
    pub(super) async fn finish(self) -> Result<(S, Reservation)> {
        let mut state = self.shared.state.lock().await;
        self.shared.bytes.store(0, Relaxed);
        let memory = std::mem::replace(&mut state.memory, self.shared.query.memory.reserve(0));
        Ok((state.take()?, memory))
    }
}

impl<S: Spill> Sink for Metered<S> {
    async fn ready(&mut self) -> Result<()> {
        let Shared { query, state: lock, bytes } = &*self.shared;
        let mut state = lock.clone().lock_owned().await;
        let mut needed = state.get()?.footprint();
        if !state.memory.try_resize(needed) {
            drop(state);
            // Only a much larger one, so that the workers of one operator spill side by side.
            query.memory.spill_largest(needed.saturating_mul(2).max(SMALL_BYTES)).await;
            state = lock.clone().lock_owned().await;
            needed = state.get()?.footprint();
        }
        let is_forced = query.options.spill_above.is_some_and(|most| needed > most);
        if is_forced || needed > SMALL_BYTES && !state.memory.try_resize(needed) {
            self.shared.spill_now(&mut state);
        } else {
            state.memory.resize(needed);
            bytes.store(state.memory.bytes(), Relaxed);
        }
        self.turn = Some(state);
        Ok(())
    }

    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        self.turn.take().expect("the driver waits until the sink is ready").get()?.absorb(cx, input)
    }
}
