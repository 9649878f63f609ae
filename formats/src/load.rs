//! Loads each file into a table exactly once, as `COPY INTO` does.
//!
//! The commit that adds a file's rows also has a `txn` action for that file, so the table has both or
//! neither. These are a stored format:
//!
//! | `appId` | `version` |
//! | --- | --- |
//! | `photic.copy` | How many loads the table has had |
//! | `photic.copy/URL` | The size of the file at that URL, when it was loaded |
//!
//! Two loads that start from the same version both claim the next count, and the log takes only one.
//! The other then starts again, with whichever files are left.

use photic::object_store::ObjectMeta;
use photic::{Error, ErrorKind, Result, Table, WriteOptions};

use crate::listing::Files;

const APP_ID: &str = "photic.copy";

/// With this, another engine's checkpoint would forget which files were loaded.
const RETENTION: &str = "delta.setTransactionRetentionDuration";

/// One attempt to load the files that a version of a table lacks.
#[derive(Debug)]
pub struct Load {
    new: Option<Files>,
    loaded: usize,
    changed: Vec<String>,
    number: i64,
}

impl Load {
    /// Chooses those of `files` that `table` has not had, or all of them if it is `forced`.
    pub fn new(table: &Table, files: &Files, is_forced: bool) -> Result<Self> {
        let snapshot = table.snapshot();
        if snapshot.metadata().configuration.contains_key(RETENTION) {
            let cause =
                format!("the table has {RETENTION}, so it could forget which files it has loaded");
            return Err(Error::new(ErrorKind::Unsupported, format!("{cause}; unset that")));
        }
        let size_then =
            |file: &ObjectMeta| snapshot.last_batch(&app_id(files, file)).filter(|_| !is_forced);
        let (all, loaded): (Vec<_>, Vec<_>) =
            files.all.iter().cloned().partition(|it| size_then(it).is_none());
        let changed = loaded.iter().filter(|it| size_then(it) != Some(it.size.cast_signed()));
        Ok(Self {
            changed: changed.map(|it| files.name_of(&it.location)).collect(),
            loaded: loaded.len(),
            new: (!all.is_empty()).then(|| Files { all, ..files.clone() }),
            number: snapshot.last_batch(APP_ID).unwrap_or(0) + 1,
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
        self.changed
            .iter()
            .map(|name| format!("{name} has changed since it was loaded, and is not loaded again"))
    }

    /// `options` for the write of their rows. If that is a [duplicate](photic::Written::is_duplicate) or
    /// a conflict, another load came first: refresh the table, and start again.
    pub fn marking(&self, options: WriteOptions) -> WriteOptions {
        let each = self.new.iter().flat_map(|files| {
            files.all.iter().map(move |it| (app_id(files, it), it.size.cast_signed()))
        });
        options.batch(APP_ID, self.number).marks(each)
    }
}

/// One file has one id, by whichever link or scheme it is reached.
fn app_id(files: &Files, file: &ObjectMeta) -> String {
    let real = files.location.disk_path(&file.location).and_then(|path| path.canonicalize().ok());
    let url =
        real.map_or_else(|| files.location.describe(&file.location), |it| it.display().to_string());
    format!("{APP_ID}/{}", url.replacen("s3a://", "s3://", 1).replacen("abfs://", "abfss://", 1))
}
