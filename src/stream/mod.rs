//! Streams one table into another, exactly once.
//!
//! Each micro-batch is one commit, which holds its rows and the [`offset`] at which it ends. Each
//! starts from the offset that the target has then, so there is no other state to lose.

mod offset;
mod options;
mod rewind;

use arrow::datatypes::Schema;
use futures::Stream;
use photic_operators::Plan;
use photic_store::Location;
use photic_store::runtime::within;
use photic_txlog::{LogRange, Offset, StreamMode, Tail, Version};

pub use self::options::StreamOptions;
use self::rewind::Rewind;
use crate::constraints::allowing_nulls;
use crate::read::{feed, plan_over, source_of};
use crate::{
    Error, ErrorKind, IntoBatch, IntoLocation, Merge, Result, Table, WriteMode, WriteOptions,
    Written,
};

/// The rows of a source table that a target table has yet to take. See [`Table::stream_to`].
#[derive(Debug)]
pub struct TableStream {
    options: StreamOptions,
    source: Table,
    tail: Tail,
    location: Location,
    /// None until it exists.
    target: Option<Table>,
    /// The id and version of the target when its commits were last looked through, and the outcome.
    rewind: Option<(String, Version, Rewind)>,
}

impl Table {
    /// Starts a stream of this table into the one at `target`, or goes on with it.
    pub fn stream_to(
        &self,
        target: impl IntoLocation,
        options: &StreamOptions,
    ) -> Result<TableStream> {
        if options.app_id.is_empty() {
            return Err(Error::invalid("a stream's app id is empty; give it a name".into()));
        }
        let (source, tail) = (self.clone(), Tail::new(options.tail.clone()));
        let (location, options) = (target.into_location()?, options.clone());
        Ok(TableStream { options, source, tail, location, target: None, rewind: None })
    }
}

impl TableStream {
    /// The next micro-batch, or None if the target has all that there is for now.
    ///
    /// One that is dropped, or that fails to commit, comes again.
    pub async fn next_batch(&mut self) -> Result<Option<MicroBatch<'_>>> {
        let next = within(&self.source.runtime().clone(), self.read()).await?;
        let Some((number, LogRange { table, feed, end })) = next else { return Ok(None) };
        let rows = match self.options.tail.mode {
            StreamMode::ChangeFeed => feed::plan(&table, feed, self.source.runtime())?,
            _ => plan_over(&source_of(&table, feed.files, self.source.runtime()))?,
        };
        Ok(Some(MicroBatch { stream: self, number, rows, end }))
    }

    async fn read(&mut self) -> Result<Option<(i64, LogRange)>> {
        self.refresh_target().await?;
        Box::pin(self.find_rewind()).await?;
        // A backlog is read to its end first, so that a busy source cannot put that end off.
        let known = self.source.version();
        if self.stored().is_ok_and(|it| it.is_some_and(|offset| offset.version <= known))
            && let Ok(next) = self.read_known().await
        {
            return Ok(next);
        }
        // After a failure too, since the newest version tells best what has become of the source.
        self.source.refresh().await?;
        self.read_known().await
    }

    async fn read_known(&mut self) -> Result<Option<(i64, LogRange)>> {
        let offset = self.stored()?;
        // The numbers go on after a rewind, since one that has been used is a duplicate.
        let last =
            self.target.as_ref().and_then(|it| it.snapshot().last_batch(&self.options.app_id));
        let range = self.tail.read(self.source.snapshot(), offset).await?;
        Ok(range.map(|range| (last.map_or(0, |last| last.saturating_add(1)), range)))
    }

    async fn refresh_target(&mut self) -> Result<()> {
        if let Some(target) = &mut self.target {
            return target.refresh().await;
        }
        self.target = match self.options.target.open(&self.location).await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            opened => Some(opened?),
        };
        Ok(())
    }

    async fn find_rewind(&mut self) -> Result<()> {
        let Some(target) = self.target.as_ref().map(Table::snapshot) else { return Ok(()) };
        let (id, version) = (&target.metadata().id, target.version());
        let first = match self.rewind.as_ref().filter(|(seen, ..)| seen == id) {
            Some((_, seen, _)) if *seen == version => return Ok(()),
            Some((_, seen, Rewind::No)) if *seen < version => seen + 1,
            _ => 0,
        };
        let rewind = rewind::find(&self.options, target, first).await?;
        self.rewind = Some((id.clone(), version, rewind));
        Ok(())
    }

    fn stored(&self) -> Result<Option<Offset>> {
        let Some(target) = &self.target else { return Ok(None) };
        let (source, target) = (self.source.snapshot(), target.snapshot());
        if source.metadata().id == target.metadata().id
            && source.location().url() == target.location().url()
        {
            let cause = format!("{} cannot be streamed into itself", self.location);
            return Err(Error::invalid(format!("{cause}; choose another target")));
        }
        offset::check_kept(target)?;
        match &self.rewind {
            Some((.., Rewind::ToStart)) => Ok(None),
            Some((.., Rewind::To(restored))) => {
                offset::stored(&self.options.app_id, source, restored)
            }
            _ => offset::stored(&self.options.app_id, source, target),
        }
    }
}

