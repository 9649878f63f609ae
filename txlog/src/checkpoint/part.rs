//! One Parquet file of a checkpoint: a row for each action, and a column for each kind.
//!
//! Getting bytes and decoding them are separate steps. The first waits and the second computes, so
//! a row group can be decoded in ranges on many threads, and long after it was fetched. From
//! local disk nothing is fetched: pages are read as they are decoded.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowGroups, RowSelection,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::Type as Physical;
use parquet::column::page::PageIterator;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::ColumnDescPtr;
use photic_parquet::check::{check_schema, checked_pages};
use photic_store::Location;

use super::fetched::{self, Fetched};
use crate::error::Cause;
use crate::paths::LocationExt;
use crate::{Error, Result};

/// Bytes fetched from the end of a file. They should hold its footer, and they hold the whole
/// checkpoint of a thousand files or so, which then costs one request.
const TAIL_GUESS_BYTES: u64 = 256 << 10;

/// Requests at once for the columns of one row group.
const CONCURRENT_REQUESTS: usize = 16;

/// The footer's length and the magic bytes.
const FOOTER_END_BYTES: usize = 8;

/// A file whose footer has been read.
#[derive(Debug)]
pub(crate) struct Part {
    location: Location,
    /// As it was then. Writers may race to put one checkpoint, each in an order of its own.
    file: ObjectMeta,
    footer: ArrowReaderMetadata,
    tail: Bytes,
}

impl Part {
    pub(crate) async fn open(location: &Location, path: &Path, size: u64) -> Result<Arc<Self>> {
        let corrupt = |cause: Cause| Error::corrupt(location.describe(path), cause);
        let too_short = || corrupt("it is too short to hold its footer".into());
        let guess = size.saturating_sub(TAIL_GUESS_BYTES)..size;
        let (file, mut tail) = get(location, path, guess, None).await?;
        if file.size != size {
            return Err(replaced(location, path));
        }
        let end = FooterTail::try_new(tail.last_chunk().ok_or_else(too_short)?);
        let len = end.map_err(|cause| corrupt(cause.into()))?.metadata_length() + FOOTER_END_BYTES;
        if len > tail.len() {
            let start = size.checked_sub(len as u64).ok_or_else(too_short)?;
            (_, tail) = get(location, path, start..size, file.e_tag.clone()).await?;
        }
        let start = tail.len().checked_sub(len).ok_or_else(too_short)?;
        let footer = guarded(|| parse_footer(&tail[start..tail.len() - FOOTER_END_BYTES], size));
        Ok(Arc::new(Self {
            location: location.clone(),
            file,
            footer: footer.map_err(corrupt)?,
            tail,
        }))
    }

    pub(crate) fn groups(self: Arc<Self>) -> impl Iterator<Item = Group> {
        let groups = 0..self.footer.metadata().num_row_groups();
        groups.map(move |index| Group { part: self.clone(), index, fetched: Fetched::default() })
    }

    fn corrupt(&self, cause: impl Into<Cause>) -> Error {
        Error::corrupt(self.location.describe(&self.file.location), cause)
    }

    /// Where to read what the tail lacks, if that is on local disk.
    fn disk_path(&self) -> Option<PathBuf> {
        let is_held = self.tail.len() as u64 == self.file.size;
        self.location.disk_path(&self.file.location).filter(|_| !is_held)
    }

    fn open_on_disk(&self, path: PathBuf) -> Result<File> {
        let stamped = File::open(path).and_then(|file| {
            let metadata = file.metadata()?;
            Ok((file, (metadata.len(), metadata.modified()?)))
        });
        let Self { location, file: known, .. } = self;
        match stamped {
            Ok((file, stamp)) if stamp == (known.size, SystemTime::from(known.last_modified)) => {
                Ok(file)
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                let cause = object_store::Error::Generic { store: "disk", source: cause.into() };
                Err(location.storage_error("read", &known.location, cause))
            }
            _ => Err(replaced(location, &known.location)),
        }
    }
}

