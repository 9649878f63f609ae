//! One Parquet file of a checkpoint: a row for each action, and a column for each kind.
//!
//! Getting bytes and decoding them are separate steps. The first waits and the second computes, so
//! a row group can be decoded in ranges on many threads, and long after it was fetched. From
//! local disk nothing is fetched: pages are read as they are decoded.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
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
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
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
    /// Where to read what the tail lacks, if that is on local disk.
    on_disk: Option<Fetched>,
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
        let (footer, is_held) = (footer.map_err(corrupt)?, tail.len() as u64 == size);
        let on_disk = if is_held { None } else { open_on_disk(location, &file)? };
        Ok(Arc::new(Self { location: location.clone(), file, footer, tail, on_disk }))
    }

    pub(crate) fn groups(self: Arc<Self>) -> impl Iterator<Item = Group> {
        let groups = 0..self.footer.metadata().num_row_groups();
        let fetched = self.on_disk.clone().unwrap_or_else(|| Fetched::Pieces([].into()));
        groups.map(move |index| Group { part: self.clone(), index, fetched: fetched.clone() })
    }

    fn corrupt(&self, cause: impl Into<Cause>) -> Error {
        Error::corrupt(self.location.describe(&self.file.location), cause)
    }
}

fn open_on_disk(location: &Location, known: &ObjectMeta) -> Result<Option<Fetched>> {
    let Some(path) = location.disk_path(&known.location) else { return Ok(None) };
    let stamped = File::open(path).and_then(|file| {
        let metadata = file.metadata()?;
        Ok((file, (metadata.len(), metadata.modified()?)))
    });
    match stamped {
        Ok((file, stamp)) if stamp == (known.size, SystemTime::from(known.last_modified)) => {
            Ok(Some(Fetched::Disk(file.into(), known.size)))
        }
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            let cause = object_store::Error::Generic { store: "disk", source: cause.into() };
            Err(location.storage_error("read", &known.location, cause))
        }
        _ => Err(replaced(location, &known.location)),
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
        let Part { location, file, tail, on_disk: None, .. } = self.part.as_ref() else {
            return Ok(self.clone());
        };
        let tail_start = file.size.saturating_sub(tail.len() as u64);
        let ranges = leaves.iter().filter_map(|&leaf| byte_range(&self.chunks()[leaf]));
        let ranges = ranges.map(|range| range.start..range.end.min(tail_start));
        let requests = fetched::requests(ranges.collect());
        let piece = |range: Range<u64>| async move {
            let (_, bytes) =
                get(location, &file.location, range.clone(), file.e_tag.clone()).await?;
            Ok::<_, Error>((range.start, bytes))
        };
        let pieces = stream::iter(requests).map(piece).buffered(CONCURRENT_REQUESTS);
        let mut pieces = pieces.try_collect::<Vec<_>>().await?;
        pieces.push((tail_start, tail.clone()));
        Ok(Self { fetched: Fetched::Pieces(pieces.into()), ..self.clone() })
    }

    /// The file that holds it.
    pub(crate) fn file(&self) -> &ObjectMeta {
        &self.part.file
    }

    pub(crate) fn schema(&self) -> &SchemaDescriptor {
        self.part.footer.parquet_schema()
    }

    /// The size of its pages in the file.
    pub(crate) fn stored_bytes(&self) -> usize {
        self.part.footer.metadata().row_group(self.index).compressed_size() as usize
    }

    /// Appends it, still encoded, to a file of the same schema. Every leaf must be at hand.
    pub(crate) fn copy_to(&self, file: &mut SerializedFileWriter<Vec<u8>>) -> Result<(), Cause> {
        let mut group = file.next_row_group()?;
        for chunk in self.chunks() {
            let summary = ColumnCloseResult {
                bytes_written: chunk.compressed_size().cast_unsigned(),
                rows_written: self.rows() as u64,
                metadata: chunk.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            group.append_column(&self.fetched, summary)?;
        }
        Ok(group.close().map(drop)?)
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
        let reader = self.reader(leaves, rows, batch_rows);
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
        leaves: &[usize],
        rows: RowSelection,
        batch_rows: usize,
    ) -> Result<ParquetRecordBatchReader, Cause> {
        let footer = &self.part.footer;
        let leaves = ProjectionMask::leaves(footer.parquet_schema(), leaves.iter().copied());
        let pages = Pages(self);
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
struct Pages<'a>(&'a Group);

impl RowGroups for Pages<'_> {
    fn num_rows(&self) -> usize {
        self.0.rows()
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        checked_pages(
            Arc::new(self.0.fetched.clone()),
            &self.0.chunks()[leaf],
            self.num_rows(),
            None,
        )
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata().row_group(self.0.index)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.0.part.footer.metadata()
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
