//! Writes compacted logs: the net effect of some commits, in one file that readers fetch in their place.
//!
//! They matter only to a table whose checkpoints are far apart.

use hashbrown::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::actions::{Add, CommitFile, DomainMetadata, Remove, Txn};
use crate::paths::{LocationExt, identity};
use crate::snapshot::anchor;
use crate::snapshot::recent::{Action, Mention};
use crate::{Log, Result, Snapshot};

/// The commits in one compacted log.
const COMMITS: u64 = 10;

/// Longer commits take longer to parse than to fetch, so compaction gains them nothing.
const MAX_BYTES: usize = 8 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    protocol: Option<IgnoredAny>,
    meta_data: Option<IgnoredAny>,
    txn: Option<Txn>,
    domain_metadata: Option<DomainMetadata>,
    add: Option<Add>,
    remove: Option<Remove>,
}

pub(super) async fn write_if_due(snapshot: &Snapshot) -> Result<()> {
    let (log, last) = (snapshot.log(), snapshot.version());
    let count = COMMITS.min(last).min(snapshot.commits_to_replay() as u64);
    if !last.is_multiple_of(COMMITS) || count < 2 {
        return Ok(());
    }
    let versions = last + 1 - count..=last;
    let commits = futures::future::try_join_all(versions.clone().map(|it| snapshot.commit(it)));
    let commits = commits.await?;
    if commits.iter().map(|commit| commit.text.len()).sum::<usize>() > MAX_BYTES {
        return Ok(());
    }
    let (path, text) = (log.compacted_path(&versions), reconcile(log, &commits)?);
    // Readers take an empty file for damage, and one of a dropped table would corrupt its successor.
    if text.is_empty() || !anchor::holds(snapshot).await? {
        return Ok(());
    }
    match log.put_if_absent(&path, text.into()).await {
        Ok(()) | Err(object_store::Error::AlreadyExists { .. }) => Ok(()),
        Err(cause) => Err(log.location().storage_error("write", &path, cause)),
    }
}

/// The lines of `commits` that no later one overrules, as they were written.
fn reconcile(log: &Log, commits: &[CommitFile]) -> Result<String> {
    let (mut seen, mut files, mut kept) = (HashSet::new(), HashMap::new(), Vec::new());
    let mut stands = |action, uri: &str, vector: &_| {
        let path = identity(log.location(), uri).into_owned();
        files.entry(path).or_insert_with(Mention::default).note(action, vector)
    };
    for commit in commits.iter().rev() {
        let texts = commit.actions::<&RawValue>()?.into_iter();
        let mut lines: Vec<_> = texts.zip(commit.actions::<Line>()?).collect();
        // A commit's lines have no order, so all its adds are taken to follow its removes.
        lines.sort_by_key(|(_, line)| line.add.is_some());
        for (text, line) in lines.into_iter().rev() {
            let is_last_word = match line {
                Line { protocol: Some(_), .. } => seen.insert(("protocol", String::new())),
                Line { meta_data: Some(_), .. } => seen.insert(("metaData", String::new())),
                Line { txn: Some(it), .. } => seen.insert(("txn", it.app_id)),
                Line { domain_metadata: Some(it), .. } => seen.insert(("domain", it.domain)),
                Line { add: Some(it), .. } => stands(Action::Add, &it.path, &it.deletion_vector),
                Line { remove: Some(it), .. } => {
                    stands(Action::Remove, &it.path, &it.deletion_vector)
                }
                _ => false,
            };
            kept.extend(is_last_word.then_some(text.get()));
        }
    }
    Ok(kept.into_iter().rev().flat_map(|line| [line, "\n"]).collect())
}
