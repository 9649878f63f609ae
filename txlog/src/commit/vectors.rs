//! Merge-on-read: deletes rows without touching their files. Each file is removed, and added again
//! with a deletion vector that is the union of its old one and the new rows.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use roaring::RoaringTreemap;
use serde_json::value::RawValue;

use super::transaction::Transaction;
use crate::actions::{Add, VectorFile};
use crate::paths::LocationExt;
use crate::protocol::{features, properties};
use crate::{Files, Result};

/// Old vectors that are read at once.
const CONCURRENT_READS: usize = 32;

/// Vectors share a file until it has this many bytes. One live vector keeps all of it from VACUUM.
const FILE_BYTES: usize = 8 << 20;

impl Transaction {
    /// Whether the table asks for deletion vectors in place of rewritten files.
    pub fn writes_vectors(&self) -> bool {
        properties::is_on(self.metadata(), properties::DELETION_VECTORS)
            && features::has(self.protocol(), "deletionVectors")
    }

    /// Deletes the rows at these positions of these files, which must have a count of rows.
    ///
    /// The vectors are durable on return. A commit that is known to have failed removes them.
    pub async fn delete_rows(
        &mut self,
        files: &Files,
        rows: BTreeMap<usize, RoaringTreemap>,
    ) -> Result<()> {
        let adds = files.adds(&rows.keys().copied().collect::<Vec<_>>())?;
        let union = |(file, new): (usize, RoaringTreemap)| {
            let old = files.deleted_rows(file);
            async move {
                let Some(old) = old else { return Ok((file, new)) };
                Result::<_>::Ok((file, old.await? | new))
            }
        };
        let mut vectors = stream::iter(rows).map(union).buffered(CONCURRENT_READS);
        let mut shared = VectorFile::new();
        for add in adds {
            let (file, deleted) = vectors.try_next().await?.expect("each file has a vector");
            self.remove(files, file)?;
            let stats = add.stats.as_deref().and_then(with_wide_bounds).ok_or_else(|| {
                self.invalid(format!("{} has no statistics for a vector; rewrite it", add.path))
            })?;
            let deletion_vector = Some(shared.push(deleted).map_err(|why| self.invalid(why))?);
            self.changes.add_again(Add { stats: Some(stats), deletion_vector, ..add });
            if shared.len() >= FILE_BYTES {
                self.store(std::mem::replace(&mut shared, VectorFile::new())).await?;
            }
        }
        if shared.is_empty() { Ok(()) } else { self.store(shared).await }
    }

    async fn store(&mut self, vectors: VectorFile) -> Result<()> {
        let location = self.log.location();
        let path = location.root().clone().join(vectors.name());
        self.vector_files.push(path.clone());
        let put = location.store().put(&path, vectors.into_bytes().into()).await;
        put.map(drop).map_err(|cause| location.storage_error("write", &path, cause))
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
