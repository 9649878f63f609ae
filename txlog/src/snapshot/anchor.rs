//! Tells whether the log that a snapshot came from is still there to be extended.
//!
//! Put-if-absent proves only that a name is free. It is also free once cleanup has deleted that
//! version, or the table has been dropped, and a commit put there is lost or joins another table.
//! Cleanup goes oldest first and a drop takes everything, so neither has touched version `n + 1`
//! while the very file that gave us version `n`, its anchor, is in place.

use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::state::Snapshot;
use crate::Result;
use crate::paths::LocationExt;

/// With its size, this much tells a commit from another: it holds a time, an id or a file's name.
const FINGERPRINT_BYTES: usize = 4096;

/// Whether the file that gave `snapshot` its version is unchanged.
pub(crate) async fn holds(snapshot: &Snapshot) -> Result<bool> {
    let (location, commit) = (snapshot.location(), snapshot.log().commit_path(snapshot.version()));
    let store = location.store().as_ref();
    let (path, is_same) = match (snapshot.tip_text(), snapshot.tip_file()) {
        (Some(text), _) => (&commit, has_text(store, &commit, text).await),
        (None, Some(listed)) => (&listed.location, is_as_listed(store, listed).await),
        (None, None) => return Ok(false),
    };
    match is_same {
        Err(object_store::Error::NotFound { .. }) => Ok(false),
        outcome => outcome.map_err(|cause| location.storage_error("read", path, cause)),
    }
}

async fn has_text(store: &dyn ObjectStore, path: &Path, text: &[u8]) -> object_store::Result<bool> {
    let start = &text[..text.len().min(FINGERPRINT_BYTES)];
    let range = GetOptions::new().with_range(Some(0..start.len() as u64));
    let found = store.get_opts(path, range).await?;
    Ok(found.meta.size == text.len() as u64 && found.bytes().await? == start)
}

async fn is_as_listed(store: &dyn ObjectStore, listed: &ObjectMeta) -> object_store::Result<bool> {
    let found = store.head(&listed.location).await?;
    // Some stores quote a tag in one kind of reply and not in another, or leave it out of listings.
    let [before, now] = [listed, &found].map(|file| Some(file.e_tag.as_ref()?.trim_matches('"')));
    let is_same = before.zip(now).map_or_else(
        || listed.last_modified.timestamp() == found.last_modified.timestamp(),
        |(before, now)| before == now,
    );
    Ok(is_same && found.size == listed.size)
}
