//! Commits that take a table's rows away wholesale, and leave its `txn` actions as they were.
//!
//! After one of them, the last batch that an application has committed no longer says which rows
//! the table holds. Only a commit's own `commitInfo` tells them from deliberate edits of some rows.

use futures::{StreamExt, stream};
use serde_json::Value;

use super::changes::FileChanges;
use crate::actions::commit_info;
use crate::actions::{CommitFile, TableAction};
use crate::{Error, Result, Snapshot, Version};

/// Commits that are fetched at once. The batch is most often in the newest.
const CONCURRENT_READS: usize = 10;

/// How engines spell a predicate that every row meets.
const EVERY_ROW: [&str; 4] = ["", "true", "[]", r#"["true"]"#];

/// What a commit did to all the rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rewrite {
    /// It brought back those of this earlier version.
    Restore(Version),
    /// It brought back those of a time, in a zone that the log does not name.
    RestoreToTime,
    /// It overwrote, replaced or truncated the table.
    Overwrite {
        /// Whether it was an application's batch, as a stream's are.
        is_batch: bool,
    },
    /// Nobody knows, since it has been cleaned from the log.
    Expired,
}

impl Rewrite {
    pub(crate) fn of(commit: &CommitFile) -> Result<Option<Self>> {
        let info = commit_info(commit)?;
        let operation = info["operation"].as_str().unwrap_or_default();
        let parameter = |name| match &info["operationParameters"][name] {
            Value::Null => String::new(),
            Value::String(text) => text.to_lowercase(),
            other => other.to_string(),
        };
        if operation == "RESTORE" {
            let version = parameter("version").parse().ok().filter(|&it| it < commit.version);
            return Ok(Some(version.map_or(Self::RestoreToTime, Self::Restore)));
        }
        let takes_rows = ["CLONE", "DELETE", "TRUNCATE"].contains(&operation)
            || operation.contains("REPLACE TABLE")
            || parameter("mode") == "overwrite"
            || parameter("outputMode") == "complete";
        let takes_all = takes_rows && EVERY_ROW.contains(&parameter("predicate").as_str());
        if !takes_all || !FileChanges::of(commit)?.removes_rows() {
            return Ok(None);
        }
        Ok(Some(Self::Overwrite { is_batch: !batches(commit)?.is_empty() }))
    }
}

impl Snapshot {
    /// The rewrites since the last batch of `app_id`, newest first, from the version `first` on.
    pub async fn rewrites_since_batch(
        &self,
        app_id: &str,
        first: Version,
    ) -> Result<Vec<(Version, Rewrite)>> {
        match self.last_batch(app_id) {
            Some(batch_id) => self.rewrites_since(app_id, batch_id, first).await,
            None => Ok(Vec::new()),
        }
    }

    /// The same since the commit that recorded `batch_id`, or that first went past it.
    pub(super) async fn rewrites_since(
        &self,
        app_id: &str,
        batch_id: i64,
        first: Version,
    ) -> Result<Vec<(Version, Rewrite)>> {
        // Those that come before the oldest later batch so far may come before the wanted one too.
        let (mut found, mut certain) = (Vec::new(), None);
        let commits = stream::iter((first..=self.version()).rev()).map(|it| self.commit(it));
        let mut commits = commits.buffered(CONCURRENT_READS);
        while let Some(commit) = commits.next().await {
            let commit = match commit {
                Err(Error::MissingCommit { version, .. }) => {
                    found.push((version, Rewrite::Expired));
                    break;
                }
                commit => commit?,
            };
            match batches(&commit)?.into_iter().find(|(app, _)| app == app_id) {
                Some((_, recorded)) if recorded == batch_id => return Ok(found),
                Some((_, recorded)) if recorded < batch_id => break,
                Some(_) => certain = Some(found.len()),
                None => {}
            }
            found.extend(Rewrite::of(&commit)?.map(|rewrite| (commit.version, rewrite)));
        }
        found.truncate(certain.unwrap_or(found.len()));
        Ok(found)
    }
}

fn batches(commit: &CommitFile) -> Result<Vec<(String, i64)>> {
    let actions = commit.actions::<TableAction>()?.into_iter();
    Ok(actions.filter_map(|action| action.txn.map(|txn| (txn.app_id, txn.version))).collect())
}
