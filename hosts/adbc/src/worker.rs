//! Runs a connection's work off the caller's thread, which waits and can be cancelled from another.

use std::process;
use std::sync::{Arc, LazyLock, Weak};

use adbc_core::CancelHandle;
use adbc_core::error::Status;
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use crate::error::{Result, failure};

/// Plans are walked by recursion, and the caller's own stack may be small. Pages that are never
/// touched cost nothing.
const STACK_BYTES: usize = 256 << 20;

const CANCELLED: &str = "the statement was cancelled; \
    if it was a change, DESCRIBE HISTORY shows whether it had committed";

/// With the process that has its threads.
static RUNTIME: LazyLock<(u32, std::io::Result<Runtime>)> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.thread_name("photic-io").thread_stack_size(STACK_BYTES).enable_all();
    (process::id(), builder.build())
});

/// Clones are the same worker. To cancel it ends the jobs that it has begun, and none that follows.
#[derive(Clone, Default)]
pub(crate) struct Worker {
    cancellations: Arc<watch::Sender<()>>,
    /// Those of a connection's statements.
    children: Arc<Mutex<Vec<Weak<watch::Sender<()>>>>>,
}

impl Worker {
    /// One that is also cancelled with this one.
    pub(crate) fn child(&self) -> Self {
        let (child, mut children) = (Self::default(), self.children.lock());
        children.retain(|it| it.strong_count() > 0);
        children.push(Arc::downgrade(&child.cancellations));
        child
    }

    pub(crate) fn job(&self) -> Result<Job> {
        let (owner, runtime) = &*RUNTIME;
        if *owner != process::id() {
            let cause = "this process was forked after Photic had started its threads";
            return Err(failure(Status::InvalidState, format!("{cause}; spawn it instead")));
        }
        let runtime = runtime
            .as_ref()
            .map_err(|cause| failure(Status::Internal, format!("cannot start threads: {cause}")))?;
        let cancelled = self.cancellations.subscribe();
        Ok(Job { runtime, cancelled, sender: self.cancellations.clone() })
    }
}

impl CancelHandle for Worker {
    fn try_cancel(&self) -> adbc_core::error::Result<()> {
        self.cancellations.send_replace(());
        self.children.lock().iter().filter_map(Weak::upgrade).for_each(|it| it.send_replace(()));
        Ok(())
    }
}

/// The tasks of one call. A cancellation that falls between two of them ends the second.
pub(crate) struct Job {
    runtime: &'static Runtime,
    cancelled: watch::Receiver<()>,
    sender: Arc<watch::Sender<()>>,
}

/// It goes on whether or not this is polled.
pub(crate) type Task<T> = BoxFuture<'static, Result<T>>;

impl Job {
    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        block_on(self.spawn(work))
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let (mut cancelled, sender, work) =
            (self.cancelled.clone(), self.sender.clone(), work.boxed());
        let task = self.runtime.spawn(async move {
            // The sender is kept, since a result may outlive its statement.
            let _kept = sender;
            tokio::select! {
                // A commit that has finished must not be reported as cancelled.
                biased;
                outcome = work => outcome,
                _ = cancelled.changed() => Err(failure(Status::Cancelled, CANCELLED)),
            }
        });
        let bug = |panic| failure(Status::Internal, format!("{panic}; this is a bug in Photic"));
        task.map(move |outcome| outcome.map_err(bug)?).boxed()
    }
}
