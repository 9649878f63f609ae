//! Turns a request into a stream of morsels: which files, which row groups, which bytes.
//!
//! Each stage runs a little ahead of the next, so that waiting overlaps with decoding, and only a
//! little, so that memory is bounded and a runtime filter that tightens still spares most reads.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::datatypes::DataType;
use futures::future::{self, BoxFuture};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use parquet::file::page_index::offset_index::PageLocation;
use photic_expr::source::{Morsel, Morsels, ScanRequest};
use photic_kernels::context::{Context, FastPath};
use photic_kernels::memory::Reservation;
use photic_kernels::vector::{Flat, Vector};

use crate::adapt::{self, Mismatch};
use crate::ahead::{Read, read_ahead};
use crate::claim::claims;
use crate::deleted::DeletedRows;
use crate::error::Fault;
use crate::filter::Tests;
use crate::footer::{FileColumn, Footer, REMOTE_GUESS_BYTES, chunk_bytes};
use crate::listing::{FOOTERS_AHEAD, Listing};
use crate::morsel::RowGroupMorsel;
use crate::overlay::Extra;
use crate::prune::{self, Condition, LogZones, Zone};
use crate::storage::{AtHand, Stored};
use crate::{Error, Result};

/// Row groups being fetched however large they are, beyond one for each worker.
const SPARE_FETCHES: usize = 2;

/// What all the morsels of one scan share.
#[derive(Debug)]
pub(crate) struct Scan {
    pub(crate) listing: Arc<Listing>,
    pub(crate) request: ScanRequest,
    /// Every table column that is returned or tested, in ascending order.
    pub(crate) columns: Vec<usize>,
    pub(crate) tests: Tests,
    pub(crate) condition: Condition,
    pub(crate) pruned_columns: Vec<usize>,
    pub(crate) searched_columns: Vec<usize>,
    log_zones: LogZones,
}

impl Scan {
    pub(crate) fn start(
        listing: Arc<Listing>,
        request: ScanRequest,
    ) -> photic_kernels::Result<Morsels> {
        let prunes = request.options.allows(FastPath::Pruning);
        let filter = request.filter.as_ref();
        let condition = if prunes {
            Condition::new(filter, &request.runtime_filters)
        } else {
            Condition::ALWAYS
        };
        let tests = Tests::new(&request)?;
        let mut columns: Vec<_> = request.columns.iter().copied().chain(tests.columns()).collect();
        columns.sort_unstable();
        columns.dedup();
        let pruned_columns = condition.columns();
        let log_zones = LogZones::new(listing.logged(), &pruned_columns)?;

        listing.overlay.searches.iter().for_each(|searches| searches.note(&request));
        let mut files: Vec<_> = match (listing.logged(), filter) {
            _ if let Some(order) = &listing.overlay.order => order.to_vec(),
            (Some(files), Some(filter)) if prunes => {
                let cx = Context::new(request.options);
                prune::matching_partitions(&cx, files, filter).ones().collect()
            }
            _ => (0..listing.len()).collect(),
        };
        request.counters.files_total.fetch_add(listing.len() as u64, Relaxed);
        let searched_columns = condition.searched_columns();
        let scan = Self {
            listing,
            request,
            columns,
            tests,
            condition,
            pruned_columns,
            searched_columns,
            log_zones,
        };
        if let Some(logged) = scan.listing.logged() {
            files = logged.select(&files, |file| scan.may_match(file));
            if scan.listing.overlay.order.is_none() {
                logged.sort_oldest_first(&mut files);
            }
        }
        scan.request.counters.files_chosen.fetch_add(files.len() as u64, Relaxed);
        Ok(Arc::new(scan).morsels(files))
    }