/// A row group, with the bytes of some of its columns at hand.
#[derive(Debug, Clone)]
pub(crate) struct Group {
    part: Arc<Part>,
    index: usize,
    fetched: Fetched,
}

impl Group {
    pub(crate) fn rows(&self) -> usize {
        self.part.footer.metadata().row_group(self.index).num_rows() as usize
    }

    /// The leaves at or below `path`.
    pub(crate) fn leaves(&self, path: &[&str]) -> Vec<usize> {
        let is_below = |&leaf: &usize| self.path(leaf).get(..path.len()).is_some_and(|p| p == path);
        (0..self.chunks().len()).filter(is_below).collect()
    }

    /// [`leaves`](Self::leaves), or none if the footer shows that they hold only nulls.
    pub(crate) fn leaves_in_use(&self, path: &[&str]) -> Vec<usize> {
        let leaves = self.leaves(path);
        if leaves.iter().all(|&leaf| self.count(leaf) == Some(0)) { Vec::new() } else { leaves }
    }

    pub(crate) fn path(&self, leaf: usize) -> &[String] {
        self.chunks()[leaf].column_path().parts()
    }

    /// How many values of `leaf` are not null, if the footer says.
    pub(crate) fn count(&self, leaf: usize) -> Option<u64> {
        let chunk = &self.chunks()[leaf];
        u64::try_from(chunk.num_values()).ok()?.checked_sub(chunk.statistics()?.null_count_opt()?)
    }

    /// This group with `leaves` at hand, and no others.
    pub(crate) async fn fetch(&self, leaves: &[usize]) -> Result<Self> {
        let Part { location, file, tail, .. } = self.part.as_ref();
        let tail_start = file.size.saturating_sub(tail.len() as u64);
        let ranges = leaves.iter().filter_map(|&leaf| byte_range(&self.chunks()[leaf]));
        let ranges = ranges.map(|range| range.start..range.end.min(tail_start));
        let is_remote = self.part.disk_path().is_none();
        let requests = fetched::requests(ranges.filter(|_| is_remote).collect());
        let piece = |range: Range<u64>| async move {
            let (_, bytes) =
                get(location, &file.location, range.clone(), file.e_tag.clone()).await?;
            Ok::<_, Error>((range.start, bytes))
        };
        let pieces = stream::iter(requests).map(piece).buffered(CONCURRENT_REQUESTS);
        let mut pieces = pieces.try_collect::<Vec<_>>().await?;
        pieces.push((tail_start, tail.clone()));
        Ok(Self { fetched: Fetched::new(pieces), ..self.clone() })
    }

    /// Whether what is at hand can still be decoded. On disk, the log's cleanup may have taken it.
    pub(crate) fn is_readable(&self) -> bool {
        self.part.disk_path().is_none_or(|path| self.part.open_on_disk(path).is_ok())
    }

    /// The rows in the ascending `ranges`.
    pub(crate) fn select(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> RowSelection {
        RowSelection::from_consecutive_ranges(ranges.into_iter(), self.rows())
    }

    /// Decodes `rows` of `leaves`, which must be at hand.
    pub(crate) fn read(
        &self,
        leaves: &[usize],
        rows: RowSelection,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let reader = match self.part.disk_path() {
            Some(path) => self.reader(self.part.open_on_disk(path)?, leaves, rows, batch_rows),
            None => self.reader(self.fetched.clone(), leaves, rows, batch_rows),
        };
        let (mut reader, part) = (reader.map_err(|cause| self.corrupt(cause))?, self.part.clone());
        Ok(std::iter::from_fn(move || {
            let batch = guarded(|| Ok(reader.next().transpose()?));
            batch.map_err(|cause| part.corrupt(cause)).transpose()
        }))
    }

    pub(crate) fn corrupt(&self, cause: impl Into<Cause>) -> Error {
        self.part.corrupt(cause)
    }

    fn reader(
        &self,
        bytes: impl ChunkReader + 'static,
        leaves: &[usize],
        rows: RowSelection,
        batch_rows: usize,
    ) -> Result<ParquetRecordBatchReader, Cause> {
        let footer = &self.part.footer;
        let leaves = ProjectionMask::leaves(footer.parquet_schema(), leaves.iter().copied());
        let pages = Pages { group: self, bytes: Arc::new(bytes) };
        guarded(|| {
            let fields = Some(footer.schema().fields());
            let levels = parquet_to_arrow_field_levels(footer.parquet_schema(), leaves, fields)?;
            let batch_rows = batch_rows.min(self.rows());
            Ok(ParquetRecordBatchReader::try_new_with_row_groups(
                &levels,
                &pages,
                batch_rows,
                Some(rows),
            )?)
        })
    }

    fn chunks(&self) -> &[ColumnChunkMetaData] {
        self.part.footer.metadata().row_group(self.index).columns()
    }
}

/// A row group as the Arrow reader takes it.
struct Pages<'a, R> {
    group: &'a Group,
    bytes: Arc<R>,
}

