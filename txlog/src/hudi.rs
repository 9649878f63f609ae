//! How the files of a table that Hudi can read are named, and where its timeline is.
//!
//! Hudi's readers list the table's folders, and take a data file if its name ends in an *instant* that
//! the timeline has. So all the files of a commit are named after one instant, which is the commit's alone.

use std::sync::Arc;

use chrono::DateTime;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStoreExt};
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::paths::LocationExt;
use crate::{Log, Result, Version};

/// Comes between a file's id and its instant. Hudi has the numbers of Spark's task here.
const WRITE_TOKEN: &str = "_0-0-0_";

/// The instant of one commit. It is reserved when it is first needed.
#[derive(Debug, Clone)]
pub struct HudiInstant {
    log: Log,
    reserved: Arc<OnceCell<String>>,
}

impl HudiInstant {
    /// Ends the name of a Parquet file that is no data file, so that no timeline ever has it.
    pub const NEVER: &str = "_0-0-0_99991231235959999";

    pub(crate) fn new(log: &Log) -> Self {
        Self { log: log.clone(), reserved: Arc::default() }
    }

    pub(crate) fn reserved(&self) -> Option<&str> {
        self.reserved.get().map(String::as_str)
    }

    /// Has conversion start afresh, from the version that turns Hudi on.
    pub(crate) async fn forget_progress(log: &Log) -> Result<()> {
        delete(log, &Self::progress_path(log)).await
    }

    /// What a data file's name has before `.parquet`.
    pub async fn ending(&self) -> Result<String> {
        let owner = Uuid::new_v4().to_string();
        let reserve = || Self::reserve(&self.log, self.log.clock().now_millis(), &owner);
        Ok(format!("{WRITE_TOKEN}{}", self.reserved.get_or_try_init(reserve).await?))
    }

    /// The first instant from `millis` on that is free, or that `owner` has reserved before.
    pub async fn reserve(log: &Log, mut millis: i64, owner: &str) -> Result<String> {
        let location = log.location();
        loop {
            let instant = Self::at(millis);
            let path = Self::folder(log).join(".temp").join("instants").join(&*instant);
            let is_ours = match log.put_if_absent(&path, owner.to_owned().into()).await {
                Err(StoreError::AlreadyExists { .. }) => {
                    async { Ok(location.store().get(&path).await?.bytes().await? == owner) }.await
                }
                outcome => outcome.map(|()| true),
            };
            if is_ours.map_err(|cause| location.storage_error("write", &path, cause))? {
                return Ok(instant);
            }
            millis += 1;
        }
    }

    /// How Hudi writes a time.
    pub fn at(millis: i64) -> String {
        DateTime::from_timestamp_millis(millis)
            .unwrap_or_default()
            .format("%Y%m%d%H%M%S%3f")
            .to_string()
    }

    /// The id and the instant in a file's name, if it is named for Hudi.
    pub fn split(file: &Path) -> Option<(&str, &str)> {
        file.filename()?.strip_suffix(".parquet")?.split_once(WRITE_TOKEN)
    }

    /// Where Hudi's metadata is.
    pub fn folder(log: &Log) -> Path {
        log.location().root().clone().join(".hoodie")
    }

    /// The file without which Hudi's readers find no table.
    pub fn properties_path(log: &Log) -> Path {
        Self::folder(log).join("hoodie.properties")
    }

    /// The file that has the last version which is known to be converted.
    pub fn progress_path(log: &Log) -> Path {
        Self::folder(log).join(".aux").join("delta-version")
    }

    /// What that file says.
    pub async fn converted_version(log: &Log) -> Result<Option<Version>> {
        let (location, path) = (log.location(), Self::progress_path(log));
        match async { location.store().get(&path).await?.bytes().await }.await {
            Ok(text) => Ok(serde_json::from_slice(&text).ok()),
            Err(StoreError::NotFound { .. }) => Ok(None),
            Err(cause) => Err(location.storage_error("read", &path, cause)),
        }
    }

    /// Makes Hudi's readers fail, where they would be given old rows.
    pub async fn withdraw(log: &Log) -> Result<()> {
        delete(log, &Self::properties_path(log)).await
    }
}

async fn delete(log: &Log, path: &Path) -> Result<()> {
    match log.location().store().delete(path).await {
        Ok(()) | Err(StoreError::NotFound { .. }) => Ok(()),
        Err(cause) => Err(log.location().storage_error("delete", path, cause)),
    }
}
