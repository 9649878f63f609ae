//! Stores need a Tokio runtime, and callers need not have one.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

pub use tokio::runtime::Handle;
use tokio::runtime::{Builder, Runtime};

/// The fallback runtime could not be started.
#[derive(Debug, thiserror::Error)]
#[error("cannot start a thread for I/O: {0}")]
pub struct NoRuntime(&'static std::io::Error);

/// The caller's Tokio runtime, or the fallback if there is none.
pub fn current() -> Result<Handle, NoRuntime> {
    Handle::try_current().or_else(|_| fallback())
}

/// A runtime for callers that bring none, started on first use. It only waits, so one thread does.
fn fallback() -> Result<Handle, NoRuntime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).thread_name("photic-io").enable_all().build()
    });
    RUNTIME.as_ref().map(|runtime| runtime.handle().clone()).map_err(NoRuntime)
}

/// Runs `future` with `runtime` as the current one, whichever executor polls it.
///
/// It goes on the heap, so that our callers' futures stay small enough for their stacks.
pub fn within<T>(runtime: &Handle, future: impl Future<Output = T>) -> impl Future<Output = T> {
    let mut future = Box::pin(future);
    std::future::poll_fn(move |cx| {
        let _current = runtime.enter();
        future.as_mut().poll(cx)
    })
}

/// Waits for `future` on this thread, with its I/O on the fallback runtime. Calls may nest.
pub fn block_on<T>(future: impl Future<Output = T>) -> Result<T, NoRuntime> {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    // Not the current runtime, since this may be the very thread that drives it.
    let runtime = fallback()?;
    let mut future = pin!(within(&runtime, future));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return Ok(output),
            Poll::Pending => thread::park(),
        }
    }
}
