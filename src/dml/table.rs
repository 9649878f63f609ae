//! The calls of a [`Table`] that change its rows.

use arrow::datatypes::Schema;
use futures::{Stream, stream};
use photic_operators::Expr;
use photic_store::runtime::within;

use super::edit;
use super::insert::write_to;
use super::merge::{self, Merge};
use crate::{IntoBatch, IntoLocation, Result, Table, WriteMode, WriteOptions, Written, block_on};

impl Table {
    /// Creates a table that holds `batches`, in one commit. Fails if there is one already.
    pub async fn create(
        location: impl IntoLocation,
        schema: &Schema,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Self> {
        let written = options.write(location, WriteMode::ErrorIfExists, schema, batches).await?;
        Ok(written.into_table())
    }

    /// [`create`](Self::create), for callers that have no async runtime.
    pub fn create_blocking(
        location: impl IntoLocation,
        schema: &Schema,
        batches: impl IntoIterator<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Self> {
        block_on(Self::create(location, schema, stream::iter(batches), options))
    }

    /// Adds `batches` to the newest version in one commit, and moves this table to the result.
    ///
    /// Columns match by name, and a missing one is NULL. A value is cast only if it stays the same.
    pub async fn append(
        &mut self,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        self.change(WriteMode::Append, None, batches, options).await
    }

    /// [`append`](Self::append), for callers that have no async runtime.
    pub fn append_blocking(
        &mut self,
        batches: impl IntoIterator<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        block_on(self.append(stream::iter(batches), options))
    }

    /// Like [`append`](Self::append), but `batches` take the place of the table's rows: all of them,
    /// or those that [`WriteOptions::replace_where`] names.
    pub async fn overwrite(
        &mut self,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        self.change(WriteMode::Overwrite, None, batches, options).await
    }

    /// [`overwrite`](Self::overwrite), for callers that have no async runtime.
    pub fn overwrite_blocking(
        &mut self,
        batches: impl IntoIterator<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        block_on(self.overwrite(stream::iter(batches), options))
    }

    /// Writes `batches`, whose columns are among those of `schema`, in any mode, and moves this
    /// table to the result.
    pub async fn write(
        &mut self,
        mode: WriteMode,
        schema: &Schema,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        self.change(mode, Some(schema), batches, options).await
    }

    async fn change(
        &mut self,
        mode: WriteMode,
        schema: Option<&Schema>,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        // The new rows may have been computed from those that were read.
        let may_have_read = mode != WriteMode::Append && self.has_been_queried();
        let reads_table = options.input_reads_table.unwrap_or(may_have_read);
        let options = &options.clone().input_reads_table(reads_table);
        let base = self.base_for(options).await?;
        let write = write_to(&base, mode, schema, batches, options);
        let written = within(self.runtime(), write).await?;
        self.move_to(written.table().snapshot().clone());
        Ok(written)
    }
}

/// Each starts from the newest version, is one commit, and moves this table to the result. One that
/// finds nothing to do commits nothing.
impl Table {
    /// Deletes the rows for which `predicate` is true.
    pub async fn delete(&mut self, predicate: Expr, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.commit_change(&base, options, edit::delete(&base, &predicate, options)).await
    }

    /// Sets columns of the rows for which `predicate` is true. Each value is computed from the old
    /// row. A dotted name that is no column's is a field of a struct.
    pub async fn update(
        &mut self,
        predicate: Expr,
        values: impl IntoIterator<Item = (impl Into<String>, Expr)>,
        options: &WriteOptions,
    ) -> Result<Written> {
        let values = values.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let base = self.base_for(options).await?;
        self.commit_change(&base, options, merge::update(&base, &predicate, values, options)).await
    }

    /// Merges rows into the table. If they were computed from it, say so with
    /// [`WriteOptions::input_reads_table`].
    pub async fn merge(&mut self, merge: &Merge, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.commit_change(&base, options, merge::merge(&base, merge, options)).await
    }
}
