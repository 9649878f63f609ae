//! A snapshot's data files, by column.
//!
//! The log holds partition values and statistics as text. A query filters on few columns, so each
//! column is parsed into a typed array when it is first asked for, and then kept.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, MapArray, RecordBatch, StringViewArray,
};
use arrow::compute::filter;
use arrow::datatypes::DataType;
use object_store::path::Path;
use parking_lot::Mutex;
use photic_parquet::same_name;
use roaring::RoaringTreemap;

use super::checksum::Totals;
use super::chunk::Chunk;
use super::replay;
use super::statistics::{ColumnStatistics, Leaf};
use crate::actions::{Add, BATCH_ROWS, CommitFile, DeletionVector, join, span};
use crate::schema::{TableSchema, values};
use crate::{Error, Log, Result};

/// The live files of a snapshot, in the log's order.
///
/// A file is known by its index, and every array here has one row a file. A column is known by
/// its index in the snapshot's schema. An index out of range panics.
pub struct Files {
    log: Log,
    schema: TableSchema,
    /// None is empty.
    chunks: Vec<Chunk>,
    /// The index of each chunk's first file, and then the number of files.
    starts: Vec<usize>,
    // These are filled outside their locks: a rayon thread that waits may take up another caller.
    row_counts: OnceLock<Int64Array>,
    partition_values: Vec<OnceLock<ArrayRef>>,
    statistics: Vec<OnceLock<ColumnStatistics>>,
    /// By physical path.
    field_statistics: Mutex<BTreeMap<Vec<String>, ColumnStatistics>>,
}

impl Files {
    pub(crate) fn new(log: &Log, schema: &TableSchema, mut chunks: Vec<Chunk>) -> Self {
        chunks.retain(|chunk| chunk.len() > 0);
        let mut starts = vec![0];
        for chunk in &chunks {
            starts.push(starts[starts.len() - 1] + chunk.len());
        }
        let columns = schema.arrow.fields().len();
        Self {
            log: log.clone(),
            schema: schema.clone(),
            chunks,
            starts,
            row_counts: OnceLock::new(),
            partition_values: vec![OnceLock::new(); columns],
            statistics: vec![OnceLock::new(); columns],
            field_statistics: Mutex::default(),
        }
    }

    /// The files after `commits`, which leave the table with `schema`. Parsed statistics stay so.
    pub(crate) async fn after(&self, schema: &TableSchema, commits: &[CommitFile]) -> Result<Self> {
        let (chunks, kept) = replay::advance(&self.log, &self.chunks, commits).await?;
        let added = Self::new(&self.log, schema, chunks[kept.len()..].to_vec());
        let files = Self::new(&self.log, schema, chunks);
        if let Some(row_counts) = self.row_counts.get().filter(|_| *schema == self.schema) {
            let kept = join(&DataType::Boolean, kept.iter().map(|kept| kept as &dyn Array));
            let carry = |old: &dyn Array, new: &dyn Array| {
                let old = filter(old, kept.as_boolean()).expect("the mask has a bit a file");
                join(new.data_type(), [old.as_ref(), new].into_iter())
            };
            let counts = |old, new| carry(old, new).as_primitive().clone();
            let parsed = self.statistics.iter().map(OnceLock::get).enumerate();
            for (column, old) in parsed.filter_map(|(column, old)| Some((column, old?))) {
                let new = added.statistics(column);
                files.statistics[column].get_or_init(|| ColumnStatistics {
                    min: carry(&old.min, &new.min),
                    max: carry(&old.max, &new.max),
                    null_counts: counts(&old.null_counts, &new.null_counts),
                });
            }
            files.row_counts.get_or_init(|| counts(row_counts, added.row_counts()));
        }
        Ok(files)
    }

    pub(crate) fn totals(&self) -> Totals {
        self.chunks.iter().fold(Totals::default(), |sum, chunk| sum + Totals::of(&chunk.adds))
    }

