//! Merge-on-read: deletes rows without touching their files. Each file is removed, and added again
//! with a deletion vector that is the union of its old one and the new rows.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use hashbrown::HashSet;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use roaring::RoaringTreemap;
use serde_json::value::RawValue;

use super::changes::Changes;
use crate::actions::{Add, VectorFile};
use crate::paths::LocationExt;
use crate::{Error, Log, Result};

/// Old vectors that are read at once.
pub(super) const CONCURRENT_READS: usize = 32;

/// Vectors share a file until it has this many bytes. One live vector keeps all of it from VACUUM.
const FILE_BYTES: usize = 8 << 20;

/// `add`, and the positions that its vector deletes.
pub(super) async fn with_deleted_rows(log: &Log, add: Add) -> Result<(Add, RoaringTreemap)> {
    let deleted = match &add.deletion_vector {
        Some(vector) => vector.read(log, &add.path).await?,
        None => RoaringTreemap::new(),
    };
    Ok((add, deleted))
}

/// Stores new vectors in the table's folder.
pub(super) struct VectorWriter<'a> {
    log: &'a Log,
    shared: VectorFile,
    /// Each file is noted here before it is put.
    written: &'a mut Vec<Path>,
}

impl<'a> VectorWriter<'a> {
    pub(super) fn new(log: &'a Log, written: &'a mut Vec<Path>) -> Self {
        Self { log, shared: VectorFile::new(), written }
    }

    /// `add` with a vector of the `deleted` rows, in place of any that it has.
    pub(super) async fn hide(&mut self, add: Add, deleted: RoaringTreemap) -> Result<Add> {
        let invalid =
            |reason| Error::InvalidChange { location: self.log.location().to_string(), reason };
        let stats = add.stats.as_deref().and_then(with_wide_bounds).ok_or_else(|| {
            invalid(format!("{} has no statistics for a vector; rewrite it", add.path))
        })?;
        let deletion_vector = Some(self.shared.push(deleted).map_err(|why| invalid(why.into()))?);
        if self.shared.len() >= FILE_BYTES {
            self.store().await?;
        }
        Ok(Add { stats: Some(stats), deletion_vector, ..add })
    }

    /// Makes the vectors durable.
    pub(super) async fn finish(mut self) -> Result<()> {
        if self.shared.is_empty() { Ok(()) } else { self.store().await }
    }

    async fn store(&mut self) -> Result<()> {
        let (location, vectors) =
            (self.log.location(), std::mem::replace(&mut self.shared, VectorFile::new()));
        let path = location.root().clone().join(vectors.name());
        self.written.push(path.clone());
        let put = location.store().put(&path, vectors.into_bytes().into()).await;
        put.map(drop).map_err(|cause| location.storage_error("write", &path, cause))
    }
}

impl Changes {
    /// Removes the files of vectors that no version can name. Any that stay are unread.
    pub(super) async fn discard_vectors(self, log: &Log, may_be_in_the_log: bool) {
        let adds = self.files.adds.iter().chain(&self.files.numbered).filter(|_| may_be_in_the_log);
        let named: HashSet<_> =
            adds.filter_map(|add| add.deletion_vector.as_ref()?.path(log).ok()?).collect();
        let unnamed: Vec<_> =
            self.vector_files.into_iter().filter(|it| !named.contains(it)).collect();
        if !unnamed.is_empty() {
            log.location()
                .store()
                .delete_stream(stream::iter(unnamed).map(Ok).boxed())
                .count()
                .await;
        }
    }
}

/// The same statistics, marked as bounds that the live rows need not reach. Members stay as text,
/// since a decimal would not survive being a float.
fn with_wide_bounds(stats: &str) -> Option<String> {
    let mut members: BTreeMap<String, &RawValue> = serde_json::from_str(stats).ok()?;
    members.get("numRecords")?;
    members.insert("tightBounds".to_owned(), RawValue::FALSE);
    serde_json::to_string(&members).ok()
}
