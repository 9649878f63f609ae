//! Turns streams of batches into data files and change files.
//!
//! ```text
//! batches -> conform, check and split (rayon, a batch) -+-> data `output`
//!                                                       '-> change feed `output`
//! ```
//!
//! Each rayon stage runs several tasks at once but delivers them in order, which keeps the order of
//! the rows. Their queues are short, so a slow store slows the input instead of filling memory.

use std::pin::pin;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use futures::{Stream, TryStreamExt};
use photic_kernels::memory::Reservation;
use photic_store::{Location, OrderedTasks};
use photic_txlog::{NewFile, Transaction};

use super::files::FileLayout;
use super::intake::InputSlice;
use super::numbering::Sequence;
use super::options::WriteOptions;
use super::output::Output;
use super::partition::{Partitioned, Partitioner, take_local_times};
use super::statistics::Indexed;
use crate::Result;
use crate::constraints::{Rules, conform};
use crate::read::CHANGE_TYPE;
use crate::read::numbers;

/// What a change does with some rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RowAction {
    Inserted,
    /// The new forms of updated rows.
    Updated,
    /// Their old forms.
    Replaced,
    Deleted,
    /// They only move to another file.
    Copied,
}

impl RowAction {
    fn change_type(self) -> Option<&'static str> {
        match self {
            Self::Inserted => Some("insert"),
            Self::Updated => Some("update_postimage"),
            Self::Replaced => Some("update_preimage"),
            Self::Deleted => Some("delete"),
            Self::Copied => None,
        }
    }
}

/// What a pipeline is for, beyond the table's own definition.
#[derive(Default)]
pub(crate) struct PipelineOptions {
    pub(crate) rules: Rules,
    /// Whether rows come from the table's files, and so bring their ids.
    pub(crate) moves_rows: bool,
    /// Whether changes are written to the feed, if the table has one.
    pub(crate) feeds: bool,
    /// Whether the caller ends the files, so that the target size is only a safeguard.
    pub(crate) is_clustered: bool,
    /// Whether the table has no commit yet.
    pub(crate) creates_table: bool,
    /// Whether other pipelines write for the same commit.
    pub(crate) is_part: bool,
}

pub(crate) struct Pipeline<'a> {
    options: &'a WriteOptions,
    splitter: Arc<Splitter>,
    splitting: OrderedTasks<Result<Split>>,
    data: Output<'a>,
    feed: Option<Output<'a>>,
    sequences: Vec<Sequence>,
    has_fed: bool,
    inserted: u64,
}

/// The files of a pipeline.
#[derive(Default)]
pub(crate) struct NewFiles {
    pub(crate) data: Vec<NewFile>,
    pub(crate) changes: Vec<NewFile>,
    pub(crate) data_bytes: u64,
    pub(crate) inserted: u64,
    /// The last number that they have in each identity column that was filled in.
    pub(crate) high_water_marks: Vec<(String, i64)>,
}

impl NewFiles {
    pub(crate) fn extend(&mut self, more: Self) {
        self.data.extend(more.data);
        self.changes.extend(more.changes);
        self.data_bytes += more.data_bytes;
        self.inserted += more.inserted;
        self.high_water_marks.extend(more.high_water_marks);
    }
}

struct Splitter {
    rules: Rules,
    /// The table's columns, and then those that track its rows if they are stored.
    schema: SchemaRef,
    data: Partitioner,
    /// The table's columns, and then the type of change.
    feed: Option<(SchemaRef, Partitioner)>,
}

