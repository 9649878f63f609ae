//! Ctrl-C and SIGTERM. The work is dropped first, so that DataFusion removes the folders that it spills to.

use std::future::pending;
use std::sync::{Mutex, PoisonError};

use futures::channel::oneshot;

/// Takes the next Ctrl-C, in place of the process.
static CATCHER: Mutex<Option<oneshot::Sender<()>>> = Mutex::new(None);

/// Ends at the next Ctrl-C, which the process then outlives. A second one ends it as usual.
pub(crate) async fn caught() {
    let (sender, receiver) = oneshot::channel();
    *CATCHER.lock().unwrap_or_else(PoisonError::into_inner) = Some(sender);
    let _ = receiver.await;
}

/// Ends when the user interrupts. Work that is still not dropped soon after is killed.
#[cfg(unix)]
pub(crate) fn interrupted() -> impl Future<Output = ()> {
    use std::thread;
    use std::time::Duration;

    use signal_hook::consts::{SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;

    /// Long enough for every worker's batch, and short for one who waits at a terminal.
    const GRACE: Duration = Duration::from_millis(300);

    let (sender, receiver) = oneshot::channel();
    // Made on its thread, so that Ctrl-C still kills the process if there can be no thread.
    let _ = thread::Builder::new().spawn(move || {
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
        let is_caught = || {
            let catcher = CATCHER.lock().unwrap_or_else(PoisonError::into_inner).take();
            catcher.is_some_and(|catcher| catcher.send(()).is_ok())
        };
        let signal = signals.forever().find(|&it| it != SIGINT || !is_caught()).unwrap_or(SIGINT);
        let _ = sender.send(());
        thread::sleep(GRACE);
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    async {
        if receiver.await.is_err() {
            pending().await
        }
    }
}

#[cfg(not(unix))]
pub(crate) fn interrupted() -> impl Future<Output = ()> {
    pending()
}
