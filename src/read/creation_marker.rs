//! Marks the data files of a table that has no commit yet.
//!
//! Nothing in such a file can tell it from a user's: a copy has the same name and footer. So a write
//! that creates a table first puts an empty, hidden file beside them, and the commit takes it away.
//!
//! ```text
//! _creating-UUID
//! day=1/part-00000-UUID.parquet
//! ```

use futures::{StreamExt, stream};
use object_store::ObjectMeta;
use object_store::path::Path;
use photic_store::Location;
use uuid::Uuid;

const PREFIX: &str = "_creating-";

/// The marker of the write `id` to the table at `root`.
pub(crate) fn path(root: &Path, id: Uuid) -> Path {
    root.clone().join(format!("{PREFIX}{id}"))
}

/// Whether `file` is some write's marker.
pub(crate) fn is_marker(file: &ObjectMeta) -> bool {
    let id = file.location.filename().and_then(|name| name.strip_prefix(PREFIX));
    id.is_some_and(|id| Uuid::try_parse(id).is_ok())
}

/// The write that a data file is named after.
pub(crate) fn write_of(file: &Path) -> Option<Uuid> {
    let middle = file.filename()?.strip_prefix("part-")?.strip_suffix(".parquet")?;
    Uuid::try_parse(middle.split_once('-')?.1.split('_').next()?).ok()
}

/// Removes every marker, once the table exists. One that stays harms nothing while the log does.
pub(crate) async fn remove_all(location: &Location) {
    let store = location.store();
    let Ok(listing) = store.list_with_delimiter(Some(location.root())).await else { return };
    let markers = listing.objects.into_iter().filter(is_marker).map(|file| Ok(file.location));
    store.delete_stream(stream::iter(markers).boxed()).count().await;
}
