//! Gathers one change to a table, and refuses early what the table forbids.

use std::collections::BTreeMap;

use arrow::datatypes::{Schema, SchemaRef};
use futures::FutureExt;
use roaring::RoaringTreemap;
use serde_json::json;

use super::changes::{Changes, NewFile};
use super::committer::{Commit, Committer};
use super::conflicts::Reads;
use super::draft::{Draft, OldFiles};
use super::operation::Operation;
use super::row_level::{Reader, Resolver};
use crate::actions::DomainMetadata;
use crate::hudi::HudiInstant;
use crate::protocol::{features, known_features, properties};
use crate::schema::{clustering, rules};
use crate::{Error, Files, Log, Metadata, Protocol, Result, RowRule, Snapshot, TableRead};

/// A change to a table, which readers see whole or not at all.
///
/// Nothing is locked. Say what you read and what you write, and [`commit`](Self::commit) succeeds
/// unless a commit made meanwhile would have changed your work. Every [`Files`] given to a
/// transaction must be that of its own snapshot.
#[derive(Debug)]
pub struct Transaction {
    pub(super) log: Log,
    /// `None` for a new table.
    pub(super) base: Option<Snapshot>,
    pub(super) draft: Draft,
    /// Whether the old files no longer fit the definition.
    pub(super) replaces_table: bool,
    enforced: Vec<RowRule>,
    reads: Reads,
    pub(super) changes: Changes,
    /// The rows that it deletes from each file that keeps others, by path.
    pub(super) hidden_rows: BTreeMap<String, RoaringTreemap>,
    pub(super) row_reader: Option<Reader>,
    pub(super) hudi: HudiInstant,
}

impl Transaction {
    /// Starts a new table. Each column gets the Delta type that can hold its Arrow type.
    ///
    /// A name such as `Order ID` turns column mapping on, unless its mode is given as `none`.
    pub fn create(
        log: &Log,
        schema: &Schema,
        partition_columns: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let now = log.clock().now_millis();
        let draft = Draft::new(schema, partition_columns, properties, now)
            .map_err(|reason| Error::InvalidSchema { reason })?;
        Ok(Self::new(log, None, draft))
    }

    /// A table of this definition, to lay out files for a transaction that another process commits.
    pub fn defined_as(log: &Log, metadata: Metadata) -> Result<Self> {
        let draft = Draft::exactly(features::plainest(), metadata);
        Ok(Self::new(log, None, draft.map_err(|reason| Error::InvalidSchema { reason })?))
    }

    /// Takes the definition that another process has reached by the same steps as this one, and
    /// with it the ids and names that were chosen at random.
    pub fn assume(&mut self, metadata: Metadata) -> Result<()> {
        if self.base.as_ref().is_some_and(|base| base.metadata().id != metadata.id) {
            return Err(self.invalid("the table was made anew during this write; rerun it"));
        }
        if metadata == self.draft.metadata {
            return Ok(());
        }
        self.redefine(Draft::exactly(self.protocol().clone(), metadata))
    }

    /// Starts any change, or refuses a table with a writer feature that we lack.
    pub fn begin(snapshot: &Snapshot) -> Result<Self> {
        let log = snapshot.log();
        features::check_writer(snapshot.protocol()).map_err(|needs| log.unsupported(needs))?;
        let draft = Draft::of(snapshot).map_err(|cause| Error::corrupt(log.location(), cause))?;
        Ok(Self::new(log, Some(snapshot.clone()), draft))
    }

    /// Starts a change that adds rows, for a caller that enforces no [`RowRule`].
    pub fn append(snapshot: &Snapshot) -> Result<Self> {
        let mut transaction = Self::begin(snapshot)?;
        transaction.admit_rows(|_| false)?;
        Ok(transaction)
    }

    pub(super) fn new(log: &Log, base: Option<Snapshot>, draft: Draft) -> Self {
        let (operation, mode) =
            if base.is_some() { ("WRITE", "Append") } else { ("CREATE TABLE", "ErrorIfExists") };
        let operation = Operation::new(operation)
            .with_parameter("mode", mode)
            .with_parameter("partitionBy", json!(draft.schema.partition_columns).to_string());
        Self {
            log: log.clone(),
            base,
            draft,
            replaces_table: false,
            enforced: Vec::new(),
            reads: Reads::default(),
            changes: Changes::new(operation),
            hidden_rows: BTreeMap::new(),
            row_reader: None,
            hudi: HudiInstant::new(log),
        }
    }