impl<R: ChunkReader + 'static> RowGroups for Pages<'_, R> {
    fn num_rows(&self) -> usize {
        self.group.rows()
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        checked_pages(self.bytes.clone(), &self.group.chunks()[leaf], self.num_rows(), None)
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata().row_group(self.group.index)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.group.part.footer.metadata()
    }
}

async fn get(
    location: &Location,
    path: &Path,
    range: Range<u64>,
    if_match: Option<String>,
) -> Result<(ObjectMeta, Bytes)> {
    let options = GetOptions { range: Some(range.into()), if_match, ..GetOptions::default() };
    let get = async {
        let found = location.store().get_opts(path, options).await?;
        Ok((found.meta.clone(), found.bytes().await?))
    };
    get.await.map_err(|cause| location.storage_error("read", path, cause))
}

fn replaced(location: &Location, path: &Path) -> Error {
    let source = "it has been deleted or replaced; open the table again".into();
    let cause = object_store::Error::Precondition { path: path.to_string(), source };
    location.storage_error("read", path, cause)
}

/// Runs a call into the `parquet` crate, which asserts things that a damaged file can break.
fn guarded<T>(call: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err("its Parquet data is malformed".into()))
}

fn byte_range(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    let start = u64::try_from(start).ok()?;
    Some(start..start + u64::try_from(chunk.compressed_size()).ok()?)
}

fn parse_footer(encoded: &[u8], file_size: u64) -> Result<ArrowReaderMetadata, Cause> {
    check_schema(encoded)?;
    let footer = ParquetMetaDataReader::decode_metadata(encoded)?;
    for group in footer.row_groups() {
        let is_sound = |chunk: &ColumnChunkMetaData| {
            let is_flat = chunk.column_descr().max_rep_level() == 0;
            byte_range(chunk).is_some_and(|range| range.end <= file_size)
                && (!is_flat || chunk.num_values() == group.num_rows())
        };
        if group.num_rows() < 0 || !group.columns().iter().all(is_sound) {
            return Err("its footer does not match its contents".into());
        }
    }
    // Without the writer's Arrow schema, every writer's strings and lists decode alike.
    let stored = footer.file_metadata().schema_descr();
    let (plain, mut leaves) = (parquet_to_arrow_schema(stored, None)?, stored.columns().iter());
    let fields: Fields = plain.fields().iter().map(|field| preferred(field, &mut leaves)).collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(Arc::new(footer), options)?)
}

/// `field` with strings as views, which copy nothing, and INT96 in microseconds, which do not wrap.
fn preferred<'a>(
    field: &FieldRef,
    leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>,
) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| preferred(field, leaves)).collect()),
        List(element) => List(preferred(element, leaves)),
        Map(entries, sorted) => Map(preferred(entries, leaves), *sorted),
        leaf => match (leaves.next().map(|leaf| leaf.physical_type()), leaf) {
            (Some(Physical::INT96), _) => Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            (_, Utf8) => Utf8View,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