    /// How many rows the deletion vectors hide.
    pub(crate) fn hidden_rows(&self) -> i64 {
        if !self.has_deletion_vectors() {
            return 0;
        }
        let vectors = (0..self.len()).filter_map(|file| self.vector(file));
        vectors.fold(0, |sum, it| sum.wrapping_add(it.cardinality))
    }

    /// How many files there are.
    pub fn len(&self) -> usize {
        self.starts[self.chunks.len()]
    }

    /// Whether the table has no files.
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// How many columns the table has.
    pub fn width(&self) -> usize {
        self.statistics.len()
    }

    /// The files as the log has them, with a column for each member of an `add` action. Find
    /// columns by name, since more may be added.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        self.chunks.iter().cloned().flat_map(Chunk::into_batches)
    }

    /// Just `files`, which must ascend. Only their statistics are then parsed.
    pub fn subset(&self, mut files: &[usize]) -> Self {
        let mut chunks = Vec::new();
        for (chunk, start) in self.chunks.iter().zip(&self.starts) {
            let inside;
            (inside, files) = files.split_at(files.partition_point(|&f| f < start + chunk.len()));
            if !inside.is_empty() {
                let mut kept = vec![false; chunk.len()];
                inside.iter().for_each(|file| kept[file - start] = true);
                chunks.push(chunk.filter(&BooleanArray::from(kept)));
            }
        }
        assert!(files.is_empty(), "there is no file {}", files[0]);
        Self::new(&self.log, &self.schema, chunks)
    }

    /// Those of `files` that pass `test`, which runs in parallel if they are many.
    pub fn select(&self, files: &[usize], test: impl Fn(usize) -> bool + Sync) -> Vec<usize> {
        let batches: Vec<_> = files.chunks(BATCH_ROWS).collect();
        let passing = |files: &&[usize]| files.iter().copied().filter(|&it| test(it)).collect();
        self.log.workers().map::<_, Vec<_>>(files.len(), &batches, passing).concat()
    }

    /// Puts ascending `files` in the order in which they were written, as nearly as it is known: a
    /// checkpoint need keep none, so its files go by their times.
    pub fn sort_oldest_first(&self, files: &mut [usize]) {
        files.sort_by_cached_key(|&file| match self.locate(file) {
            (chunk, _) if !chunk.is_from_checkpoint() => i64::MAX,
            (chunk, row) => chunk.adds.numbers("modificationTime").map_or(0, |at| at.value(row)),
        });
    }

    /// The file's path in the table's store. One outside the table is refused unless allowed.
    pub fn path(&self, file: usize) -> Result<Path> {
        self.log.data_path(self.uri(file)?)
    }

    /// The file's size in bytes.
    pub fn size(&self, file: usize) -> u64 {
        let (chunk, row) = self.locate(file);
        chunk.adds.numbers("size").map_or(0, |sizes| sizes.value(row).cast_unsigned())
    }

    /// Each file's value of a member of its `add` that is a number, such as `baseRowId`.
    pub fn numbers(&self, member: &str) -> ArrayRef {
        let of_chunk = |chunk: &Chunk| {
            chunk.adds.numbers(member).cloned().unwrap_or_else(|| Int64Array::new_null(chunk.len()))
        };
        let pieces: Vec<_> = self.chunks.iter().map(of_chunk).collect();
        join(&DataType::Int64, pieces.iter().map(|piece| piece as &dyn Array))
    }

    /// What clustered the file, if anything has, and its tags.
    pub fn clustering(&self, file: usize) -> (Option<String>, BTreeMap<String, Option<String>>) {
        let (chunk, row) = self.locate(file);
        let Add { clustering_provider, tags, .. } = chunk.adds.add(row, "");
        (clustering_provider, tags.unwrap_or_default())
    }

    /// Whether the file holds rows that are no longer in the table.
    pub fn has_deletion_vector(&self, file: usize) -> bool {
        let (chunk, row) = self.locate(file);
        chunk.adds.vectors().is_some_and(|vectors| vectors.is_valid(row))
    }

    /// Whether some file holds rows that are no longer in the table.
    pub fn has_deletion_vectors(&self) -> bool {
        let mut vectors = self.chunks.iter().filter_map(|chunk| chunk.adds.vectors());
        vectors.any(|vectors| vectors.null_count() < vectors.len())
    }

    /// A read of the positions in the file of its deleted rows, if it has a deletion vector.
    pub fn deleted_rows(
        &self,
        file: usize,
    ) -> Option<impl Future<Output = Result<RoaringTreemap>> + Send + use<>> {
        let (vector, log) = (self.vector(file)?, self.log.clone());
        let uri = self.uri(file).map(str::to_owned);
        Some(async move { vector.read(&log, &uri?).await })
    }

    /// Each file's count of rows that are not deleted, or null where the log does not say.
    pub fn row_counts(&self) -> &Int64Array {
        self.parse_statistics(&[]);
        self.row_counts.get().expect("every pass counts the rows")
    }

    /// Each file's value of `column`, in the column's type; `None` if it is no partition column.
    pub fn partition_values(&self, column: usize) -> Result<Option<&ArrayRef>> {
        let field = self.schema.arrow.field(column);
        if !self.schema.partition_columns.contains(field.name()) {
            return Ok(None);
        }
        if let Some(parsed) = self.partition_values[column].get() {
            return Ok(Some(parsed));
        }
        let parse = |chunk: &Chunk| self.parse_partition_values(chunk, column);
        let pieces = self.log.workers().map(self.len(), &self.chunks, parse);
        let pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
        let parsed = join(field.data_type(), pieces.iter().map(AsRef::as_ref));
        Ok(Some(self.partition_values[column].get_or_init(|| parsed)))
    }

    /// Each file's text for a `timestamp` partition column where it has no offset, if any has none.
    /// Its writer meant a zone that the log does not record.
    pub fn local_partition_times(&self, column: usize) -> Option<ArrayRef> {
        let field = self.schema.arrow.field(column);
        if !matches!(field.data_type(), DataType::Timestamp(_, Some(_)))
            || !self.schema.partition_columns.contains(field.name())
        {
            return None;
        }
        let name = self.schema.physical.field(column).name();
        let texts = self.chunks.iter().flat_map(|chunk| match chunk.adds.partition_values() {
            Some(map) => partition_texts(map, name),
            None => vec![None; chunk.len()],
        });
        let local: StringViewArray =
            texts.map(|text| text.filter(|text| !values::has_offset(text))).collect();
        (local.null_count() < local.len()).then(|| Arc::new(local) as _)
    }

    /// Each file's bounds and count of nulls in `column`. Partition columns have none.
    pub fn statistics(&self, column: usize) -> &ColumnStatistics {
        self.parse_statistics(&[column]);
        self.statistics[column].get().expect("the column was just parsed")
    }

    /// The same for the field of structs at a physical `path`, which has values of `data_type`.
    pub fn field_statistics(&self, path: &[String], data_type: &DataType) -> ColumnStatistics {
        if let Some(parsed) = self.field_statistics.lock().get(path) {
            return parsed.clone();
        }
        let data_type = if *data_type == DataType::Utf8 { &DataType::Utf8View } else { data_type };
        let names = path.iter().map(String::as_str).collect();
        let leaf = [Leaf { path: names, data_type, had_floats: true }];
        let pieces = self.log.workers().map(self.len(), &self.chunks, |it| it.statistics(&leaf));
        let pieces: Vec<_> = pieces.iter().flatten().map(|piece| &piece.columns[0]).collect();
        let parsed = ColumnStatistics::join(data_type, &pieces);
        self.field_statistics.lock().insert(path.to_vec(), parsed.clone());
        parsed
    }

    /// Readies the row counts and the statistics of the distinct `columns`, in one pass for all.
    pub fn parse_statistics(&self, columns: &[usize]) {
        let is_unparsed = |&column: &usize| self.statistics[column].get().is_none();
        let columns: Vec<_> = columns.iter().copied().filter(is_unparsed).collect();
        if columns.is_empty() && self.row_counts.get().is_some() {
            return;
        }
        let leaves: Vec<_> = columns.iter().map(|&it| Leaf::column(&self.schema, it)).collect();
        let parse = |chunk: &Chunk| chunk.statistics(&leaves);
        let pieces = self.log.workers().map(self.len(), &self.chunks, parse);
        let pieces = || pieces.iter().flatten();
        self.row_counts.get_or_init(|| {
            let counts = pieces().map(|piece| &piece.row_counts as &dyn Array);
            join(&DataType::Int64, counts).as_primitive().clone()
        });
        for (place, &column) in columns.iter().enumerate() {
            let pieces: Vec<_> = pieces().map(|piece| &piece.columns[place]).collect();
            let data_type = self.schema.arrow.field(column).data_type();
            self.statistics[column].get_or_init(|| ColumnStatistics::join(data_type, &pieces));
        }
    }

    /// The action that added the file, without its statistics.
    pub(crate) fn add(&self, file: usize) -> Result<Add> {
        let (chunk, row) = self.locate(file);
        Ok(chunk.adds.add(row, self.uri(file)?))
    }

    /// The entries of `files`, which must ascend, for
    /// [`Snapshot::files_from_json`](crate::Snapshot::files_from_json) in another process.
    pub fn to_json(&self, files: &[usize]) -> Result<String> {
        serde_json::to_string(&self.adds(files)?)
            .map_err(|it| Error::corrupt(self.log.location(), it))
    }

    /// The actions that added `files`, which must ascend, with their statistics.
    pub(crate) fn adds(&self, files: &[usize]) -> Result<Vec<Add>> {
        let mut adds = Vec::with_capacity(files.len());
        for batch in self.subset(files).batches() {
            for stats in batch?["stats"].as_string_view() {
                adds.push(Add { stats: stats.map(str::to_owned), ..self.add(files[adds.len()])? });
            }
        }
        Ok(adds)
    }

    pub(crate) fn vector(&self, file: usize) -> Option<DeletionVector> {
        let (chunk, row) = self.locate(file);
        chunk.adds.vector(row)
    }

    fn locate(&self, file: usize) -> (&Chunk, usize) {
        let chunk = self.starts.partition_point(|&start| start <= file) - 1;
        (&self.chunks[chunk], file - self.starts[chunk])
    }

    pub(crate) fn uri(&self, file: usize) -> Result<&str> {
        let (chunk, row) = self.locate(file);
        Ok(chunk.paths()?.value(row))
    }

    fn parse_partition_values(&self, chunk: &Chunk, column: usize) -> Result<ArrayRef> {
        let field = self.schema.arrow.field(column);
        let (map, name) =
            (chunk.adds.partition_values(), self.schema.physical.field(column).name());
        let texts = map.map_or_else(|| vec![None; chunk.len()], |map| partition_texts(map, name));
        let parsed = values::parse_partitions(&texts, field.data_type(), self.log.time_zone());
        // These values are data, so unlike a statistic an unreadable one cannot be dropped.
        for (row, text) in texts.iter().enumerate().filter(|(row, _)| parsed.is_null(*row)) {
            let problem = match text {
                Some(text) => format!("`{text}` is no {}", field.data_type()),
                None if field.is_nullable() => continue,
                None => "the value is null".to_owned(),
            };
            let place = format!("{} in {}", chunk.paths()?.value(row), self.log.location());
            let cause = format!("in partition column `{}`, {problem}", field.name());
            return Err(Error::corrupt(place, cause));
        }
        Ok(parsed)
    }
}

/// Each file's text for the column of this physical `name`. Absent, null and empty all mean NULL.
pub(crate) fn partition_texts<'a>(map: &'a MapArray, name: &str) -> Vec<Option<&'a str>> {
    let (keys, values) = (map.keys().as_string_view(), map.values().as_string_view());
    let text = |row| {
        let entry = span(map.offsets(), row).find(|&entry| same_name(keys.value(entry), name))?;
        values.is_valid(entry).then(|| values.value(entry)).filter(|text| !text.is_empty())
    };
    (0..map.len()).map(text).collect()
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Files({} of {})", self.len(), self.log.location())
    }
}
