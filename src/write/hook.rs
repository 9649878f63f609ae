//! What follows a commit.

use std::fmt::Debug;
use std::pin::Pin;

use crate::{Result, Table};

/// What a [`CommitHook`] returns.
pub type HookFuture<'a> =
    Pin<Box<dyn Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>> + Send + 'a>>;

/// Work to do after each commit. See [`WriteOptions::after_commit`](crate::WriteOptions::after_commit).
pub trait CommitHook: Debug + Send + Sync {
    /// Called with the new version. The commit stands if this fails, and a process can die before
    /// the call, so a hook must make up for the versions that it has missed.
    fn committed<'a>(&'a self, table: &'a Table) -> HookFuture<'a>;

    /// Whether this is UniForm's hook. It is also called after a write that committed nothing,
    /// which may be the retry of one whose process died before the call.
    fn writes_iceberg_metadata(&self) -> bool {
        false
    }
}
