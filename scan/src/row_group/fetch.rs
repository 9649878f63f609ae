//! Prunes a row group by the file's indexes, and gets the bytes that remain.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use futures::future::{self, BoxFuture};
use hashbrown::HashMap;
use parquet::file::page_index::offset_index::PageLocation;
use photic_kernels::memory::Reservation;

use super::bloom_filters::passes_bloom_filters;
use super::page_index::{matching_rows, page_locations, page_rows};
use crate::Result;
use crate::error::Fault;
use crate::footer::chunk_bytes;
use crate::open_file::OpenFile;
use crate::storage::FetchedBytes;

impl OpenFile {
    pub(crate) fn matching_groups(self: Arc<Self>) -> Vec<Unread> {
        let groups: Vec<_> = self.footer.groups().filter(|&group| self.may_match(group)).collect();
        let counters = &self.scan.request.counters;
        // Without a log, the footer is what rules a file out.
        if self.scan.listing.manifest().is_some() || !groups.is_empty() {
            counters.files_read.fetch_add(1, Relaxed);
            counters.row_groups_total.fetch_add(self.footer.groups().len() as u64, Relaxed);
        }
        let unread = |group| Unread { file: self.clone(), group, is_counted: false.into() };
        groups.into_iter().map(unread).collect()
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
    /// Ascending ranges of the row group's rows; at least one.
    pub(crate) rows: Vec<Range<usize>>,
    /// By leaf. Where these are known, only the pages that overlap `rows` may be at hand.
    pub(crate) locations: HashMap<usize, Vec<PageLocation>>,
    pub(crate) bytes: Arc<FetchedBytes>,
    _memory: Reservation,
}

/// Most writers end a page, and a dictionary, at 1 MiB.
const PAGE_AND_DICTIONARY_BYTES: i64 = 2 << 20;

impl Fetched {
    /// About what a reader of `leaf` holds: a page and a dictionary.
    pub(crate) fn page_bytes(&self, leaf: usize) -> usize {
        let chunk = self.file.footer.chunk(self.group, leaf);
        chunk.uncompressed_size().clamp(0, PAGE_AND_DICTIONARY_BYTES) as usize
    }

    /// The size of a table column's values before they are compressed, on average.
    pub(crate) fn bytes_per_row(&self, column: usize) -> f64 {
        let Self { file, group, .. } = self;
        let leaves = file.stored_column(column).map_or(0..0, |stored| stored.leaves.clone());
        let bytes = leaves.map(|leaf| file.footer.chunk(*group, leaf).uncompressed_size() as f64);
        bytes.sum::<f64>().max(0.0) / file.footer.rows_in(*group) as f64
    }

    /// The size of a row once decoded, and of its widest column.
    pub(crate) fn decoded_row_bytes(&self) -> (f64, f64) {
        let scan = &self.file.scan;
        // Codes and runs can take far less room than their values.
        let width = |column| scan.data_type(column).primitive_width().unwrap_or(size_of::<u128>());
        let sizes = scan.columns.iter().map(|&it| self.bytes_per_row(it).max(width(it) as f64));
        sizes.fold((0.0, 0.0), |(all, widest), size| (all + size, size.max(widest)))
    }
}

impl Unread {
    /// The most that fetching the group brings into memory, unless it is on disk.
    pub(crate) fn remote_bytes(&self) -> Option<u64> {
        let Self { file, group, .. } = self;
        let size = |leaf| file.footer.chunk(*group, leaf).compressed_size().unsigned_abs();
        (!file.stored.is_on_disk()).then(|| file.leaves().map(size).fold(0, u64::saturating_add))
    }

    /// Starts any waiting that the group needs, unless it has been ruled out by now.
    pub(crate) fn prepare(self) -> BoxFuture<'static, Result<Option<RowGroup>>> {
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
        if !passes_bloom_filters(file, *group).await? {
            return Ok(None);
        }
        let rows = matching_rows(file, *group).await?;
        let Some(first) = rows.first() else { return Ok(None) };
        if !self.is_counted.swap(true, Relaxed) {
            file.scan.request.counters.row_groups_read.fetch_add(1, Relaxed);
        }

        let (leaves, group_rows): (Vec<_>, _) =
            (file.leaves().collect(), file.footer.rows_in(*group));
        let mut locations = HashMap::new();
        if first.len() < group_rows {
            locations.extend(page_locations(file, *group, &leaves).await?);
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
            for (page, held) in pages.iter().zip(page_rows(pages, group_rows)) {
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