    /// Makes the write idempotent: it is dropped if `app_id` has committed this batch or a later.
    /// If a restore has undone that commit, it is refused.
    #[must_use]
    pub fn with_batch(mut self, app_id: impl Into<String>, batch_id: i64) -> Self {
        self.changes.batch = Some((app_id.into(), batch_id));
        self
    }

    /// Stores more names and numbers with the batch, for [`Snapshot::last_batch`] to give back.
    pub fn set_marks(&mut self, marks: Vec<(String, i64)>) {
        self.changes.marks = marks;
    }

    /// Says in the table's history who made the change. Nothing checks it.
    pub fn set_user(&mut self, user: impl Into<String>) {
        self.changes.user = Some(user.into());
    }

    /// Says in the table's history that the rows were computed from `table`.
    pub fn add_input(&mut self, table: TableRead) {
        if !self.changes.tables_read.contains(&table) {
            self.changes.tables_read.push(table);
        }
    }

    /// Names the change in the table's history. It is an append or a creation unless you say so.
    pub fn set_operation(&mut self, operation: Operation) {
        self.changes.operation = operation;
    }

    /// Commits, after any other commits that get there first, and writes a checkpoint if one is due.
    ///
    /// After [`Error::OutcomeUnknown`] the table may hold the new files, so they must be kept.
    /// After any other error it does not.
    pub async fn commit(mut self) -> Result<Commit> {
        // A writer with marks, such as a stream, goes back after a restore by itself.
        let batch = self.changes.batch.clone().filter(|_| self.changes.marks.is_empty());
        let outcome = match (self.check_and_commit().await, batch) {
            (Ok(commit), Some((app_id, batch_id))) if commit.is_duplicate => {
                let check = commit.snapshot.check_replay(&app_id, batch_id).boxed().await;
                check.map(|()| commit)
            }
            (outcome, _) => outcome,
        };
        let may_be_in_the_log = match &outcome {
            Ok(commit) => !commit.is_duplicate,
            Err(error) => matches!(error, Error::OutcomeUnknown { .. }),
        };
        if may_be_in_the_log && self.ends_hudi_timeline() {
            // Again, since the conversion of an earlier commit may have ended meanwhile.
            HudiInstant::withdraw(&self.log).await.ok();
        }
        if !self.changes.vector_files.is_empty() {
            self.changes.discard_vectors(&self.log, may_be_in_the_log).boxed().await;
        }
        outcome
    }

    /// Whether a commit would record nothing but its operation.
    pub fn is_empty(&self) -> bool {
        let Draft { protocol, metadata, .. } = &self.draft;
        let is_same = |base: &Snapshot| base.protocol() == protocol && base.metadata() == metadata;
        self.changes.is_empty() && self.base.as_ref().is_some_and(is_same)
    }

    async fn check_and_commit(&mut self) -> Result<Commit> {
        let duplicate = self.base.as_ref().and_then(|base| Commit::duplicate(base, &self.changes));
        if let Some(duplicate) = duplicate {
            return Ok(duplicate);
        }
        self.check().await?;
        self.number_old_rows().boxed().await?;
        if self.ends_hudi_timeline() {
            HudiInstant::withdraw(&self.log).await?;
        }
        let Self { log, base, draft, reads, changes, hidden_rows, row_reader, .. } = self;
        let reader = row_reader.take().filter(|_| !reads.everything);
        let resolver = reader.map(|it| Resolver::new(it, changes, std::mem::take(hidden_rows)));
        Committer { log, draft, reads, changes, resolver }.commit(base.clone()).await
    }

    /// Repeats the checks that callers make early, in case one did not.
    async fn check(&self) -> Result<()> {
        if self.changes.has_new_files {
            self.check_rows(|rule| self.changes.only_rearranges || self.enforced.contains(rule))?;
        }
        if let (true, Some(base)) = (self.replaces_table, &self.base)
            && base.files().boxed().await?.len() != self.changes.files.removes.len()
        {
            return Err(self.invalid("the old files do not fit the new columns; remove them all"));
        }
        let is_shared = Metadata::is_read_in_other_formats;
        if let Some(base) = self.base.as_ref().filter(|base| !is_shared(base.metadata()))
            && is_shared(self.metadata())
            && self.changes.files.removes.is_empty()
            && base.files().boxed().await?.has_deletion_vectors()
        {
            let cause = "a table that Iceberg or Hudi can read has no deletion vectors";
            return Err(self.invalid(format!("{cause}; run OPTIMIZE first")));
        }
        let is_managed = features::has(self.protocol(), "catalogManaged");
        if is_managed != self.log.location().is_catalog_managed() {
            let cause =
                "only a table that a catalog has placed is `catalogManaged`, and it stays so";
            return Err(
                self.invalid(format!("{cause}; create it in the catalog, with no LOCATION"))
            );
        }
        self.check_for_hudi().boxed().await
    }

