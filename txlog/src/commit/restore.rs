//! Returns a table to an earlier version, by a new commit of the difference between the two.

use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::HashSet;
use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::changes::highest_row_id;
use super::transaction::Transaction;
use crate::maintain::any_expired;
use crate::paths::{LocationExt, identity};
use crate::protocol::features;
use crate::protocol::properties::ROW_ID_COLUMN;
use crate::schema::clustering;
use crate::{Files, Result, Snapshot};

/// Files that are looked for at once.
const CONCURRENT_CHECKS: usize = 64;

impl Transaction {
    /// Gives the table the rows, columns and properties of `earlier`, one of its own versions.
    /// Returns the files that come back and those that go, by their places in each version's list.
    ///
    /// The protocol is never lowered. A file that VACUUM has taken is an error, and so is one that
    /// it may take at any moment, since a vacuum makes no commit for this one to conflict with.
    pub async fn restore(&mut self, earlier: &Snapshot) -> Result<(Vec<usize>, Vec<usize>)> {
        self.return_to(earlier, false).await
    }

    /// [`restore`](Self::restore), even past the retention. No vacuum may run meanwhile.
    pub async fn force_restore(&mut self, earlier: &Snapshot) -> Result<(Vec<usize>, Vec<usize>)> {
        self.return_to(earlier, true).await
    }

    async fn return_to(
        &mut self,
        earlier: &Snapshot,
        is_forced: bool,
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let is_own = |base: &Snapshot| base.metadata().id == earlier.metadata().id;
        let Some(base) = self.base.clone().filter(is_own) else {
            return Err(self.invalid("the version is another table's; choose one of its own"));
        };
        features::check_writer(earlier.protocol()).map_err(|needs| self.log.unsupported(needs))?;
        self.read_all();
        self.changes.restores = Some(earlier.version());
        self.changes.used_row_id = highest_row_id(earlier);
        self.redefine(self.draft.restored(earlier))?;
        if features::has(self.protocol(), "clustering") {
            let wanted = earlier.domain_metadata(clustering::DOMAIN);
            self.write_clustering(wanted.map_or_else(|| clustering::to_json(&[]), str::to_owned));
        }

        let (now, then) = futures::try_join!(base.files(), earlier.files())?;
        let (going, returning) = (self.only_in(&now, &then)?, self.only_in(&then, &now)?);
        going.iter().try_for_each(|&file| self.remove(&now, file))?;
        let mut paths = HashSet::new();
        // Row tracking that was dropped and turned on again has numbered from 0 again.
        let numbering = |it: &Snapshot| it.metadata().configuration.get(ROW_ID_COLUMN).cloned();
        let ids_are_stale = features::assigns_row_ids(base.protocol(), base.metadata())
            && numbering(&base) != numbering(earlier);
        for mut add in then.adds(&returning)? {
            add.base_row_id.take_if(|_| ids_are_stale);
            paths.insert(self.log.data_path(&add.path)?);
            let vector = add.deletion_vector.as_ref();
            paths.extend(vector.map_or(Ok(None), |vector| vector.path(&self.log))?);
            self.changes.files.add_again(add);
        }
        let checks = stream::iter(paths.clone()).map(|path| self.check_exists(path, earlier));
        checks.buffer_unordered(CONCURRENT_CHECKS).try_collect::<()>().await?;
        if !is_forced && let Some(path) = any_expired(&base, &paths).await? {
            return Err(self.invalid(format!(
                "version {} needs {}, whose retention has run out, so a VACUUM could delete it at \
                 any moment; restore a later version, or FORCE it while no VACUUM runs",
                earlier.version(),
                base.location().describe(path)
            )));
        }
        Ok((returning, going))
    }

    /// A file is known by its path and its deletion vector together.
    fn only_in(&self, these: &Files, those: &Files) -> Result<Vec<usize>> {
        let keys = |files: &Files| {
            let key = |file| {
                let path = identity(self.log.location(), files.uri(file)?).into_owned();
                Ok((path, files.vector(file).map(|vector| vector.id())))
            };
            (0..files.len()).map(key).collect::<Result<Vec<_>>>()
        };
        let (own, others) = (keys(these)?, HashSet::<_>::from_iter(keys(those)?));
        Ok((0..these.len()).filter(|&file| !others.contains(&own[file])).collect())
    }

    async fn check_exists(&self, path: Path, earlier: &Snapshot) -> Result<()> {
        let location = self.log.location();
        match location.store().head(&path).await {
            Ok(_) => Ok(()),
            Err(object_store::Error::NotFound { .. }) => Err(self.invalid(format!(
                "version {} needs {}, which is gone, as after VACUUM; restore a later version",
                earlier.version(),
                location.describe(&path)
            ))),
            Err(cause) => Err(location.storage_error("find", &path, cause)),
        }
    }
}
