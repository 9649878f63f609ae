//! A file's footer: its row groups, and its columns as we read them.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ColumnChunkMetaData, FooterTail, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use photic_parquet::check::check_schema;

use crate::adapt::{Matching, element, list_of};
use crate::calendar::{LegacyCalendar, Rebase};
use crate::error::{Fault, guarded};
use crate::quirks::parse_footer;
use crate::storage::{Stamp, Stored};

/// The footer's length and the magic bytes.
const TAIL_BYTES: usize = 8;

/// How much of a file's end is requested in the hope that the footer is in it, in bytes. A second
/// request to an object store costs far more than these bytes do; on disk it costs nothing.
pub(crate) const REMOTE_GUESS_BYTES: u64 = 64 << 10;

/// A parsed footer. Invariant: each row group has a chunk for every leaf, and a count of rows that
/// is not negative.
#[derive(Debug)]
pub(crate) struct Footer {
    pub(crate) metadata: ParquetMetaData,
    /// The top-level columns, in the types that the Arrow reader is asked for.
    pub(crate) fields: Fields,
    /// The leaves under each of `fields`.
    leaves: Vec<Range<usize>>,
    pub(crate) calendar: LegacyCalendar,
    pub(crate) stamp: Stamp,
}

/// A top-level column of a file, or a field of one.
#[derive(Clone, Debug)]
pub(crate) struct FileColumn {
    pub(crate) data_type: DataType,
    pub(crate) leaves: Range<usize>,
    pub(crate) rebase: Option<Rebase>,
    /// How many structs it is inside.
    pub(crate) depth: usize,
}

impl FileColumn {
    /// The column's one leaf, unless it is nested.
    pub(crate) fn flat_leaf(&self) -> Option<usize> {
        (!self.data_type.is_nested()).then_some(self.leaves.start)
    }
}

impl Footer {
    pub(crate) async fn load(file: Arc<Stored>) -> Result<Arc<Self>, Fault> {
        let too_short = || Fault::corrupt("it is too short to hold its footer");
        let size = file.size();
        let guess = if file.is_on_disk() { TAIL_BYTES as u64 } else { REMOTE_GUESS_BYTES };
        let last = async |bytes: u64| {
            let range = size.checked_sub(bytes).ok_or_else(too_short)?..size;
            file.read(&[range]).await?.pop().ok_or_else(too_short)
        };
        let mut end = last(guess.min(size).max(TAIL_BYTES as u64)).await?;
        file.keep_tail(&end);
        let tail = FooterTail::try_new(end.last_chunk().ok_or_else(too_short)?)?;
        if tail.is_encrypted_footer() {
            return Err(Fault::corrupt("it is encrypted"));
        }
        let len = tail.metadata_length() + TAIL_BYTES;
        if len > end.len() {
            end = last(len as u64).await?;
        }
        let encoded = &end[end.len() - len..end.len() - TAIL_BYTES];
        check_schema(encoded)?;
        guarded(|| Self::new(parse_footer(encoded)?, file.stamp()))
    }

    fn new(metadata: ParquetMetaData, stamp: Stamp) -> Result<Arc<Self>, Fault> {
        let schema = metadata.file_metadata().schema_descr();
        for group in metadata.row_groups() {
            if group.num_columns() != schema.num_columns() {
                return Err(Fault::corrupt("a row group does not match the schema"));
            }
            if !is_row_count_sound(group) {
                return Err(Fault::corrupt("a row group and its columns disagree on their rows"));
            }
        }
        // The Arrow schema that some writers embed adds zones and units, but is not needed.
        let arrow = parquet_to_arrow_schema(schema, metadata.file_metadata().key_value_metadata())
            .or_else(|_| parquet_to_arrow_schema(schema, None))?;
        let leaves = leaves_by_root(schema);
        if leaves.len() != arrow.fields().len() {
            return Err(Fault::corrupt("its schema has a column without values"));
        }
        let field = |(field, leaves): (&FieldRef, &Range<usize>)| {
            let field = with_safe_int96(field, &mut schema.columns()[leaves.clone()].iter());
            field.as_ref().clone().with_data_type(preferred(field.data_type()))
        };
        let fields = arrow.fields().iter().zip(&leaves).map(field).collect();
        let calendar = LegacyCalendar::of(metadata.file_metadata());
        Ok(Arc::new(Self { metadata, fields, leaves, calendar, stamp }))
    }

    pub(crate) fn column(&self, wanted: &Field, matching: Matching) -> Option<FileColumn> {
        let root = matching.find(&self.fields, wanted)?;
        Some(self.column_of(self.fields[root].data_type().clone(), self.leaves[root].clone(), 0))
    }

