//! A short queue of tasks that run in parallel on rayon, and deliver in the order queued.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use rayon::ThreadPool;
use tokio::sync::oneshot;

/// Tasks in flight for each thread: one running and one ready.
const TASKS_PER_THREAD: usize = 2;

/// Dropping the queue cancels the tasks that have not started.
pub(super) struct InOrder<'a, T> {
    /// `None` is rayon's global pool.
    pool: Option<&'a ThreadPool>,
    capacity: usize,
    outcomes: VecDeque<oneshot::Receiver<std::thread::Result<T>>>,
}

impl<'a, T: Send + 'static> InOrder<'a, T> {
    pub(super) fn new(pool: Option<&'a ThreadPool>) -> Self {
        let threads = pool.map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads);
        Self { pool, capacity: threads * TASKS_PER_THREAD, outcomes: VecDeque::new() }
    }

    /// The most tasks that are in flight.
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Starts `work`. If the queue is then full, waits for the oldest task and returns its output.
    pub(super) async fn push(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (sender, outcome) = oneshot::channel();
        let task = move || {
            if !sender.is_closed() {
                // Rayon would abort the process on a panic, so it is passed to the waiter.
                let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
            }
        };
        match self.pool {
            Some(pool) => pool.spawn_fifo(task),
            None => rayon::spawn_fifo(task),
        }
        self.outcomes.push_back(outcome);
        if self.outcomes.len() < self.capacity { None } else { self.pop().await }
    }

    /// Runs one task, and waits for it.
    pub(super) async fn run(
        pool: Option<&'a ThreadPool>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let mut queue = Self::new(pool);
        queue.push(work).await.or(queue.pop().await).expect("the queue had a task")
    }

    /// Waits for the oldest task, if there is one.
    pub(super) async fn pop(&mut self) -> Option<T> {
        let outcome = self.outcomes.pop_front()?.await.expect("a pool runs every task it is given");
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
