//! Gives a table the definition and the files of another.
//!
//! A clone has its own id, history, row ids and deletion vectors. Its source is only ever read.

use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;

use super::draft::Draft;
use super::transaction::Transaction;
use super::vectors::{CONCURRENT_READS, VectorWriter, with_deleted_rows};
use crate::actions::Add;
use crate::paths::{hadoop_uri_of, identity, uri_of};
use crate::protocol::features;
use crate::schema::clustering;
use crate::{Error, Log, Result, Snapshot};

impl Transaction {
    /// Starts a table at `log` with the columns, properties and features of `source`. It takes the place
    /// of `existing`, if that is there. [`clone_files`](Self::clone_files) must follow.
    pub fn clone_of(source: &Snapshot, log: &Log, existing: Option<&Snapshot>) -> Result<Self> {
        features::check_writer(source.protocol()).map_err(|it| source.log().unsupported(it))?;
        let (from, to) = (source.location(), log.location());
        let invalid =
            |reason: &str| Error::InvalidChange { location: to.to_string(), reason: reason.into() };
        if from.holds(to)
            || to.holds(from)
            || existing.is_some_and(|it| it.metadata().id == source.metadata().id)
        {
            return Err(invalid(
                "a clone cannot share its source's folder; choose another place, or RESTORE",
            ));
        }
        let old = existing.map(Self::begin).transpose()?;
        let draft =
            Draft::cloned(source, old.as_ref().map(|it| &it.draft), log.clock().now_millis());
        let mut clone =
            Self::new(log, existing.cloned(), draft.map_err(|reason| invalid(&reason))?);
        if existing.is_some() {
            clone.read_all();
        }
        if features::has(clone.protocol(), "clustering") {
            let wanted = source.domain_metadata(clustering::DOMAIN);
            clone.write_clustering(wanted.map_or_else(|| clustering::to_json(&[]), str::to_owned));
        }
        Ok(clone)
    }

    /// Gives the table the files of `source` in place of its own. A deep clone has `copies` of them, in
    /// the same order and named as for [`NewFile::new`](crate::NewFile::new). A shallow one has none.
    pub async fn clone_files(
        &mut self,
        source: &Snapshot,
        copies: Option<&[String]>,
    ) -> Result<()> {
        let (location, theirs) = (self.log.location().clone(), source.files().await?);
        if copies.is_none() && !location.shares_store_with(source.location()) {
            let cause =
                "a shallow clone must be in the same bucket or on the same disk as its source";
            return Err(
                self.invalid(format!("{cause}; give it a LOCATION there, or write DEEP CLONE"))
            );
        }
        if theirs.has_deletion_vectors() && self.metadata().is_read_in_other_formats() {
            let cause = "a table that Iceberg or Hudi can read has no deletion vectors";
            return Err(self.invalid(format!("{cause}; OPTIMIZE the source first")));
        }
        let mut old = HashMap::new();
        if let Some(base) = self.base.clone() {
            let ours = base.files().await?;
            for file in 0..ours.len() {
                self.remove(&ours, file)?;
                if !ours.has_deletion_vector(file) {
                    let uri = ours.uri(file)?;
                    old.insert(identity(&location, uri).into_owned(), uri.to_owned());
                }
            }
        }
        let adds = stream::iter(theirs.adds(&Vec::from_iter(0..theirs.len()))?);
        let reads = adds.map(|add| with_deleted_rows(source.log(), add));
        let mut reads = reads.buffered(CONCURRENT_READS);
        let mut writer = VectorWriter::new(&self.log, &mut self.changes.vector_files);
        for file in 0..theirs.len() {
            let (add, deleted) = reads.try_next().await?.expect("each file has an add");
            let path = match copies {
                Some(names) => uri_of(&names[file]),
                None => {
                    // Spark finds a file's deletion vector only by Hadoop's spelling, `file:/path`.
                    let root = location.url()[..url::Position::BeforePath].trim_end_matches("//");
                    format!("{root}/{}", hadoop_uri_of(theirs.path(file)?.as_ref()))
                }
            };
            let (deletion_vector, base_row_id, default_row_commit_version) = (None, None, None);
            let add = Add { path, deletion_vector, base_row_id, default_row_commit_version, ..add };
            match old.get(&*identity(&location, &add.path)) {
                _ if !deleted.is_empty() => {
                    self.changes.files.adds.push(writer.hide(add, deleted).await?)
                }
                // A commit may not both remove and add a file.
                Some(uri) => drop(self.changes.files.removes.remove(uri)),
                None => self.changes.files.adds.push(add),
            }
        }
        writer.finish().await
    }
}
