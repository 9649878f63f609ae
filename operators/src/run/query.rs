//! The state that all the tasks of one query share.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;
use photic_kernels::context::{Context, Shortcut, Switches};
use photic_kernels::expr::{Op, Scalar, TypedExpr};

use super::{Rows, Workers};
use crate::{Error, Result};

/// One run of a plan.
#[derive(Debug)]
pub(crate) struct Query {
    pub(crate) workers: Workers,
    pub(crate) switches: Switches,
    /// The values of the scalar subqueries that have run.
    pub(super) parameters: Mutex<HashMap<usize, Scalar>>,
    /// The rows of the shared subplans that have run.
    pub(super) shared: Mutex<HashMap<usize, Arc<Rows>>>,
    /// Contexts between tasks, so that later pipelines start with warm pools.
    idle: Mutex<Vec<Context>>,
    cancelled: AtomicBool,
}

impl Query {
    pub(super) fn new(workers: Workers, switches: Switches) -> Self {
        Self {
            workers,
            switches,
            parameters: Mutex::default(),
            shared: Mutex::default(),
            idle: Mutex::default(),
            cancelled: AtomicBool::new(false),
        }
    }

    pub(crate) fn allows(&self, shortcut: Shortcut) -> bool {
        self.switches.allows(shortcut)
    }

    /// Lends a context to the calling task.
    pub(crate) fn context(&self) -> Lease<'_> {
        let context = self.idle.lock().pop().unwrap_or_else(|| Context::new(self.switches));
        Lease { context, query: self }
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

/// A context that goes back to its query when dropped.
pub(crate) struct Lease<'a> {
    context: Context,
    query: &'a Query,
}

impl Deref for Lease<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Context {
        &mut self.context
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.query.idle.lock().push(std::mem::take(&mut self.context));
    }
}
