//! Checks that the folder of a new table is empty.
//!
//! A folder with a log is the table's: it is never read as bare Parquet, and a vacuum deletes files
//! that the log does not name. Hidden files are safe from that. Files with our own names do not
//! count either: they are a racing creator's, or what a killed one left.

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use photic_store::Location;
use photic_txlog::{Log, is_hidden};
use uuid::Uuid;

use crate::{Error, ErrorKind, Result};

/// How the name of a Parquet file ends.
const EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];

pub(super) async fn check(location: &Location) -> Result<()> {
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
        let is_data = !is_hidden(path, root) && !path.filename().is_some_and(is_ours);
        !is_folder && (is_data || is_inner_log(path, root))
    };
    let mut files = store.list(Some(root));
    while let Some(file) = files.try_next().await.map_err(failed)? {
        if !is_foreign(&file) {
            continue;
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

/// Whether it is in the log of a table further down, whose data files may have our own names.
fn is_inner_log(path: &Path, root: &Path) -> bool {
    let names = path.prefix_match(root).into_iter().flatten();
    names.skip(1).any(|name| name.as_ref() == "_delta_log")
}

/// Whether it is `part-NUMBER-UUID.parquet`. Spark puts `-c000` and a codec after the UUID.
fn is_ours(name: &str) -> bool {
    let middle = name.strip_prefix("part-").and_then(|rest| rest.strip_suffix(".parquet"));
    middle.and_then(|middle| middle.split_once('-')).is_some_and(|(number, id)| {
        number.len() >= 5 && number.parse::<u64>().is_ok() && Uuid::try_parse(id).is_ok()
    })
}
