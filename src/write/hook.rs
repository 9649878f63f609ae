//! What follows a commit.

use std::fmt::Debug;
use std::pin::Pin;

use photic_txlog::Metadata;

use crate::{Error, Result, Table, WriteOptions};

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
    #[doc(hidden)]
    fn writes_iceberg_metadata(&self) -> bool {
        false
    }
}

/// Refuses a commit that Iceberg's readers would miss. `definitions` are from before and after it.
pub(super) fn check_converter(options: &WriteOptions, definitions: &[&Metadata]) -> Result<()> {
    let converts = options.hooks.iter().any(|hook| hook.writes_iceberg_metadata());
    if converts || !definitions.iter().any(|it| it.wants_iceberg_metadata()) {
        return Ok(());
    }
    let cause = "the table has UniForm, and Iceberg's readers would miss this commit";
    let remedy = "add `after_commit(Arc::new(UniForm::new()))`, of photic-integrations";
    Err(Error::invalid(format!("{cause}; {remedy}")))
}