#[derive(Default)]
struct Split {
    data: Option<Partitioned>,
    feed: Option<Partitioned>,
    ends_files: bool,
    /// Covers the rows until an output has them.
    _memory: Option<Reservation>,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(
        location: &Location,
        transaction: &mut Transaction,
        purpose: PipelineOptions,
        options: &'a WriteOptions,
    ) -> Result<Self> {
        let tracking = transaction.metadata().row_tracking_columns().filter(|_| purpose.moves_rows);
        let tracking = tracking.into_iter().flatten();
        let tracking: Vec<_> = tracking.map(|name| field(name, DataType::Int64)).collect();
        if !tracking.is_empty() {
            transaction.keep_row_ids();
        }
        let target_bytes = options.file_bytes(transaction.metadata());
        let layout = FileLayout {
            location: location.clone(),
            folder: "",
            target_bytes: target_bytes.saturating_mul(if purpose.is_clustered { 2 } else { 1 }),
            indexed: Indexed::of(transaction, purpose.is_clustered),
            bloom_filters: bloom_filters(transaction),
            private_columns: tracking.len() + stored_keys(transaction).len(),
            creates_table: purpose.creates_table,
            hudi: transaction.hudi_instant(),
        };

        let (schema, data) = with_columns(transaction, &tracking)?;
        let feeds = purpose.feeds && transaction.has_change_feed();
        let change_type = [field(CHANGE_TYPE, DataType::Utf8View)];
        let feed = feeds.then(|| with_columns(transaction, &change_type)).transpose()?;
        let feed_output = |(_, feed): &(_, Partitioner)| {
            let layout = FileLayout { folder: "_change_data/", ..layout.clone() };
            Output::new(
                FileLayout { indexed: Indexed::First(0), bloom_filters: Vec::new(), ..layout },
                feed.file_schema(),
                options,
            )
        };
        Ok(Self {
            options,
            feed: feed.as_ref().map(feed_output).transpose()?,
            data: Output::new(layout, data.file_schema(), options)?,
            splitter: Arc::new(Splitter { rules: purpose.rules, schema, data, feed }),
            splitting: OrderedTasks::new(options.compute_pool()),
            sequences: Sequence::all_of(transaction.metadata(), purpose.is_part),
            has_fed: false,
            inserted: 0,
        })
    }

    /// Takes every row of `batches`. New ones must meet the table's rules.
    pub(crate) async fn write(
        &mut self,
        batches: impl Stream<Item = Result<(RowAction, RecordBatch)>>,
    ) -> Result<()> {
        let mut batches = pin!(batches);
        while let Some((action, batch)) = batches.try_next().await? {
            self.push(action, &batch).await?;
        }
        Ok(())
    }

    /// Copies rows and returns their number. Their last column is no part of them: `cell` turns it
    /// into a number, and files end wherever that changes. It must not fall within a batch.
    pub(crate) async fn copy(
        &mut self,
        batches: impl Stream<Item = Result<RecordBatch>>,
        cell: impl Fn(i64) -> usize,
    ) -> Result<u64> {
        let (mut batches, mut current, mut rows) = (pin!(batches), None, 0);
        while let Some(batch) = batches.try_next().await? {
            let last = batch.num_columns() - 1;
            let (keys, data) = (numbers(&batch, last), batch.project(&Vec::from_iter(0..last))?);
            let mut start = 0;
            while let Some(own) = keys.get(start).map(|&key| cell(key)) {
                if current.replace(own).is_some_and(|before| before != own) {
                    self.end_files().await?;
                }
                let len = keys[start..].partition_point(|&key| cell(key) == own);
                self.push(RowAction::Copied, &data.slice(start, len)).await?;
                start += len;
            }
            rows += keys.len() as u64;
        }
        Ok(rows)
    }

    pub(crate) async fn push(&mut self, action: RowAction, batch: &RecordBatch) -> Result<()> {
        let mut batch = batch.clone();
        if action == RowAction::Inserted {
            self.inserted += batch.num_rows() as u64;
            batch = self.sequences.iter_mut().try_fold(batch, |rows, it| it.number(rows))?;
        } else if action == RowAction::Updated {
            self.sequences.iter().try_for_each(|it| it.check_update(&batch))?;
        }
        self.has_fed |= self.feed.is_some() && action != RowAction::Copied && batch.num_rows() > 0;
        for piece in InputSlice::cut(&batch, self.options, self.splitting.capacity()) {
            let splitter = self.splitter.clone();
            let split = move || {
                let (rows, memory) = piece.into_rows()?;
                Ok(Split { _memory: Some(memory), ..splitter.split(action, &rows)? })
            };
            self.enqueue(split).await?;
        }
        Ok(())
    }