    pub(super) fn invalid(&self, reason: impl Into<String>) -> Error {
        Error::InvalidChange { location: self.log.location().to_string(), reason: reason.into() }
    }
}

/// What the transaction read. One that reads and removes nothing is a blind append.
impl Transaction {
    /// Records that the change depends on every row.
    pub fn read_all(&mut self) {
        self.reads.everything = true;
    }

    /// Records a search for rows, even one that found none. `could_match` is later shown the files
    /// that others add, and says whether any might hold such a row.
    ///
    /// Also record each file that the search opened, with [`read_file`](Self::read_file).
    pub fn read_where(&mut self, could_match: impl Fn(&Files) -> bool + Send + Sync + 'static) {
        self.reads.searches.push(Box::new(could_match));
    }

    /// Records that the change depends on the rows of this file.
    pub fn read_file(&mut self, files: &Files, file: usize) {
        self.reads.note_file(self.log.location(), files, file);
    }
}

/// The files that come and go.
impl Transaction {
    /// Call before writing rows. Each rule of the table is passed to `enforces`, which promises
    /// that the rows will obey it. The first that it declines is refused by name.
    pub fn admit_rows(&mut self, enforces: impl FnMut(&RowRule) -> bool) -> Result<()> {
        self.enforced = self.check_rows(enforces)?;
        Ok(())
    }

    /// What the table will demand of each new row.
    pub fn rules(&self) -> Vec<RowRule> {
        rules::of(&self.draft.metadata, &self.draft.columns)
    }

    fn check_rows(&self, mut enforces: impl FnMut(&RowRule) -> bool) -> Result<Vec<RowRule>> {
        let rules = self.rules();
        let Some(rule) = rules.iter().find(|rule| !enforces(rule)) else { return Ok(rules) };
        Err(self.log.unsupported(match rule.feature() {
            Some(feature) => format!("writer feature `{feature}` for {rule}"),
            None => rule.to_string(),
        }))
    }

    /// Adds a file that is new to the table. Readers get the files in the order of these calls.
    pub fn add(&mut self, file: NewFile) {
        self.changes.add(file.into_add(self.log.clock().now_millis()));
    }

    /// Promises that each row that was copied or updated has its id stored in its new file.
    pub fn keep_row_ids(&mut self) {
        self.changes.keeps_row_ids = true;
    }

    /// Refuses if the table lets no rows be removed. Call before writing their replacements.
    pub fn check_removal(&self) -> Result<()> {
        let is_append_only =
            |base: &Snapshot| properties::is_on(base.metadata(), properties::APPEND_ONLY);
        if self.base.as_ref().is_some_and(is_append_only) && !self.changes.only_rearranges {
            return Err(self.invalid(
                "writer feature `appendOnly` forbids removing or changing rows; \
                 append, or first set delta.appendOnly to false",
            ));
        }
        Ok(())
    }

    /// Removes a file, which also counts as reading it.
    pub fn remove(&mut self, files: &Files, file: usize) -> Result<()> {
        self.check_removal()?;
        self.read_file(files, file);
        self.changes.files.remove(files.add(file)?);
        Ok(())
    }

    /// Promises that the added files hold exactly the rows of the removed ones, as after
    /// compaction. Streams then skip the commit, and appends do not conflict with it.
    pub fn rearrange_only(&mut self) {
        self.changes.only_rearranges = true;
    }

    /// Whether the table has a change feed. Its readers take each added row for an insert and each
    /// removed row for a delete, so a change that copies rows must add change files.
    pub fn has_change_feed(&self) -> bool {
        properties::has_change_feed(self.metadata())
    }

    /// Adds a file of the change feed. If there are any, they must hold all the commit's changes.
    pub fn add_change_file(&mut self, file: NewFile) {
        self.changes.change_files.push(file.into_add(self.log.clock().now_millis()));
    }
}

/// The table's definition, as it will be after the commit. The protocol rises as features are used.
impl Transaction {
    /// What readers and writers must implement.
    pub fn protocol(&self) -> &Protocol {
        &self.draft.protocol
    }

    /// The table's identity and properties.
    pub fn metadata(&self) -> &Metadata {
        &self.draft.metadata
    }

    /// The table's columns, as [`Snapshot::schema`] gives them.
    pub fn schema(&self) -> &SchemaRef {
        &self.draft.schema.arrow
    }

    /// The same columns with the names and ids that files, statistics and partition values use.
    pub fn physical_schema(&self) -> &SchemaRef {
        &self.draft.schema.physical
    }