    fn morsels(self: Arc<Self>, files: Vec<usize>) -> Morsels {
        let (workers, mut options) = (self.request.workers.max(1), self.request.options);
        if self.listing.overlay.order.is_some() {
            // Stolen rows would come after those of later row groups.
            options = options.without(FastPath::WorkStealing);
        }
        let limit = self.request.memory.limit();
        let bytes = (!self.listing.is_on_disk()).then_some(REMOTE_GUESS_BYTES);
        let opening = move |file| Ok(Read { bytes, outcome: self.clone().open(file) });
        let groups = read_ahead(stream::iter(files).map(opening), FOOTERS_AHEAD, limit)
            .try_filter_map(future::ok)
            .map_ok(|file| stream::iter(file.matching_groups()).map(Ok::<_, Error>))
            .try_flatten()
            .map_ok(|group| Read { bytes: group.remote_bytes(), outcome: group.prepare() });
        let groups = read_ahead(groups, workers + SPARE_FETCHES, limit).try_filter_map(future::ok);
        let morsel = |claim| Box::new(RowGroupMorsel::new(claim)) as Box<dyn Morsel>;
        claims(groups.boxed(), options).map_ok(morsel).err_into().boxed()
    }

    pub(crate) fn data_type(&self, column: usize) -> &DataType {
        self.listing.schema.field(column).data_type()
    }

    pub(crate) fn column_name(&self, column: usize) -> &str {
        self.listing.schema.field(column).name()
    }

    /// Where a table column is in `columns`.
    pub(crate) fn slot(&self, column: usize) -> usize {
        self.columns.partition_point(|&other| other < column)
    }

    fn may_match(&self, file: usize) -> bool {
        self.condition.may_hold(&|column| self.log_zones.zone(file, column))
    }

    /// Opens a file, unless it has been ruled out since the scan began.
    async fn open(self: Arc<Self>, index: usize) -> Result<Option<Arc<OpenFile>>> {
        if !self.may_match(index) {
            return Ok(None);
        }
        let Self { listing, request, .. } = self.as_ref();
        let opening = listing.open(index, request.counters.clone());
        let ((stored, footer), deleted) = futures::try_join!(opening, listing.deleted_rows(index))?;
        let rows = footer.first_row(footer.groups().end);
        let deleted = listing.overlay.skipped(index, rows, deleted);
        let deleted = deleted.map(|positions| DeletedRows::new(positions, &footer)).transpose();
        let deleted = deleted.map_err(|fault| fault.in_file(&listing.describe(index)))?;
        let origins = self.columns.iter().map(|&column| self.origin(index, &footer, column));
        let origins = origins.collect::<Result<_>>()?;
        Ok(Some(Arc::new(OpenFile { scan: self, index, stored, footer, origins, deleted })))
    }

    fn origin(&self, file: usize, footer: &Footer, column: usize) -> Result<Origin> {
        let (name, wanted) = (self.column_name(column), self.data_type(column));
        if let Some(Extra::Position) = self.listing.extra(column) {
            return Ok(Origin::Position);
        }
        if let Some(values) = self.listing.partition_values(column)? {
            let value = Flat::import(&Context::default(), &values.slice(file, 1));
            let value =
                value.map_err(|cause| Fault::from(cause).in_file(&self.listing.describe(file)))?;
            return Ok(Origin::Constant(Arc::new(value)));
        }
        let Some(stored) = self.listing.stored_column(footer, column) else {
            return Ok(Origin::Constant(Arc::new(Flat::nulls(wanted, 1))));
        };
        let physical = self.listing.physical_schema.field(column);
        let Err(mismatch) = adapt::check(&stored.data_type, physical, self.listing.matching) else {
            return Ok(Origin::Stored(stored));
        };
        let (file, column) = (self.listing.describe(file), name.to_owned());
        Err(match mismatch {
            Mismatch::ShreddedVariant => Error::Shredded { file, column },
            Mismatch::Type => {
                let (found, wanted) = (stored.data_type.into(), wanted.clone().into());
                Error::WrongType { file, column, found, wanted }
            }
        })
    }
}