    /// Makes later rows start new data files.
    pub(crate) async fn end_files(&mut self) -> Result<()> {
        self.enqueue(|| Ok(Split { ends_files: true, ..Split::default() })).await
    }

    /// Whether the feed has a row. It must then have all the commit's changes.
    pub(crate) fn has_fed(&self) -> bool {
        self.has_fed
    }

    /// Writes the rows that wait, and returns the files, now durable.
    pub(crate) async fn finish(&mut self) -> Result<NewFiles> {
        while let Some(oldest) = self.splitting.pop().await {
            self.deliver(oldest?).await?;
        }
        let (data, data_bytes) = self.data.finish().await?;
        let changes = match &mut self.feed {
            Some(feed) => feed.finish().await?.0,
            None => Vec::new(),
        };
        let high_water_marks = self.sequences.iter().filter_map(Sequence::mark).collect();
        Ok(NewFiles { data, changes, data_bytes, inserted: self.inserted, high_water_marks })
    }

    /// Removes the files, which must be known not to be in the log.
    pub(crate) async fn discard(self) {
        drop(self.splitting);
        for output in [self.data].into_iter().chain(self.feed) {
            output.discard().await;
        }
    }

    async fn enqueue(
        &mut self,
        work: impl FnOnce() -> Result<Split> + Send + 'static,
    ) -> Result<()> {
        match self.splitting.push(work).await {
            Some(oldest) => self.deliver(oldest?).await,
            None => Ok(()),
        }
    }

    async fn deliver(&mut self, Split { data, feed, ends_files, _memory }: Split) -> Result<()> {
        if let Some(rows) = data {
            self.data.push(rows).await?;
        }
        if let Some((output, rows)) = self.feed.as_mut().zip(feed) {
            output.push(rows).await?;
        }
        if ends_files { self.data.end_files().await } else { Ok(()) }
    }
}

impl Splitter {
    fn split(&self, action: RowAction, input: &RecordBatch) -> Result<Split> {
        let (input, local_times) = &take_local_times(input)?;
        let rows = if matches!(action, RowAction::Inserted | RowAction::Updated) {
            let rows = self.rules.complete(input, &self.schema)?;
            self.rules.check(input.schema_ref(), &rows).map(|()| rows)?
        } else {
            conform(input, &self.schema)?
        };
        let mut split = Split::default();
        if !matches!(action, RowAction::Replaced | RowAction::Deleted) {
            split.data = Some(self.data.split(&rows, local_times)?);
        }
        if let Some(((schema, feed), change_type)) = self.feed.as_ref().zip(action.change_type()) {
            let types = std::iter::repeat_n(change_type, rows.num_rows());
            let types: ArrayRef = Arc::new(StringViewArray::from_iter_values(types));
            let own = rows.columns()[..schema.fields().len() - 1].iter().cloned();
            let changes = RecordBatch::try_new(schema.clone(), own.chain([types]).collect())?;
            split.feed = Some(feed.split(&changes, local_times)?);
        }
        Ok(split)
    }
}

fn field(name: &str, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type, true))
}

/// The table's columns and then `more`, which files know by their own names.
fn with_columns(table: &Transaction, more: &[FieldRef]) -> Result<(SchemaRef, Partitioner)> {
    let extended = |schema: &Schema| Schema::new([&schema.fields()[..], more].concat());
    let (schema, physical) = (extended(table.schema()), extended(table.physical_schema()));
    let partitioner =
        Partitioner::new(&schema, &physical, table.partition_columns(), stored_keys(table))?;
    Ok((schema.into(), partitioner))
}

/// The partition columns that files hold too, after all the others.
fn stored_keys(table: &Transaction) -> &[String] {
    if table.metadata().stores_partition_columns() { table.partition_columns() } else { &[] }
}

fn bloom_filters(table: &Transaction) -> Vec<(String, f64)> {
    let physical = |(name, chance): (String, f64)| {
        Some((
            table.physical_schema().field(table.schema().index_of(&name).ok()?).name().clone(),
            chance,
        ))
    };
    table.metadata().bloom_filters().into_iter().filter_map(physical).collect()
}
