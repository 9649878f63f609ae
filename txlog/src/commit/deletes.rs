//! Deletes rows from files that stay.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringTreemap;

use super::changes::Changes;
use super::row_level::{Reader, RowReader};
use super::transaction::Transaction;
use super::vectors::{CONCURRENT_READS, VectorWriter, with_deleted_rows};
use crate::protocol::{features, properties};
use crate::{Files, Result};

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
        rows.keys().try_for_each(|&file| self.remove(files, file))?;
        let (log, Changes { files: actions, vector_files, .. }) = (&self.log, &mut self.changes);
        let reads = stream::iter(adds).map(|add| with_deleted_rows(log, add));
        let (mut reads, mut writer) =
            (reads.buffered(CONCURRENT_READS), VectorWriter::new(log, vector_files));
        for new in rows.into_values() {
            let (add, old) = reads.try_next().await?.expect("each file has an add");
            let uri = add.path.clone();
            actions.add_again(writer.hide(add, old | &new).await?);
            self.hidden_rows.insert(uri, new);
        }
        writer.finish().await
    }

    /// Settles conflicts by row and not by file, if the table has deletion vectors.
    ///
    /// You vouch that `reader` finds every row that the change depends on or deletes, and that the
    /// change copies no row. One that [only rearranges](Self::rearrange_only) rows depends on none,
    /// and its `reader` must find them all.
    pub fn resolve_by_row(&mut self, reader: impl RowReader + 'static) {
        self.row_reader = self.writes_vectors().then(|| Reader(Box::new(reader)));
    }
}
