//! The threads that decode a large log. A small one is not worth the trip, and stays on the caller's.

use photic_store::ComputePool;
use rayon::prelude::*;

/// Work on this many files or fewer takes a few milliseconds at most.
const FEW_FILES: usize = 8192;

#[derive(Debug, Clone, Default)]
pub(crate) struct Workers(pub(crate) ComputePool);

impl Workers {
    /// Does `work` on about so many `files`, without holding up the async runtime.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        files: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if files <= FEW_FILES { work() } else { self.0.spawn(work).await }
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
        self.0.install(|| items.par_iter().with_max_len(1).map(work).collect())
    }
}