    /// The `wanted` field of the struct or structs in `parent`, if the file has it.
    pub(crate) fn field(
        &self,
        parent: &FileColumn,
        wanted: &Field,
        matching: Matching,
    ) -> Option<FileColumn> {
        let item = element(&parent.data_type);
        let fields = match item.map_or(&parent.data_type, |it| it.data_type()) {
            DataType::Struct(fields) => &fields[..],
            _ => &[],
        };
        let Some(at) = matching.find(fields, wanted) else {
            // The lists keep their lengths, which only their other fields can tell.
            let data_type = DataType::new_list(DataType::Null, true);
            return item.map(|_| FileColumn { data_type, ..parent.clone() });
        };
        let count = |field: &FieldRef| leaf_count(field.data_type());
        let start = parent.leaves.start + fields[..at].iter().map(count).sum::<usize>();
        let leaves = start..start + count(&fields[at]);
        let data_type =
            if item.is_some() { list_of(&fields[at]) } else { preferred(fields[at].data_type()) };
        Some(self.column_of(data_type, leaves, parent.depth + 1))
    }

    fn column_of(&self, data_type: DataType, leaves: Range<usize>, depth: usize) -> FileColumn {
        let stored = &self.metadata.file_metadata().schema_descr().columns()[leaves.clone()];
        let is_int96 = stored.iter().any(|leaf| leaf.physical_type() == Physical::INT96);
        FileColumn { rebase: self.calendar.rebase(&data_type, is_int96), data_type, leaves, depth }
    }

    pub(crate) fn groups(&self) -> Range<usize> {
        0..self.metadata.num_row_groups()
    }

    pub(crate) fn rows_in(&self, group: usize) -> usize {
        self.metadata.row_group(group).num_rows() as usize
    }

    /// The position in the file of a row group's first row, or past the last group, its length.
    pub(crate) fn first_row(&self, group: usize) -> u64 {
        (0..group).fold(0, |rows: u64, before| rows.saturating_add(self.rows_in(before) as u64))
    }

    /// The offset of a row group's middle, as parquet-java reckons it.
    pub(crate) fn middle(&self, group: usize) -> u64 {
        let chunks = self.metadata.row_group(group).columns();
        let start = chunks.first().map_or(0, |first| {
            first.data_page_offset().min(first.dictionary_page_offset().unwrap_or(i64::MAX))
        });
        let size = chunks.iter().map(|it| it.compressed_size()).fold(0, i64::saturating_add);
        start.saturating_add(size / 2).max(0).unsigned_abs()
    }

    pub(crate) fn chunk(&self, group: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.metadata.row_group(group).column(leaf)
    }
}

/// Where a chunk's pages are.
pub(crate) fn chunk_bytes(chunk: &ColumnChunkMetaData) -> Result<Range<u64>, Fault> {
    let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()));
    match (start, u64::try_from(chunk.compressed_size())) {
        (Ok(start), Ok(len)) => Ok(start..start + len),
        _ => Err(Fault::corrupt("a column has a negative offset or size")),
    }
}

/// Whether some column bears out the count. It decides how much is read, and may answer a query.
fn is_row_count_sound(group: &RowGroupMetaData) -> bool {
    let agrees = |chunk: &ColumnChunkMetaData| match chunk.column_descr().max_rep_level() {
        0 => chunk.num_values() == group.num_rows(),
        _ => chunk.num_values() >= group.num_rows(),
    };
    group.num_rows() >= 0 && (group.columns().is_empty() || group.columns().iter().any(agrees))
}

fn leaves_by_root(schema: &SchemaDescriptor) -> Vec<Range<usize>> {
    let leaves: Vec<_> = (0..schema.num_columns()).collect();
    let same_root =
        |&a: &usize, &b: &usize| schema.get_column_root_idx(a) == schema.get_column_root_idx(b);
    leaves.chunk_by(same_root).map(|leaves| leaves[0]..leaves[0] + leaves.len()).collect()
}

fn leaf_count(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(fields) => fields.iter().map(|it| leaf_count(it.data_type())).sum(),
        DataType::Map(entries, _) => leaf_count(entries.data_type()),
        other => element(other).map_or(1, |it| leaf_count(it.data_type())),
    }
}

/// The spelling of a column's type that is cheapest to make vectors from.
pub(crate) fn preferred(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 => Utf8View,
        Binary | LargeBinary => BinaryView,
        Decimal32(digits, scale) | Decimal64(digits, scale) => Decimal128(*digits, *scale),
        Dictionary(_, values) => preferred(values),
        other => other.clone(),
    }
}

/// `field` with its INT96 `leaves` in microseconds. As nanoseconds, they wrap outside 1677-2262.
/// They are instants, as they are to Spark and Delta.
fn with_safe_int96<'a>(
    field: &FieldRef,
    leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>,
) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => {
            Struct(fields.iter().map(|field| with_safe_int96(field, leaves)).collect())
        }
        List(element) => List(with_safe_int96(element, leaves)),
        LargeList(element) => LargeList(with_safe_int96(element, leaves)),
        FixedSizeList(element, len) => FixedSizeList(with_safe_int96(element, leaves), *len),
        Map(entries, sorted) => Map(with_safe_int96(entries, leaves), *sorted),
        leaf => match (leaves.next().map(|leaf| leaf.physical_type()), leaf) {
            (Some(Physical::INT96), Timestamp(_, zone)) => {
                Timestamp(TimeUnit::Microsecond, zone.clone().or(Some("UTC".into())))
            }
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
