//! Loads each file into a table exactly once, as `COPY INTO` does.
//!
//! The commit that adds a file's rows also has a `txn` action for that file, so the table has both or
//! neither. These are a stored format:
//!
//! | `appId` | `version` |
//! | --- | --- |
//! | `photic.copy` | How many loads the table has had |
//! | `photic.copy/URL` | The size of the file at that URL, when it was loaded, or -1 if that was undone |
//! | `photic.copy/./PATH` | The same, by its path from the table's folder, if both are on a disk |
//!
//! Two loads that start from the same version both claim the next count, and the log takes only one.
//! The other then starts again, with whichever files are left.
//!
//! A `RESTORE` takes rows back and leaves these actions. So the next load goes by those of the restored
//! version, and its commit makes them the table's again.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use photic::object_store::ObjectMeta;
use photic::txlog::{Error as LogError, Rewrite, Snapshot};
use photic::{Error, ErrorKind, Location, Result, Table, WriteOptions};

use crate::listing::Files;

const APP_ID: &str = "photic.copy";

const UNDONE: i64 = -1;

/// With this, another engine's checkpoint would forget which files were loaded.
const RETENTION: &str = "delta.setTransactionRetentionDuration";

/// One attempt to load the files that a version of a table lacks.
#[derive(Debug)]
pub struct Load {
    new: Option<Files>,
    loaded: usize,
    changed: Vec<String>,
    /// A file that is known only by its path from the table.
    moved: Option<String>,
    number: i64,
    /// Those of the new files, and those that a restore has outdated.
    marks: BTreeMap<String, i64>,
    /// The version that took all the rows away after the last load, if one did.
    emptied_by: Option<u64>,
}

impl Load {
    /// Chooses those of `files` that `table` has not had, or all of them if it is `forced`.
    pub async fn new(table: &Table, files: &Files, is_forced: bool) -> Result<Self> {
        let snapshot = table.snapshot();
        if snapshot.metadata().configuration.contains_key(RETENTION) {
            let cause =
                format!("the table has {RETENTION}, so it could forget which files it has loaded");
            return Err(Error::new(ErrorKind::Unsupported, format!("{cause}; unset that")));
        }
        let (known, emptied_by) = rewound(snapshot).await?;
        let size_at = |id: &str| known.last_batch(id).filter(|&size| size != UNDONE && !is_forced);
        let restored = snapshot.last_batches().filter_map(|(id, size)| {
            id.strip_prefix(APP_ID)?.strip_prefix('/')?;
            let size_then = known.last_batch(id).unwrap_or(UNDONE);
            (size_then != size).then(|| (id.to_owned(), size_then))
        });
        let mut marks: BTreeMap<_, _> = restored.collect();
        let (home, mut seen) =
            (real_path(snapshot.location(), snapshot.location().root()), HashSet::new());
        let (mut all, mut loaded, mut changed) = (Vec::new(), 0, Vec::new());
        let mut moved = None;
        for file in &files.all {
            let ((id, nearby), size) =
                (app_ids(files, file, home.as_deref()), file.size.cast_signed());
            match size_at(&id).or_else(|| nearby.as_deref().and_then(size_at)) {
                Some(then) => {
                    loaded += 1;
                    if size_at(&id).is_none() {
                        moved.get_or_insert_with(|| files.name_of(&file.location));
                        marks.insert(id, then);
                    }
                    changed.extend((then != size).then(|| files.name_of(&file.location)));
                }
                None if seen.insert(id.clone()) => {
                    marks.extend([id].into_iter().chain(nearby).map(|id| (id, size)));
                    all.push(file.clone());
                }
                None => {}
            }
        }
        Ok(Self {
            new: (!all.is_empty()).then(|| Files { all, ..files.clone() }),
            loaded,
            changed,
            moved,
            number: snapshot.last_batch(APP_ID).unwrap_or(0) + 1,
            marks,
            emptied_by: emptied_by.filter(|_| loaded > 0),
        })
    }

    /// The files to load, if there are any.
    pub fn files(&self) -> Option<&Files> {
        self.new.as_ref()
    }

    /// How many those are, and how many were loaded before.
    pub fn counts(&self) -> (usize, usize) {
        (self.new.as_ref().map_or(0, |it| it.all.len()), self.loaded)
    }

    /// What the user should hear.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let changed =
            |name| format!("{name} has changed since it was loaded, and is not loaded again");
        let emptied = |version| {
            let cause = format!("files are skipped that were loaded before version {version}");
            format!("{cause} replaced the rows; COPY_OPTIONS ('force' = 'true') loads them again")
        };
        let moved = |name| {
            let cause = format!("{name} is skipped, as it was loaded before the table was moved");
            format!("{cause}; if it is another file, give COPY_OPTIONS ('force' = 'true')")
        };
        self.changed
            .iter()
            .map(changed)
            .chain(self.moved.iter().map(moved))
            .chain(self.emptied_by.map(emptied))
    }

    /// `options` for the write of their rows. If that is a [duplicate](photic::Written::is_duplicate) or
    /// a conflict, another load came first: refresh the table, and start again.
    pub fn marking(&self, options: WriteOptions) -> WriteOptions {
        options.batch(APP_ID, self.number).marks(self.marks.clone())
    }
}

/// The version whose marks say which files the rows of `snapshot` are from, and any later one that
/// replaced those rows. That may have kept them in another form, so their files stay loaded.
async fn rewound(snapshot: &Snapshot) -> Result<(Snapshot, Option<u64>)> {
    let mut known = snapshot.clone();
    loop {
        let rewrites = known.rewrites_since_batch(APP_ID, 0).await?;
        let (version, earlier) = match rewrites.first() {
            None | Some((_, Rewrite::Expired)) => return Ok((known, None)),
            Some(&(version, Rewrite::Restore(earlier))) => (version, earlier),
            Some(&(version, _)) => return Ok((known, Some(version))),
        };
        known = match snapshot.log().at_version(earlier).await {
            Err(LogError::Expired { .. }) => return Ok((known, Some(version))),
            earlier => earlier?,
        };
    }
}

/// One file has one id, by whichever link or scheme it is reached. On a disk it has a second, by its
/// path from the table's `home`, which holds when a folder that has both is moved.
fn app_ids(files: &Files, file: &ObjectMeta, home: Option<&Path>) -> (String, Option<String>) {
    let Some(real) = real_path(&files.location, &file.location) else {
        let url = files.location.describe(&file.location);
        let url = url.replacen("s3a://", "s3://", 1).replacen("abfs://", "abfss://", 1);
        return (format!("{APP_ID}/{url}"), None);
    };
    let mut shared = home.into_iter().flat_map(Path::ancestors).enumerate();
    let nearby = shared.find_map(|(up, folder)| {
        Some(format!(
            "{APP_ID}/./{}{}",
            "../".repeat(up),
            real.strip_prefix(folder).ok()?.display()
        ))
    });
    (format!("{APP_ID}/{}", real.display()), nearby)
}

fn real_path(location: &Location, path: &photic::object_store::path::Path) -> Option<PathBuf> {
    location.disk_path(path)?.canonicalize().ok()
}
