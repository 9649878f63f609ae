//! What a commit may do to a table that Hudi can read.

use std::future::ready;

use futures::{FutureExt, TryStreamExt};
use object_store::ObjectMeta;

use super::transaction::Transaction;
use crate::paths::LocationExt;
use crate::{HudiInstant, Result};

impl Transaction {
    /// What to name new data files after, if Hudi can read the table.
    pub fn hudi_instant(&self) -> Option<HudiInstant> {
        self.metadata().wants_hudi_timeline().then(|| self.hudi.clone())
    }

    pub(super) fn ends_hudi_timeline(&self) -> bool {
        !self.metadata().wants_hudi_timeline()
            && self.base.as_ref().is_some_and(|it| it.metadata().wants_hudi_timeline())
    }

    /// Refuses a commit whose files Hudi's readers would miss, or trip over.
    pub(super) async fn check_for_hudi(&self) -> Result<()> {
        if !self.metadata().wants_hudi_timeline() {
            return Ok(());
        }
        let refusal = |cause: &str| {
            Err(self.invalid(format!(
                "a table that Hudi can read {cause}; copy the rows, with AS SELECT"
            )))
        };
        let (files, own) = (&self.changes.files, self.hudi.reserved());
        for add in files.adds.iter().chain(&files.numbered) {
            let path = self.log.data_path(&add.path)?;
            if HudiInstant::split(&path).is_none_or(|(_, instant)| Some(instant) != own) {
                return refusal("takes only files that were just written for it");
            }
        }
        let Some(base) = &self.base else { return Ok(()) };
        if base.metadata().wants_hudi_timeline() {
            let is_same = base.metadata().partition_columns == self.metadata().partition_columns;
            return if is_same { Ok(()) } else { refusal("keeps its partition columns") };
        }
        let (location, log_folder) = (self.log.location(), self.log.folder());
        let is_foreign = |file: &ObjectMeta| {
            let path = &file.location;
            ready(
                path.extension() == Some("parquet")
                    && !path.prefix_matches(&log_folder)
                    && HudiInstant::split(path).is_none_or(|(_, instant)| {
                        Some(instant) != own && !HudiInstant::NEVER.ends_with(instant)
                    }),
            )
        };
        let foreign =
            location.store().list(Some(location.root())).try_filter(is_foreign).try_next().await;
        let foreign =
            foreign.map_err(|cause| location.storage_error("list", location.root(), cause))?;
        if foreign.is_some() || !base.files().boxed().await?.is_empty() {
            return refusal(
                "must be one before it has rows, since Hudi goes by the names of files",
            );
        }
        // Any earlier timeline has no files left, so conversion starts from this version.
        HudiInstant::forget_progress(&self.log).await
    }
}