    /// The table's partition columns, spelt as in the schema.
    pub fn partition_columns(&self) -> &[String] {
        &self.draft.schema.partition_columns
    }

    /// Adds the columns of `schema` that the table lacks, at any depth, as nullable.
    pub fn merge_schema(&mut self, schema: &Schema) -> Result<()> {
        self.redefine(self.draft.merged(schema, self.base.is_none()))
    }

    /// Replaces the columns, partitioning and properties. You must remove every file as well.
    ///
    /// Column mapping, row tracking, in-commit timestamps and UniForm stay as they are unless given.
    pub fn replace_definition(
        &mut self,
        schema: &Schema,
        partition_columns: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.redefine(self.draft.replaced(schema, partition_columns, properties))?;
        (self.replaces_table, self.reads.everything) = (true, true);
        if self.domain(clustering::DOMAIN).is_some() {
            // It names columns that are gone.
            self.write_clustering(clustering::to_json(&[]));
        }
        Ok(())
    }

    /// Sets a property. A `delta.` one must be known to Photic, and well formed.
    pub fn set_property(&mut self, key: &str, value: &str) -> Result<()> {
        let property = properties::checked(key, value).map_err(|reason| self.invalid(reason))?;
        let mut metadata = self.metadata().clone();
        metadata.configuration.extend([property]);
        self.set_metadata(metadata)
    }

    /// Removes a property, if it is set.
    pub fn unset_property(&mut self, key: &str) -> Result<()> {
        let mut metadata = self.metadata().clone();
        let is_deltas = key.to_ascii_lowercase().starts_with("delta.");
        metadata
            .configuration
            .retain(|it, _| it != key && !(is_deltas && it.eq_ignore_ascii_case(key)));
        self.set_metadata(metadata)
    }

    /// Replaces the metadata. You vouch that the files which stay fit its columns and its rules.
    /// If the partitioning changes, none may stay.
    pub fn set_metadata(&mut self, metadata: Metadata) -> Result<()> {
        let partitioning = self.draft.schema.partitioning();
        self.redefine(self.draft.changed(metadata, OldFiles::Stay))?;
        if self.draft.schema.partitioning() != partitioning {
            (self.replaces_table, self.reads.everything) = (true, true);
        }
        Ok(())
    }

    /// Adds a feature to the protocol ahead of its use. Engines that lack it are locked out.
    pub fn require_feature(&mut self, feature: &str) -> Result<()> {
        if !known_features::can_require(feature) {
            return Err(
                self.invalid(format!("Photic does not add `{feature}`; use an engine that does"))
            );
        }
        self.add_feature(feature)
    }

    pub(super) fn add_feature(&mut self, feature: &str) -> Result<()> {
        // A property that was idle without the feature must be judged first. And a protocol that
        // lists its features must list all that are in use, or Spark will not read the table.
        self.set_metadata(self.metadata().clone())?;
        features::require(&mut self.draft.protocol, feature);
        Ok(())
    }

    pub(super) fn redefine(&mut self, draft: Result<Draft, String>) -> Result<()> {
        self.draft = draft.map_err(|reason| self.invalid(reason))?;
        Ok(())
    }

    /// Keeps an application's own text in the log, under a name such as `com.example.loader`.
    pub fn set_domain(&mut self, domain: &str, configuration: &str) -> Result<()> {
        self.check_domain(domain)?;
        if !features::has(self.protocol(), "domainMetadata") {
            self.add_feature("domainMetadata")?;
        }
        self.write_domain(domain, configuration.to_owned(), false);
        Ok(())
    }

    /// Removes what [`set_domain`](Self::set_domain) kept, if anything.
    pub fn remove_domain(&mut self, domain: &str) -> Result<()> {
        self.check_domain(domain).map(|()| self.drop_domain(domain))
    }

    pub(super) fn drop_domain(&mut self, domain: &str) {
        self.changes.domains.remove(domain);
        if let Some(configuration) = self.domain(domain) {
            self.write_domain(domain, configuration.to_owned(), true);
        }
    }

    fn check_domain(&self, domain: &str) -> Result<()> {
        if domain.starts_with("delta.") {
            return Err(self.invalid(format!("the domain `{domain}` is Delta's; choose another")));
        }
        Ok(())
    }

    pub(super) fn domain(&self, domain: &str) -> Option<&str> {
        self.base.as_ref()?.domain_metadata(domain)
    }

    pub(super) fn write_domain(&mut self, domain: &str, configuration: String, removed: bool) {
        let action = DomainMetadata { domain: domain.to_owned(), configuration, removed };
        self.changes.domains.insert(domain.to_owned(), action);
    }
}
