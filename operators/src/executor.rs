//! Runs plans, and hands their rows to the caller.

use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt, TryStreamExt};
use photic_kernels::context::ExecutionOptions;
use rayon::ThreadPool;

use crate::runtime::{self, Query, Workers};
use crate::{BatchStream, MemoryBudget, Profile, Result};
use photic_plan::Plan;

/// Runs plans on a rayon pool. Clones are cheap, and take fair turns on it.
#[derive(Clone, Debug, Default)]
pub struct Executor {
    workers: Workers,
    options: ExecutionOptions,
    memory: MemoryBudget,
    spill_dir: Option<PathBuf>,
    watcher: Option<Watcher>,
}

#[derive(Clone)]
struct Watcher(Arc<dyn Fn(&Profile) + Send + Sync>);

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Watcher")
    }
}

impl Executor {
    /// An executor on rayon's global pool, with the default [`MemoryBudget`].
    pub fn new() -> Self {
        Self::default()
    }

    /// The same executor on the caller's own pool. A query uses every thread of it.
    #[must_use]
    pub fn with_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { workers: Workers::on(pool), ..self }
    }

    /// The same executor within another memory budget.
    #[must_use]
    pub fn with_memory(self, memory: MemoryBudget) -> Self {
        Self { memory, ..self }
    }

    /// The same executor, spilling to `folder` and not to the system's temporary folder.
    #[must_use]
    pub fn with_spill_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { spill_dir: Some(folder.into()), ..self }
    }

    /// The pool that was chosen, if it is not rayon's global one.
    pub fn pool(&self) -> Option<&Arc<ThreadPool>> {
        self.workers.pool()
    }

    /// The budget that queries run within.
    pub fn memory(&self) -> &MemoryBudget {
        &self.memory
    }

    /// The folder that was chosen for spill files, if any.
    pub fn spill_dir(&self) -> Option<&Path> {
        self.spill_dir.as_deref()
    }

    /// The same executor with other execution options.
    #[doc(hidden)]
    #[must_use]
    pub fn with_options(self, options: ExecutionOptions) -> Self {
        assert!(options.batch_rows > 0, "a batch holds at least one row");
        Self { options, ..self }
    }

    /// The same executor, showing `watcher` the profile of each query as it starts.
    #[doc(hidden)]
    #[must_use]
    pub fn with_watcher(self, watcher: impl Fn(&Profile) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Watcher(Arc::new(watcher))), ..self }
    }

    /// The execution options that queries run under.
    #[doc(hidden)]
    pub fn options(&self) -> &ExecutionOptions {
        &self.options
    }

    /// The number of threads that a query runs on.
    pub fn threads(&self) -> usize {
        self.workers.count()
    }

    /// The plan that [`Self::run`] would run in place of `plan`, for `EXPLAIN`.
    pub fn optimize(&self, plan: &Plan) -> Result<Plan> {
        photic_plan::optimize(plan, &self.options)
    }

    /// Optimizes `plan` and returns its rows. Work starts at the first poll.
    pub fn run(&self, plan: &Plan) -> Result<QueryStream> {
        self.run_as_is(&self.optimize(plan)?)
    }

    /// Returns the rows of `plan` without optimizing it.
    #[doc(hidden)]
    pub fn run_as_is(&self, plan: &Plan) -> Result<QueryStream> {
        let profile = Profile::of(plan);
        self.watcher.iter().for_each(|Watcher(show)| show(&profile));
        let query = Query::new(&self.workers, self.options, &self.memory, self.spill_dir())?;
        let batches = runtime::start(query, &profile);
        let (schema, workers) = (plan.schema().clone(), self.workers.clone());
        Ok(QueryStream { batches, schema, profile, workers })
    }

    /// Runs `plan` to its end, blocking the calling thread. It needs no async runtime.
    pub fn collect(&self, plan: &Plan) -> Result<Vec<RecordBatch>> {
        self.workers.block_on(self.run(plan)?.try_collect())
    }
}

/// The rows of a running query. Dropping it cancels the query.
///
/// A query runs only a few batches ahead of its reader, and holds no thread while it waits.
#[must_use = "a query does nothing until it is polled"]
pub struct QueryStream {
    batches: BatchStream,
    schema: SchemaRef,
    profile: Profile,
    workers: Workers,
}

impl QueryStream {
    /// The names and types of the columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The query's rows and time by operator. It keeps counting while the query runs.
    pub fn profile(&self) -> Profile {
        self.profile.clone()
    }

    /// The batches as an iterator that blocks the calling thread. It needs no async runtime.
    pub fn blocking(mut self) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        std::iter::from_fn(move || self.workers.block_on(self.batches.next()))
    }
}

impl Stream for QueryStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(cx)
    }
}

impl fmt::Debug for QueryStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueryStream").field("schema", &self.schema).finish_non_exhaustive()
    }
}
