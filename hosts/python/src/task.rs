//! Runs futures off the calling thread, which then waits without the GIL and watches for Ctrl-C.

use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use photic::ErrorKind;
use pyo3::prelude::*;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

use crate::error::{Error, Result};

/// Plans are walked by recursion, and generated SQL can be thousands of nodes deep. Pages that are
/// never touched cost nothing.
const STACK_BYTES: usize = 256 << 20;

pub(crate) const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// Whether this thread is a query's worker, and is running a UDF of Python's.
    pub(crate) static IS_IN_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// Work that is under way. Dropping it cancels the work.
pub(crate) struct Task<T> {
    outcome: Receiver<Result<T>>,
    handle: AbortHandle,
}

impl<T: Send + 'static> Task<T> {
    pub(crate) fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Self> {
        // The work might need the very thread, or the connection, that would be waiting for it.
        if IS_IN_FUNCTION.get() {
            return Err(Error::invalid(
                "a function that SQL calls cannot use Photic itself; get what it needs beforehand",
            ));
        }
        let (sender, outcome) = mpsc::channel();
        let work = AssertUnwindSafe(work).catch_unwind();
        let report = work.map(move |it| drop(it.map(|outcome| sender.send(outcome))));
        Ok(Self { outcome, handle: runtime()?.spawn(report).abort_handle() })
    }

    /// Waits, and leaves the interpreter alone.
    pub(crate) fn join(self) -> Result<T> {
        self.outcome.recv().unwrap_or_else(|_| Err(panicked()))
    }

    /// Waits, unless a signal's handler raises. The task then goes on, until it is dropped.
    pub(crate) fn wait(&mut self, py: Python<'_>) -> PyResult<Result<T>> {
        loop {
            let outcome = &mut self.outcome;
            match py.detach(move || Receiver::recv_timeout(outcome, SIGNAL_INTERVAL)) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) => py.check_signals()?,
                Err(RecvTimeoutError::Disconnected) => return Ok(Err(panicked())),
            }
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> PyResult<T> {
    Ok(Task::spawn(work)?.wait(py)??)
}

fn panicked() -> Error {
    Error::new(
        ErrorKind::Other,
        "an invariant broke; this is a bug in Photic, and RUST_BACKTRACE=1 shows where",
    )
}

/// This process's runtime. One that came through a fork has no threads, and cannot even be dropped.
fn runtime() -> Result<Handle> {
    static CURRENT: Mutex<Option<(u32, &Runtime)>> = Mutex::new(None);
    let (mut current, process) = (CURRENT.lock(), std::process::id());
    if let Some((_, runtime)) = current.filter(|(owner, _)| *owner == process) {
        return Ok(runtime.handle().clone());
    }
    let mut builder = Builder::new_multi_thread();
    let runtime =
        builder.thread_name("photic-io").thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.map_err(no_threads)?;
    Ok(current.insert((process, Box::leak(runtime.into()))).1.handle().clone())
}

pub(crate) fn no_threads(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::OutOfResources, format!("cannot start threads: {cause}; configure fewer"))
}
