//! The bridge from Tokio to rayon, so that computing never holds up a thread that waits for I/O.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rayon::ThreadPool;
use tokio::sync::oneshot;

/// Tasks in flight for each thread: one running and one ready.
const TASKS_PER_THREAD: usize = 2;

/// A rayon pool that async code can await. The default is rayon's global pool.
#[derive(Debug, Clone, Default)]
pub struct ComputePool(Option<Arc<ThreadPool>>);

impl ComputePool {
    /// The caller's `pool`, or with none the global one.
    pub fn new(pool: Option<Arc<ThreadPool>>) -> Self {
        Self(pool)
    }

    /// How many threads it has.
    pub fn threads(&self) -> usize {
        self.0.as_deref().map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
    }

    /// Starts `work`, after any that was given earlier.
    pub fn spawn<T: Send + 'static, F>(&self, work: F) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        let (sender, outcome) = oneshot::channel();
        let job = move || {
            if !sender.is_closed() {
                // Rayon would abort the process on a panic, so it is passed to the waiter.
                drop(sender.send(catch_unwind(AssertUnwindSafe(work))));
            }
        };
        match &self.0 {
            Some(pool) => pool.spawn_fifo(job),
            None => rayon::spawn_fifo(job),
        }
        Task(outcome)
    }

    /// Runs `work`, whose parallel iterators then use this pool, and blocks until it ends.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

/// The output of work on a [`ComputePool`]. Dropping it cancels work that has not started.
#[derive(Debug)]
#[must_use]
pub struct Task<T>(oneshot::Receiver<std::thread::Result<T>>);

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let outcome = ready!(Pin::new(&mut self.0).poll(cx)).expect("a pool runs every job");
        Poll::Ready(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

/// A short queue of tasks that run in parallel, and deliver in the order queued.
#[derive(Debug)]
pub struct OrderedTasks<T> {
    pool: ComputePool,
    capacity: usize,
    tasks: VecDeque<Task<T>>,
}

impl<T: Send + 'static> OrderedTasks<T> {
    /// An empty queue, with room to keep every thread of `pool` busy.
    pub fn new(pool: ComputePool) -> Self {
        Self { capacity: pool.threads() * TASKS_PER_THREAD, pool, tasks: VecDeque::new() }
    }

    /// The most tasks that are in flight.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Starts `work`. If the queue is then full, waits for the oldest task and returns its output.
    pub async fn push(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        self.tasks.push_back(self.pool.spawn(work));
        if self.tasks.len() < self.capacity { None } else { self.pop().await }
    }

    /// Waits for the oldest task, if there is one.
    pub async fn pop(&mut self) -> Option<T> {
        Some(self.tasks.pop_front()?.await)
    }
}