/// Where a table column's values come from, for one file.
#[derive(Debug)]
pub(crate) enum Origin {
    /// A partition value, or NULL for a column that was added after the file was written.
    Constant(Arc<Flat>),
    Stored(FileColumn),
    Position,
}

/// A file that a scan could not rule out unopened.
#[derive(Debug)]
pub(crate) struct OpenFile {
    pub(crate) scan: Arc<Scan>,
    index: usize,
    pub(crate) stored: Arc<Stored>,
    pub(crate) footer: Arc<Footer>,
    /// One for each of the scan's columns.
    pub(crate) origins: Vec<Origin>,
    pub(crate) deleted: Option<DeletedRows>,
}

impl OpenFile {
    pub(crate) fn stored_column(&self, column: usize) -> Option<&FileColumn> {
        if let Origin::Stored(stored) = &self.origins[self.scan.slot(column)] {
            Some(stored)
        } else {
            None
        }
    }

    pub(crate) fn zone(&self, group: usize, column: usize) -> Zone {
        match &self.origins[self.scan.slot(column)] {
            Origin::Constant(value) => Zone::constant(value.value(0)),
            Origin::Position => Zone::UNKNOWN,
            Origin::Stored(stored) => {
                Zone::of_chunk(&self.footer, group, stored, self.scan.data_type(column))
            }
        }
    }

    /// Planners trust NOT NULL, so a file that breaks it is stopped here.
    pub(crate) fn check_nulls(&self, cx: &Context, column: usize, values: &Vector) -> Result<()> {
        let field = self.scan.listing.schema.field(column);
        if field.is_nullable() || values.validity(cx).is_none_or(|valid| valid.all()) {
            return Ok(());
        }
        let file = self.scan.listing.describe(self.index);
        Err(Error::UnexpectedNull { file, column: field.name().clone() })
    }

    pub(crate) fn error(&self, fault: Fault) -> Error {
        fault.in_file(&self.scan.listing.describe(self.index))
    }

    fn may_match(&self, group: usize) -> bool {
        let rows = self.footer.rows_in(group);
        rows > 0
            && !self.deleted.as_ref().is_some_and(|deleted| deleted.covers(group, 0..rows))
            && self.scan.condition.may_hold(&|column| self.zone(group, column))
    }

    fn matching_groups(self: Arc<Self>) -> Vec<Unread> {
        let groups: Vec<_> = self.footer.groups().filter(|&group| self.may_match(group)).collect();
        let counters = &self.scan.request.counters;
        // Without a log, the footer is what rules a file out.
        if self.scan.listing.logged().is_some() || !groups.is_empty() {
            counters.files_read.fetch_add(1, Relaxed);
            counters.row_groups_total.fetch_add(self.footer.groups().len() as u64, Relaxed);
        }
        let unread = |group| Unread { file: self.clone(), group, is_counted: false.into() };
        groups.into_iter().map(unread).collect()
    }

    fn leaves(&self) -> impl Iterator<Item = usize> {
        let columns = self.scan.columns.iter().filter_map(|&column| self.stored_column(column));
        columns.flat_map(|stored| stored.leaves.clone())
    }
}

/// A row group that a worker can decode without waiting.
#[derive(Clone, Debug)]
pub(crate) enum RowGroup {
    /// On local disk, and so left for the worker to read.
    OnDisk(Arc<Unread>),
    Fetched(Arc<Fetched>),
}

impl RowGroup {
    /// The number of rows, before any pruning.
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::OnDisk(unread) => unread.file.footer.rows_in(unread.group),
            Self::Fetched(fetched) => fetched.file.footer.rows_in(fetched.group),
        }
    }

    /// None if the file's indexes rule out every row.
    pub(crate) fn fetched(&self) -> Result<Option<Arc<Fetched>>> {
        match self {
            Self::OnDisk(unread) => {
                let fetched = unread.fetch().now_or_never().expect("local reads never wait");
                Ok(fetched.map_err(|fault| unread.file.error(fault))?.map(Arc::new))
            }
            Self::Fetched(fetched) => Ok(Some(fetched.clone())),
        }
    }
}

