//! The empty-location check: the folder of a new table must hold no files of its own.
//!
//! A folder with a log is the table's: it is never read as bare Parquet, and a vacuum deletes files
//! that the log does not name. Hidden files are safe from that. Files with a [`creation_marker`] do
//! not count either: they are a racing creator's, or what a killed one left.

use futures::TryStreamExt;
use hashbrown::HashSet;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use photic_store::Location;
use photic_txlog::{Log, is_hidden};

use crate::read::creation_marker;
use crate::{Error, ErrorKind, Result};

/// How the name of a Parquet file ends.
const EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];

pub(crate) async fn check(location: &Location) -> Result<()> {
    let (store, root) = (location.store(), location.root());
    let is_disk = location.disk_path(root).is_some();
    if (is_disk || is_parquet(root)) && store.head(root).await.is_ok() {
        return Err(Error::invalid(format!("{location} is a file; choose a new or empty folder")));
    }
    let failed = |cause| {
        let message = format!("cannot list {location}: {cause}; check the path and your access");
        Error::new(ErrorKind::Storage, message)
    };
    let is_foreign = |ObjectMeta { location: path, size, .. }: &ObjectMeta| {
        // Consoles and Hadoop make a folder in a bucket by an empty object.
        let is_folder = !is_disk && *size == 0;
        !is_folder && (!is_hidden(path, root) || is_inner_log(path, root))
    };
    let exists = async |path: &Path| match store.head(path).await {
        Err(object_store::Error::NotFound { .. }) => Ok(false),
        found => found.map(|_| true).map_err(failed),
    };
    let (mut files, mut marked) = (store.list(Some(root)), HashSet::new());
    while let Some(file) = files.try_next().await.map_err(failed)? {
        if !is_foreign(&file) {
            continue;
        }
        if let Some(write) = creation_marker::write_of(&file.location) {
            if marked.contains(&write) || exists(&creation_marker::path(root, write)).await? {
                marked.insert(write);
                continue;
            }
            // A creator that fails removes its files, and then its marker.
            if !exists(&file.location).await? {
                continue;
            }
        }
        // Another writer has just made a table of them, which the commit will find.
        if Box::pin(Log::new(location.clone()).latest()).await.is_ok() {
            break;
        }
        let example = location.describe(&file.location);
        let cause = format!("{location} holds other files, such as {example}");
        let convert = if is_parquet(&file.location) { ", or CONVERT TO DELTA" } else { "" };
        return Err(Error::invalid(format!(
            "{cause}, and a table's folder must be its own; choose a new or empty one{convert}"
        )));
    }
    Ok(())
}

fn is_parquet(path: &Path) -> bool {
    path.extension().is_some_and(|end| EXTENSIONS.iter().any(|e| e.eq_ignore_ascii_case(end)))
}

/// Whether it is in the log of a table further down, which would be hidden otherwise.
fn is_inner_log(path: &Path, root: &Path) -> bool {
    let names = path.prefix_match(root).into_iter().flatten();
    names.skip(1).any(|name| name.as_ref() == "_delta_log")
}
