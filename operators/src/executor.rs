//! Runs plans, and hands their rows to the caller.

use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use photic_kernels::context::ExecutionOptions;
use photic_kernels::vector::Batch;
use photic_plan::Plan;
use rayon::ThreadPool;

use crate::open::open;
use crate::runtime::{self, Output, Query, Workers};
use crate::{MemoryBudget, Profile, Result};

/// Runs plans on a rayon pool, or on the caller's thread. Clones are cheap, and take fair turns.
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
        Self { workers: Workers::on_pool(pool), ..self }
    }

    /// The same executor with no pool. A query runs on whichever thread polls its stream, and only
    /// while that thread waits for a batch. So do the caller's sources, functions and operators.
    ///
    /// Dropping the stream frees all that its operators hold, at once.
    #[must_use]
    pub fn on_calling_thread(self) -> Self {
        Self { workers: Workers::on_calling_thread(), ..self }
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

    /// The pool that was chosen, if there is one and it is not rayon's global pool.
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

    /// The same executor with another batch size, instruction set or choice of fast paths. None of
    /// them changes an answer.
    ///
    /// # Panics
    ///
    /// If `options.batch_rows` is zero.
    #[must_use]
    pub fn with_options(self, options: ExecutionOptions) -> Self {
        assert!(options.batch_rows > 0, "a batch holds at least one row");
        Self { options, ..self }
    }

    /// The same executor, showing `watcher` the profile of each query as it starts.
    #[must_use]
    pub fn with_watcher(self, watcher: impl Fn(&Profile) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Watcher(Arc::new(watcher))), ..self }
    }

    /// The execution options that queries run under.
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

    /// Returns the rows of `plan` without optimizing it, as for a host that has done its own
    /// planning. Its [`Profile`] then has one operator for each node of `plan`.
    pub fn run_as_is(&self, plan: &Plan) -> Result<QueryStream> {
        self.start(plan)
    }

    /// [`Self::run_as_is`] for a host that reads Photic's own vectors, which spares it the copies that
    /// Arrow arrays take. A batch has no selection. Keeping one keeps whatever its vectors point into.
    pub fn run_as_vectors(&self, plan: &Plan) -> Result<QueryStream<Batch>> {
        self.start(plan)
    }

    fn start<T: Output>(&self, plan: &Plan) -> Result<QueryStream<T>> {
        let profile = Profile::of(plan);
        self.watcher.iter().for_each(|Watcher(show)| show(&profile));
        let query = Query::new(&self.workers, self.options, &self.memory, self.spill_dir())?;
        let batches = runtime::start(query, &profile, open);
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
pub struct QueryStream<T = RecordBatch> {
    batches: BoxStream<'static, Result<T>>,
    schema: SchemaRef,
    profile: Profile,
    workers: Workers,
}

impl<T> QueryStream<T> {
    /// The names and types of the columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The query's metrics by operator. It keeps counting while the query runs.
    pub fn profile(&self) -> Profile {
        self.profile.clone()
    }

    /// The batches as an iterator that blocks the calling thread. It needs no async runtime.
    pub fn blocking(mut self) -> impl Iterator<Item = Result<T>> + Send {
        std::iter::from_fn(move || self.workers.block_on(self.batches.next()))
    }
}

impl<T> Stream for QueryStream<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(cx)
    }
}

impl<T> fmt::Debug for QueryStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueryStream").field("schema", &self.schema).finish_non_exhaustive()
    }
}
