//! The state that all the tasks of one query share.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;
use photic_expr::{Op, Scalar, TypedExpr};
use photic_kernels::context::{Context, ExecutionOptions, FastPath};
use photic_kernels::memory::Reservation;
use tracing::Span;
use tracing::field::Empty;

use super::memory::{MemoryBudget, WORKER_BYTES};
use super::workers::Workers;
use crate::{Error, Profile, Result};

/// The idle buffers of all workers together may take one part in this many of the memory limit.
const LIMIT_PER_POOLED_BYTE: usize = 8;

/// One run of a plan.
#[derive(Debug)]
pub(crate) struct Query {
    pub(crate) workers: Workers,
    pub(crate) options: ExecutionOptions,
    pub(crate) memory: MemoryBudget,
    spill_dir: Option<Arc<Path>>,
    /// What its spilled sorts keep in memory.
    pub(crate) fence_bytes: AtomicUsize,
    /// The values of the scalar subqueries that have run.
    pub(crate) parameters: Mutex<HashMap<usize, Scalar>>,
    /// Contexts between tasks, so that later pipelines start with warm pools.
    idle: Mutex<Vec<Counted>>,
    cancelled: AtomicBool,
    pub(super) span: Span,
    /// The operators' spans, which get their metrics when the query ends.
    operator_spans: Mutex<Vec<(Profile, Span)>>,
}

impl Query {
    pub(crate) fn new(
        workers: &Workers,
        options: ExecutionOptions,
        memory: &MemoryBudget,
        spill_dir: Option<&Path>,
    ) -> Result<Self> {
        memory.check_fits("a query", WORKER_BYTES)?;
        let workers = workers.for_query(memory.limit() / WORKER_BYTES);
        Ok(Self {
            span: tracing::debug_span!("query", threads = workers.count()),
            operator_spans: Mutex::default(),
            workers,
            options: options.within(memory.limit()),
            memory: memory.clone(),
            spill_dir: spill_dir.map(Arc::from),
            fence_bytes: AtomicUsize::new(0),
            parameters: Mutex::default(),
            idle: Mutex::default(),
            cancelled: AtomicBool::new(false),
        })
    }

    pub(crate) fn spill_dir(&self) -> Arc<Path> {
        self.spill_dir.clone().unwrap_or_else(|| std::env::temp_dir().into())
    }

    pub(crate) fn allows(&self, fast_path: FastPath) -> bool {
        self.options.allows(fast_path)
    }

    /// Lends a context to the calling task.
    pub(crate) fn context(&self) -> ContextLease<'_> {
        let counted = self.idle.lock().pop().unwrap_or_else(|| Counted {
            context: Context::new(self.options),
            memory: self.memory.reserve(0),
            bytes_in_use: 0,
        });
        ContextLease { counted: Some(counted), query: self }
    }

    /// `expr` with the values of scalar subqueries filled in.
    pub(crate) fn resolve(&self, expr: &TypedExpr) -> TypedExpr {
        if !expr.contains(&mut |node| matches!(node.op(), Op::Parameter(_))) {
            return expr.clone();
        }
        let parameters = self.parameters.lock();
        let resolved = expr.replace(&mut |node| match node.op() {
            Op::Parameter(id) => parameters.get(id).cloned().map(TypedExpr::literal),
            _ => None,
        });
        resolved.folded()
    }

    /// A span for the operator `node`, which lasts as long as the query.
    pub(super) fn operator_span(&self, parent: &Span, node: &Profile) -> Span {
        let span = tracing::debug_span!(
            parent: parent,
            "operator",
            id = node.id(),
            kind = node.plan().node().name(),
            rows = Empty,
            time_ns = Empty,
            peak_memory = Empty,
            spilled_bytes = Empty,
        );
        if !span.is_disabled() {
            self.operator_spans.lock().push((node.clone(), span.clone()));
        }
        span
    }

    /// Tells running tasks to stop at their next batch. Waiting ones are simply dropped.
    pub(super) fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails once nobody is waiting for the result.
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Internal("a cancelled query was still read".into()));
        }
        Ok(())
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        for (node, span) in self.operator_spans.get_mut().drain(..).rev() {
            let metrics = node.metrics();
            span.record("rows", metrics.rows)
                .record("time_ns", metrics.time.as_nanos() as u64)
                .record("peak_memory", metrics.peak_memory)
                .record("spilled_bytes", metrics.spilled_bytes);
        }
    }
}

/// A context, and the reservation for its buffers.
#[derive(Debug)]
struct Counted {
    context: Context,
    memory: Reservation,
    /// What was left of its buffers when they were last trimmed.
    bytes_in_use: usize,
}

/// A context that goes back to its query when dropped.
pub(crate) struct ContextLease<'a> {
    /// None only while it is dropped.
    counted: Option<Counted>,
    query: &'a Query,
}

impl ContextLease<'_> {
    /// Frees the last batch's scratch memory, and brings the count of the buffers up to date.
    pub(super) fn end_batch(&mut self) {
        let Some(Counted { context, memory, bytes_in_use }) = &mut self.counted else { return };
        context.reset_arena();
        let pool = context.pool();
        if pool.bytes() > memory.bytes() {
            let idle =
                self.query.memory.limit() / LIMIT_PER_POOLED_BYTE / self.query.workers.count();
            if pool.bytes() > bytes_in_use.saturating_add(idle) {
                pool.trim();
                *bytes_in_use = pool.bytes();
            }
        }
        memory.resize(pool.bytes());
    }
}

impl Deref for ContextLease<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.counted.as_ref().expect("the lease has not ended").context
    }
}

impl Drop for ContextLease<'_> {
    fn drop(&mut self) {
        self.end_batch();
        self.query.idle.lock().extend(self.counted.take());
    }
}
