//! The scheduler: runs a query's tasks on a rayon pool, or on the thread that reads its rows.
//!
//! Waking a task puts it on a queue of ours and asks for whichever has waited longest to be run.
//! Rayon's own queues favour a thread's latest job, which would let one query starve the rest.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};

use async_task::{Runnable, Task};
use futures::stream::BoxStream;
use futures::task::AtomicWaker;
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use rayon::ThreadPool;

use crate::{Error, Result};

/// Some threads, and the tasks that are waiting for one of them.
#[derive(Clone, Debug)]
pub(crate) struct Workers {
    shared: Arc<Shared>,
    /// The most tasks that a pipeline is run as.
    most: usize,
}

#[derive(Debug, Default)]
struct Shared {
    threads: Threads,
    queue: Mutex<Queue>,
}

#[derive(Debug, Default)]
enum Threads {
    #[default]
    GlobalPool,
    Pool(Arc<ThreadPool>),
    /// Whichever polls the query's stream, and how to wake it. Each query has its own queue.
    Caller(AtomicWaker),
}

#[derive(Debug, Default)]
struct Queue {
    waiting: VecDeque<Runnable>,
    /// Whether the caller has gone, so that no thread will take a task again.
    is_closed: bool,
}

impl Default for Workers {
    fn default() -> Self {
        static GLOBAL: LazyLock<Arc<Shared>> = LazyLock::new(Arc::default);
        Self { shared: GLOBAL.clone(), most: usize::MAX }
    }
}

impl Workers {
    pub(crate) fn on_pool(pool: Arc<ThreadPool>) -> Self {
        Self::on(Threads::Pool(pool))
    }

    pub(crate) fn on_calling_thread() -> Self {
        Self::on(Threads::Caller(AtomicWaker::new()))
    }

    fn on(threads: Threads) -> Self {
        Self { shared: Arc::new(Shared { threads, queue: Mutex::default() }), most: usize::MAX }
    }

    pub(crate) fn pool(&self) -> Option<&Arc<ThreadPool>> {
        if let Threads::Pool(pool) = &self.shared.threads { Some(pool) } else { None }
    }

    fn is_caller(&self) -> bool {
        matches!(self.shared.threads, Threads::Caller(_))
    }

    /// The workers of one query, which may use at most `most`.
    pub(super) fn for_query(&self, most: usize) -> Self {
        if self.is_caller() { Self::on_calling_thread() } else { Self { most, ..self.clone() } }
    }

    pub(crate) fn count(&self) -> usize {
        self.most.min(match &self.shared.threads {
            Threads::GlobalPool => rayon::current_num_threads(),
            Threads::Pool(pool) => pool.current_num_threads(),
            Threads::Caller(_) => 1,
        })
    }

    /// Starts `work`. A panic in it becomes an error, and dropping the task stops it.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<Result<T>> {
        let guarded = AssertUnwindSafe(work).catch_unwind();
        let guarded =
            guarded.map(|outcome| outcome.unwrap_or_else(|panic| Err(panic_error(panic))));
        let workers = self.clone();
        let (runnable, task) = async_task::spawn(guarded, move |task| workers.schedule(task));
        runnable.schedule();
        task
    }

    fn schedule(&self, task: Runnable) {
        let mut queue = self.shared.queue.lock();
        if queue.is_closed {
            // Unlocked first, since dropping a task wakes those that it started.
            drop(queue);
            return drop(task);
        }
        queue.waiting.push_back(task);
        drop(queue);
        let shared = self.shared.clone();
        let run_oldest = move || _ = shared.run_oldest();
        match &self.shared.threads {
            Threads::GlobalPool => rayon::spawn(run_oldest),
            Threads::Pool(pool) => pool.spawn(run_oldest),
            Threads::Caller(waker) => waker.wake(),
        }
    }

    /// The same batches. If tasks run on the caller's thread, polling for a batch runs them.
    pub(super) fn driving<T: Send + 'static>(
        &self,
        batches: BoxStream<'static, T>,
    ) -> BoxStream<'static, T> {
        if !self.is_caller() {
            return batches;
        }
        let mut query = OnCallingThread { batches, shared: self.shared.clone() };
        stream::poll_fn(move |cx| query.poll_next(cx)).boxed()
    }

    /// Sends the calling task to the back of the queue, if anything else is waiting for its thread.
    pub(crate) async fn yield_now(&self) {
        let mut must_yield = self.is_caller() || !self.shared.queue.lock().waiting.is_empty();
        std::future::poll_fn(|cx| {
            if std::mem::take(&mut must_yield) {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            Poll::Ready(())
        })
        .await;
    }

    /// Waits for `future`. A rayon thread runs other jobs meanwhile: it may be the only one.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        if rayon::current_thread_index().is_none() {
            return futures::executor::block_on(future);
        }
        let mut future = pin!(future);
        loop {
            if let Poll::Ready(value) = future.poll_unpin(&mut Context::from_waker(Waker::noop())) {
                return value;
            }
            if rayon::yield_now() == Some(rayon::Yield::Idle) {
                std::thread::yield_now();
            }
        }
    }
}

impl Shared {
    /// Returns whether a task was waiting.
    fn run_oldest(&self) -> bool {
        let oldest = self.queue.lock().waiting.pop_front();
        oldest.map(Runnable::run).is_some()
    }
}

/// A task yields after each batch or so. After this many turns the caller's executor gets one, so that
/// a timeout can fire. Only a guess: a few milliseconds of work.
const TASKS_PER_POLL: usize = 32;

/// A query whose tasks run only while its reader waits for a batch.
struct OnCallingThread<T: Send + 'static> {
    batches: BoxStream<'static, T>,
    shared: Arc<Shared>,
}

impl<T: Send> OnCallingThread<T> {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        for _ in 0..TASKS_PER_POLL {
            if let Threads::Caller(waker) = &self.shared.threads {
                waker.register(cx.waker());
            }
            let next = self.batches.poll_next_unpin(cx);
            if next.is_ready() || !self.shared.run_oldest() {
                return next;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// A cancelled task is queued once more, to be dropped. So the query's memory and files are freed
/// here, a task at a time.
impl<T: Send> Drop for OnCallingThread<T> {
    fn drop(&mut self) {
        self.batches = stream::empty().boxed();
        loop {
            let mut queue = self.shared.queue.lock();
            let oldest = queue.waiting.pop_front();
            queue.is_closed = oldest.is_none();
            drop(queue);
            if oldest.is_none() {
                return;
            }
        }
    }
}

pub(super) fn panic_error(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let message = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Error::Internal(format!("a worker panicked: {message}"))
}
