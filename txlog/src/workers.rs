//! The threads that decode a large log. A small one is not worth the trip, and stays on the caller's.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use futures::channel::oneshot;
use rayon::ThreadPool;
use rayon::prelude::*;

/// Work on this many files or fewer takes a few milliseconds at most.
const FEW_FILES: usize = 8192;

/// A rayon pool: the global one by default.
#[derive(Debug, Clone, Default)]
pub(crate) struct Workers(Option<Arc<ThreadPool>>);

impl Workers {
    pub(crate) fn of(pool: Arc<ThreadPool>) -> Self {
        Self(Some(pool))
    }

    /// Does `work` on about so many `files`, without holding up the async runtime.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        files: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if files <= FEW_FILES {
            return work();
        }
        let (sender, outcome) = oneshot::channel();
        let task = move || {
            if !sender.is_canceled() {
                drop(sender.send(catch_unwind(AssertUnwindSafe(work))));
            }
        };
        match &self.0 {
            Some(pool) => pool.spawn_fifo(task),
            None => rayon::spawn_fifo(task),
        }
        outcome.await.expect("a pool runs every task").unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Does `work` on each of `items`, which hold about so many `files` in all, and waits.
    pub(crate) fn map<I: Sync, T: Send>(
        &self,
        files: usize,
        items: &[I],
        work: impl Fn(&I) -> T + Sync + Send,
    ) -> Vec<T> {
        if files <= FEW_FILES {
            return items.iter().map(work).collect();
        }
        let all = || items.par_iter().with_max_len(1).map(work).collect();
        match &self.0 {
            Some(pool) => pool.install(all),
            None => all(),
        }
    }
}
