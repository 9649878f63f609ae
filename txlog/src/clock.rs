//! Time and chance, passed in so that a simulation can replay a schedule.

use std::fmt::Debug;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures::future::BoxFuture;

/// The source of commit times, and of the pauses between attempts to commit.
pub trait Clock: Debug + Send + Sync {
    /// Milliseconds since the Unix epoch.
    fn now_millis(&self) -> i64;

    /// Completes after a random time of up to `longest`.
    fn pause(&self, longest: Duration) -> BoxFuture<'static, ()>;
}

/// The system's time, and the timer of the current Tokio runtime.
#[derive(Debug, Default, Clone, Copy)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now_millis(&self) -> i64 {
        chrono::Utc::now().timestamp_millis()
    }

    fn pause(&self, longest: Duration) -> BoxFuture<'static, ()> {
        let duration = longest.mul_f64(RandomState::new().hash_one(()) as f64 / u64::MAX as f64);
        // Outside a runtime there is no timer. Pauses only thin out races, so none is needed.
        match tokio::runtime::Handle::try_current() {
            Ok(_) => Box::pin(tokio::time::sleep(duration)),
            Err(_) => Box::pin(std::future::ready(())),
        }
    }
}
