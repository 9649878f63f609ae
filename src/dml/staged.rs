//! One write whose files are made by many processes.
//!
//! A driver [`plan`](StagedWrite::plan)s it, each worker turns its rows into a
//! [`part`](StagedWrite::part), and the driver [`commit`](StagedWrite::commit)s one part of each
//! worker. A part that is left out, as that of a task which died, is in no version. Plans and parts
//! are text that lives no longer than the job.

use arrow::datatypes::Schema;
use futures::{Stream, StreamExt, stream};
use hashbrown::HashSet;
use object_store::ObjectStoreExt;
use photic_store::{Location, runtime};
use photic_txlog::{Error as LogError, Log, Metadata, NewFile, Transaction, Version};

use super::change::Change;
use super::insert;
use crate::constraints::Rules;
use crate::read::creation_marker;
use crate::write::empty_location;
use crate::write::{NewFiles, Pipeline, PipelineOptions, RowAction};
use crate::{Error, ErrorKind, IntoBatch, Result, Table, WriteMode, WriteOptions, Written};

/// Files that are removed at once.
const CONCURRENT_DELETES: usize = 32;

/// What every process knows of the write. Each call needs a Tokio runtime.
pub struct StagedWrite {
    log: Log,
    mode: WriteMode,
    schema: Schema,
    options: WriteOptions,
}

/// The version that the write starts from, unless it creates the table, and the definition after it.
/// The names that new columns have in files are random, so the driver chooses them for all.
type Plan = (Option<Version>, Metadata);

/// Files as text, their size, and their rows.
type Part = (Vec<String>, u64, u64);

impl StagedWrite {
    /// `options` must have no `replace_where`, whose change feed would need the workers' rows.
    pub fn new(location: Location, mode: WriteMode, schema: Schema, options: WriteOptions) -> Self {
        assert!(options.predicate.is_none(), "a staged write replaces all rows or none");
        Self { log: options.log_at(location), mode, schema, options }
    }

    /// Refuses all that can be refused without seeing a row.
    pub async fn plan(&self) -> Result<String> {
        let base = match self.log.latest().await {
            Err(LogError::NotATable { .. }) => {
                empty_location::check(self.log.location()).await.map(|()| None)?
            }
            latest => Some(Table::new(latest?, runtime::current()?)),
        };
        let change = self.change(base.as_ref()).await?;
        let plan: Plan = (base.as_ref().map(Table::version), change.transaction.metadata().clone());
        serde_json::to_string(&plan).map_err(Error::wrap)
    }

    /// Writes `batches` to files of their own, which no reader sees yet.
    pub async fn part(
        &self,
        plan: &str,
        batches: impl Stream<Item = impl IntoBatch>,
    ) -> Result<String> {
        let (base, metadata): Plan = serde_json::from_str(plan).map_err(Error::wrap)?;
        let mut transaction = Transaction::defined_as(&self.log, metadata)?;
        let rules = Rules::new(&mut transaction, self.options.rule_evaluator(), |_| true)?;
        let purpose = PipelineOptions {
            rules,
            creates_table: base.is_none(),
            is_part: true,
            ..PipelineOptions::default()
        };
        let mut pipeline =
            Pipeline::new(self.log.location(), &mut transaction, purpose, &self.options)?;
        let files = async {
            pipeline
                .write(batches.map(|batch| Ok((RowAction::Inserted, batch.into_batch()?))))
                .await?;
            pipeline.finish().await
        };
        let NewFiles { data, data_bytes, inserted, .. } = match files.await {
            Ok(files) => files,
            Err(error) => {
                pipeline.discard().await;
                return Err(error);
            }
        };
        let part: Part = (data.iter().map(NewFile::to_json).collect(), data_bytes, inserted);
        serde_json::to_string(&part).map_err(Error::wrap)
    }

    /// Makes `parts` visible in one commit, or removes their files if it is known not to land.
    pub async fn commit(&self, plan: &str, parts: &[String]) -> Result<Written> {
        let outcome = Box::pin(self.try_commit(plan, parts)).await;
        match &outcome {
            Ok(written) if written.is_committed() => {}
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {}
            _ => self.discard(parts).await?,
        }
        outcome
    }

    /// Removes the files of `parts`, which must never have been given to [`commit`](Self::commit).
    /// Any that stay are for VACUUM.
    pub async fn discard(&self, parts: &[String]) -> Result<()> {
        let (store, files) = (self.log.location().store(), files_of(parts)?.data);
        let paths = files.iter().map(|file| file.path(&self.log)).collect::<Result<Vec<_>, _>>()?;
        let writes: HashSet<_> = paths.iter().filter_map(creation_marker::write_of).collect();
        let delete = |path| async move { store.delete(&path).await.is_ok() };
        let deleted = stream::iter(paths).map(delete).buffer_unordered(CONCURRENT_DELETES);
        // A file that stays still needs its marker, or it would be taken for a user's.
        if deleted.fold(true, async |all, is_gone| all && is_gone).await {
            let root = self.log.location().root();
            let markers = writes.into_iter().map(|write| creation_marker::path(root, write));
            stream::iter(markers).map(delete).buffer_unordered(CONCURRENT_DELETES).count().await;
        }
        Ok(())
    }

    async fn try_commit(&self, plan: &str, parts: &[String]) -> Result<Written> {
        let (version, metadata): Plan = serde_json::from_str(plan).map_err(Error::wrap)?;
        let base = match version {
            Some(version) => {
                Some(Table::new(self.log.at_version(version).await?, runtime::current()?))
            }
            None => None,
        };
        let mut change = self.change(base.as_ref()).await?;
        change.transaction.assume(metadata)?;
        insert::run(change, stream::empty(), files_of(parts)?).await
    }

    async fn change<'a>(&'a self, base: Option<&'a Table>) -> Result<Change<'a>> {
        let Self { log, mode, schema, options } = self;
        match base {
            Some(table) => Box::pin(Change::of_existing(table, *mode, Some(schema), options)).await,
            None => Change::of_missing(log, *mode, schema, options),
        }
    }
}

fn files_of(parts: &[String]) -> Result<NewFiles> {
    let mut all = NewFiles::default();
    for part in parts {
        let (files, data_bytes, inserted): Part =
            serde_json::from_str(part).map_err(Error::wrap)?;
        let data = files.iter().map(|file| NewFile::from_json(file).map_err(Error::wrap));
        all.extend(NewFiles {
            data: data.collect::<Result<_>>()?,
            data_bytes,
            inserted,
            ..NewFiles::default()
        });
    }
    Ok(all)
}
