//! Stores need a Tokio runtime, and callers need not have one.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Error, ErrorKind, Result};

/// The caller's Tokio runtime, or the fallback if there is none.
pub(crate) fn current() -> Result<Handle> {
    Handle::try_current().or_else(|_| fallback())
}

/// A runtime for callers that bring none, started on first use. It only waits, so one thread does.
fn fallback() -> Result<Handle> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).thread_name("photic-io").enable_all().build()
    });
    RUNTIME.as_ref().map(|runtime| runtime.handle().clone()).map_err(|cause| {
        Error::new(ErrorKind::Other, format!("cannot start a thread for I/O: {cause}"))
    })
}

/// Runs `future` with `runtime` as the current one, whichever executor polls it.
///
/// It goes on the heap, so that our callers' futures stay small enough for their stacks.
pub(crate) fn within<T>(
    runtime: &Handle,
    future: impl Future<Output = T>,
) -> impl Future<Output = T> {
    let mut future = Box::pin(future);
    std::future::poll_fn(move |cx| {
        let _current = runtime.enter();
        future.as_mut().poll(cx)
    })
}

/// Waits for one of Photic's async calls, on a thread that has no async runtime.
///
/// Calls may nest, so a write can take its rows from a blocking query. Do not wait on a thread of
/// the rayon pool that the call itself needs.
pub fn block_on<T, E: Into<Error>>(future: impl Future<Output = Result<T, E>>) -> Result<T> {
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
            Poll::Ready(outcome) => return outcome.map_err(Into::into),
            Poll::Pending => thread::park(),
        }
    }
}
