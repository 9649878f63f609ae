//! Runs futures on a rayon pool.
//!
//! Waking a task puts it on a queue of ours and asks rayon to run whichever has waited longest.
//! Rayon's own queues favour a thread's latest job, which would let one query starve the rest.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};

use async_task::{Runnable, Task};
use futures::FutureExt;
use parking_lot::Mutex;
use rayon::ThreadPool;

use crate::{Error, Result};

/// A pool, and the tasks that are waiting for one of its threads.
#[derive(Clone, Debug)]
pub(crate) struct Workers {
    shared: Arc<Shared>,
    /// The most tasks that a pipeline is run as.
    most: usize,
}

#[derive(Debug, Default)]
struct Shared {
    /// None for rayon's global pool.
    pool: Option<Arc<ThreadPool>>,
    waiting: Mutex<VecDeque<Runnable>>,
}

impl Default for Workers {
    fn default() -> Self {
        static GLOBAL: LazyLock<Arc<Shared>> = LazyLock::new(Arc::default);
        Self { shared: GLOBAL.clone(), most: usize::MAX }
    }
}

impl Workers {
    pub(crate) fn on(pool: Arc<ThreadPool>) -> Self {
        let shared = Arc::new(Shared { pool: Some(pool), waiting: Mutex::default() });
        Self { shared, most: usize::MAX }
    }

    pub(crate) fn pool(&self) -> Option<&Arc<ThreadPool>> {
        self.shared.pool.as_ref()
    }

    pub(crate) fn at_most(&self, most: usize) -> Self {
        Self { most, ..self.clone() }
    }

    pub(crate) fn count(&self) -> usize {
        let pool = self.shared.pool.as_ref();
        pool.map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads())
            .min(self.most)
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
        self.shared.waiting.lock().push_back(task);
        let shared = self.shared.clone();
        let run_oldest = move || {
            let oldest = shared.waiting.lock().pop_front();
            oldest.map(Runnable::run);
        };
        match &self.shared.pool {
            Some(pool) => pool.spawn(run_oldest),
            None => rayon::spawn(run_oldest),
        }
    }

    /// Sends the calling task to the back of the queue, if there is a queue.
    pub(crate) async fn give_way(&self) {
        let mut must_yield = !self.shared.waiting.lock().is_empty();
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

fn panic_error(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let message = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Error::Internal(format!("a worker panicked: {message}"))
}