/// Some of a source's rows, and the right to commit once for them.
#[derive(Debug)]
#[must_use = "a micro-batch comes again until it is committed"]
pub struct MicroBatch<'a> {
    stream: &'a mut TableStream,
    number: i64,
    rows: Plan,
    end: Offset,
}

impl MicroBatch<'_> {
    /// A plan that reads the rows, to build a query on. There may be none.
    pub fn query(&self) -> Plan {
        self.rows.clone()
    }

    /// The last version of the source that it reads from.
    pub fn source_version(&self) -> Version {
        self.end.last_read()
    }

    /// Whether it ends the backlog: all that the source had when the last one ended.
    pub fn is_last(&self) -> bool {
        self.end.version > self.stream.source.version()
    }

    /// Appends the rows of `plan` to the target, which is created if it is missing. In
    /// [`StreamMode::Complete`] they overwrite it.
    pub async fn write(self, plan: &Plan, options: &WriteOptions) -> Result<Written> {
        let fields = plan.schema().fields().iter().map(allowing_nulls);
        let schema = Schema::new(fields.collect::<Vec<_>>());
        self.write_batches(&schema, options.executor.run(plan)?, options).await
    }

    /// [`write`](Self::write), for rows that something else has computed.
    pub async fn write_batches(
        self,
        schema: &Schema,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        let mode = match self.mode() {
            StreamMode::Complete => WriteMode::Overwrite,
            _ => WriteMode::Append,
        };
        let options = self.marking(options);
        if let Some(target) = &mut self.stream.target {
            return target.write(mode, schema, batches, &options).await;
        }
        let write = options.write(&self.stream.location, mode, schema, batches);
        let written = within(self.stream.source.runtime(), write).await?;
        self.stream.target = Some(written.table().clone());
        Ok(written)
    }

    /// Merges into the target, which must exist.
    pub async fn merge(self, merge: &Merge, options: &WriteOptions) -> Result<Written> {
        let options = self.marking(options);
        let Some(target) = &mut self.stream.target else {
            let message = format!("{} is not a Delta table; create it first", self.stream.location);
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        target.merge(merge, &options).await
    }
}

/// For a host that commits by its own statements.
impl MicroBatch<'_> {
    /// What the stream reads of its source.
    pub fn mode(&self) -> StreamMode {
        self.stream.options.tail.mode
    }

    /// The table that the stream reads.
    pub fn source(&self) -> &Table {
        &self.stream.source
    }

    /// The version that the offset was read from, and that the change must start from.
    pub fn target(&self) -> Option<&Table> {
        self.stream.target.as_ref()
    }

    /// `options`, made to commit this micro-batch at most once.
    pub fn marking(&self, options: &WriteOptions) -> WriteOptions {
        let TableStream { options: own, source, .. } = &*self.stream;
        let mut options = options.clone().batch(&own.app_id, self.number).pinned();
        options.marks = offset::marks(&own.app_id, source.snapshot(), self.end);
        options.merge_schema |= own.tail.allows_schema_changes;
        options.input_at(source, self.source_version())
    }
}