/// A row group that its statistics do not rule out.
#[derive(Debug)]
pub(crate) struct Unread {
    file: Arc<OpenFile>,
    group: usize,
    /// Whether one of the workers that share it has counted it as read.
    is_counted: AtomicBool,
}

/// What is left of a row group after pruning, with its bytes at hand.
#[derive(Debug)]
pub(crate) struct Fetched {
    pub(crate) file: Arc<OpenFile>,
    pub(crate) group: usize,
    /// Ascending stretches of the row group's rows; at least one.
    pub(crate) rows: Vec<Range<usize>>,
    /// By leaf. Where these are known, only the pages that overlap `rows` may be at hand.
    pub(crate) locations: HashMap<usize, Vec<PageLocation>>,
    pub(crate) bytes: Arc<AtHand>,
    _memory: Reservation,
}

impl Unread {
    /// The most that fetching the group brings into memory, unless it is on disk.
    fn remote_bytes(&self) -> Option<u64> {
        let Self { file, group, .. } = self;
        let size = |leaf| file.footer.chunk(*group, leaf).compressed_size().unsigned_abs();
        (!file.stored.is_on_disk()).then(|| file.leaves().map(size).fold(0, u64::saturating_add))
    }

    /// Starts any waiting that the group needs, unless it has been ruled out by now.
    fn prepare(self) -> BoxFuture<'static, Result<Option<RowGroup>>> {
        let file = self.file.clone();
        if !file.may_match(self.group) {
            return future::ok(None).boxed();
        }
        if file.stored.is_on_disk() {
            return future::ok(Some(RowGroup::OnDisk(Arc::new(self)))).boxed();
        }
        let fetching = file.stored.spawn(async move { self.fetch().await });
        let group = |fetched| RowGroup::Fetched(Arc::new(fetched));
        fetching.map(move |fetched| Ok(fetched.map_err(|f| file.error(f))?.map(group))).boxed()
    }

    /// Prunes by the file's indexes, and gets the pages that remain.
    async fn fetch(&self) -> Result<Option<Fetched>, Fault> {
        let Self { file, group, .. } = self;
        if !prune::passes_bloom_filters(file, *group).await? {
            return Ok(None);
        }
        let rows = prune::matching_rows(file, *group).await?;
        let Some(first) = rows.first() else { return Ok(None) };
        if !self.is_counted.swap(true, Relaxed) {
            file.scan.request.counters.row_groups_read.fetch_add(1, Relaxed);
        }

        let (leaves, group_rows): (Vec<_>, _) =
            (file.leaves().collect(), file.footer.rows_in(*group));
        let mut locations = HashMap::new();
        if first.len() < group_rows {
            locations.extend(prune::page_locations(file, *group, &leaves).await?);
        }
        let mut ranges = Vec::new();
        for leaf in leaves {
            let chunk = chunk_bytes(file.footer.chunk(*group, leaf))?;
            let Some(pages) = locations.get(&leaf) else {
                ranges.push(chunk);
                continue;
            };
            let dictionary = chunk.start..pages[0].offset as u64;
            ranges.push(dictionary);
            for (page, held) in pages.iter().zip(prune::page_rows(pages, group_rows)) {
                let next = rows.get(rows.partition_point(|rows| rows.end <= held.start));
                if next.is_some_and(|rows| rows.start < held.end) {
                    ranges.push(
                        page.offset as u64..page.offset as u64 + page.compressed_page_size as u64,
                    );
                }
            }
        }
        let held =
            ranges.iter().filter(|range| !file.stored.is_on_disk() && file.stored.holds(range));
        let held = held.map(|range| (range.end - range.start) as usize).sum();
        let _memory = Reservation::new(&file.scan.request.memory, held);
        let bytes = Arc::new(file.stored.fetch(ranges).await?);
        Ok(Some(Fetched { file: file.clone(), group: *group, rows, locations, bytes, _memory }))
    }
}
