//! Checks that a new table hides nothing.
//!
//! A folder with a log is never read as bare Parquet, so a first commit would take the rows of any
//! files that are there out of sight, and a vacuum would then delete them. Files with our own names
//! do not count: they are a racing creator's, or what a killed one left.

use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use photic_txlog::Location;
use uuid::Uuid;

use crate::{Error, ErrorKind, Result};

/// How the name of a file ends, if a scan of its folder reads it.
const EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];

pub(super) async fn check(location: &Location) -> Result<()> {
    let (store, root) = (location.store(), location.root());
    let remedy = "CONVERT TO DELTA makes a table of a folder, or else choose another folder";
    if is_parquet(root) && store.head(root).await.is_ok() {
        return Err(Error::invalid(format!("{location} is a Parquet file; {remedy}")));
    }
    let failed = |cause| {
        let message = format!("cannot list {location}: {cause}; check the path and your access");
        Error::new(ErrorKind::Storage, message)
    };
    let mut files = store.list(Some(root));
    while let Some(file) = files.try_next().await.map_err(failed)? {
        let path = &file.location;
        if is_parquet(path) && !is_hidden(path, root) && !path.filename().is_some_and(is_ours) {
            let file = location.describe(path);
            let cause = format!("{location} has Parquet files, such as {file}");
            return Err(Error::invalid(format!("{cause}, which a new table would hide; {remedy}")));
        }
    }
    Ok(())
}

fn is_parquet(path: &Path) -> bool {
    path.extension().is_some_and(|end| EXTENSIONS.iter().any(|e| e.eq_ignore_ascii_case(end)))
}

/// To Spark, `_day=1` is a partition like any other.
pub(crate) fn is_hidden(path: &Path, root: &Path) -> bool {
    let mut parts = path.prefix_match(root).into_iter().flatten();
    parts.any(|part| part.as_ref().starts_with(['_', '.']) && !part.as_ref().contains('='))
}

/// Whether it is `part-NUMBER-UUID.parquet`. Spark puts `-c000` and a codec after the UUID.
fn is_ours(name: &str) -> bool {
    let middle = name.strip_prefix("part-").and_then(|rest| rest.strip_suffix(".parquet"));
    middle.and_then(|middle| middle.split_once('-')).is_some_and(|(number, id)| {
        number.len() >= 5 && number.parse::<u64>().is_ok() && Uuid::try_parse(id).is_ok()
    })
}
