//! A table of Parquet files, as operators see it.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use object_store::ObjectMeta;
use object_store::path::Path;
use photic_expr::source::{Flattened, MorselSource, Morsels, ScanRequest, Statistics};
use photic_store::Location;
use tokio::runtime::Handle;

use crate::estimate::Estimates;
use crate::folder::{folder_columns, is_stored, merged_schema, parquet_files};
use crate::listing::Listing;
use crate::{
    FileSummary, FolderColumn, Manifest, PositionFilter, ReadPredicates, Result, TableLayout,
    VirtualColumn, fields, schedule, summary,
};

/// The Parquet files of a table or of a folder. Clones share the footers that scans read,
/// so keep one between statements.
#[derive(Clone)]
pub struct ParquetSource {
    name: String,
    listing: Arc<Listing>,
    estimates: Arc<Estimates>,
    flattened: Arc<OnceLock<Option<Flattened>>>,
}

impl ParquetSource {
    /// The `files` of a table. Scans do their waiting on `io`.
    pub fn from_manifest(table: TableLayout, files: Arc<dyn Manifest>, io: Handle) -> Self {
        Self::new(table.location.to_string(), Listing::of_manifest(table, files, io))
    }

    /// Takes the footers that `earlier`, another version of the table, has read of the same files.
    pub fn inherit_footers(&self, earlier: &Self) {
        self.listing.inherit(&earlier.listing);
    }

    /// The Parquet file at `location`, or every one under it. Scans do their waiting on `io`.
    ///
    /// The table has each column that any file has, and then those that the folders' names give.
    pub async fn from_location(location: &Location, io: Handle) -> Result<Self> {
        Self::from_files(location, parquet_files(location).await?, &Fields::empty(), io).await
    }

    /// The same for just these `files`, of which there must be one. A column from folders' names has the
    /// type of its namesake in `known`, if it can.
    pub async fn from_files(
        location: &Location,
        files: Vec<ObjectMeta>,
        known: &Fields,
        io: Handle,
    ) -> Result<Self> {
        let own = Self::unpartitioned(location, files, io).await?;
        let mut all = own.clone();
        for column in own.folder_columns()? {
            if !is_stored(&own.listing, &column)? {
                let values = column.values_like(known);
                all = all.with_column(
                    &column.name,
                    values.data_type().clone(),
                    VirtualColumn::PerFile(values),
                );
            }
        }
        Ok(all)
    }

    /// The same files, with only the columns that they hold.
    pub async fn from_location_unpartitioned(location: &Location, io: Handle) -> Result<Self> {
        Self::unpartitioned(location, parquet_files(location).await?, io).await
    }

    /// The same for just these `files`.
    pub async fn unpartitioned(
        location: &Location,
        files: Vec<ObjectMeta>,
        io: Handle,
    ) -> Result<Self> {
        let mut listing = Listing::of_bare_files(location, files, io);
        listing.schema = merged_schema(&listing.read_footers().await?);
        listing.physical_schema = listing.schema.clone();
        Ok(Self::new(location.to_string(), listing))
    }

    /// The partition columns that the names of a folder's subfolders give.
    pub fn folder_columns(&self) -> Result<Vec<FolderColumn>> {
        let paths: Vec<_> = self.files()?.into_iter().map(|(path, _)| path).collect();
        folder_columns(&self.listing.location, &paths)
    }

    /// Each file's path and size.
    pub fn files(&self) -> Result<Vec<(Path, u64)>> {
        (0..self.listing.len()).map(|file| self.listing.identity(file)).collect()
    }

    /// Each file's value of `column`, if that is a partition column.
    pub fn partition_values(&self, column: usize) -> Result<Option<&ArrayRef>> {
        self.listing.partition_values(column)
    }

    /// This source with one more column, after all the others.
    #[must_use]
    pub fn with_column(&self, name: &str, data_type: DataType, extra: VirtualColumn) -> Self {
        let field = Arc::new(Field::new(name, data_type, true));
        self.overlaid(|listing| {
            for schema in [&mut listing.schema, &mut listing.physical_schema] {
                let fields: Fields = schema.fields().iter().chain([&field]).cloned().collect();
                *schema = Arc::new(Schema::new(fields));
            }
            listing.overlay.extras.push(extra);
        })
    }

    /// Just the wanted rows of these files, which are known by their places in the list. The rows
    /// come in the order of the files as given.
    #[must_use]
    pub fn picking(&self, files: impl IntoIterator<Item = (usize, PositionFilter)>) -> Self {
        let files: Vec<_> = files.into_iter().collect();
        self.overlaid(|listing| {
            listing.overlay.order = Some(files.iter().map(|(file, _)| *file).collect());
            listing.overlay.is_ordered = true;
            listing.overlay.wanted = Arc::new(files.into_iter().collect());
        })
    }

    /// The same rows, in the same order at every scan: the oldest file's first.
    #[must_use]
    pub fn in_order(&self) -> Self {
        self.overlaid(|listing| listing.overlay.is_ordered = true)
    }

    /// Every file, but just the wanted rows of these.
    #[must_use]
    pub fn narrowed(&self, files: impl IntoIterator<Item = (usize, PositionFilter)>) -> Self {
        self.overlaid(|listing| listing.overlay.wanted = Arc::new(files.into_iter().collect()))
    }

    /// Of each file, just the row groups whose middle is in its range of `bytes`. That is how Hadoop
    /// and Spark share a file out, so ranges that cover a file give each of its rows once.
    ///
    /// # Panics
    ///
    /// If there is not one range for each file.
    #[must_use]
    pub fn split(&self, bytes: Vec<Range<u64>>) -> Self {
        assert_eq!(bytes.len(), self.listing.len(), "each file has one range");
        self.overlaid(|listing| listing.overlay.splits = Some(bytes.into()))
    }

    /// This source, noting what its scans look for in `searches`.
    #[must_use]
    pub fn watched(&self, searches: &ReadPredicates) -> Self {
        self.overlaid(|listing| listing.overlay.searches = Some(searches.clone()))
    }

    /// Reads every file's footer. A folder's are read from the start.
    pub async fn read_footers(&self) -> Result<()> {
        self.listing.read_footers().await.map(drop)
    }

    /// The path and the own columns of each file, once the footers are read.
    pub fn layouts(&self) -> Result<Vec<(Path, Fields)>> {
        summary::layouts(&self.listing)
    }

    /// Whether a footer that has been read is in Spark's legacy calendar, with no zone that Photic can
    /// rebase in. Times before 1900 are then taken to be in UTC, or are an error.
    pub fn has_times_without_zone(&self) -> bool {
        let mut footers = (0..self.listing.len()).filter_map(|file| self.listing.footer(file));
        footers.any(|footer| footer.calendar.lacks_zone())
    }

    /// Fails if a file of a folder has a type that other engines cannot read in a Delta table.
    pub fn check_portable(&self) -> Result<()> {
        summary::check_portable(&self.listing)
    }

    /// Whether some file of a folder keeps parts of a variant in typed columns.
    pub fn shreds_variants(&self) -> bool {
        summary::shreds_variants(&self.listing)
    }

    /// What each file of a folder holds of the columns of `schema`.
    pub fn summarize(&self, schema: &Schema) -> Result<Vec<FileSummary>> {
        summary::summarize(&self.listing, schema)
    }

    fn overlaid(&self, change: impl FnOnce(&mut Listing)) -> Self {
        let mut listing = Listing::clone(&self.listing);
        change(&mut listing);
        Self { listing: Arc::new(listing), flattened: Arc::default(), ..self.clone() }
    }

    /// This source under the name that `EXPLAIN` shows, which is otherwise its location.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        (self.name, self.flattened) = (name.into(), Arc::default());
        self
    }

    fn new(name: String, listing: Listing) -> Self {
        let estimates = Arc::new(Estimates::new(&listing));
        Self { name, estimates, listing: Arc::new(listing), flattened: Arc::default() }
    }
}

impl MorselSource for ParquetSource {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.listing.schema.clone()
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        let Listing { overlay, .. } = self.listing.as_ref();
        let is_own = |&column: &usize| {
            matches!(self.listing.extra(column), None | Some(VirtualColumn::Field { .. }))
        };
        let own: Vec<_> = columns.iter().copied().filter(is_own).collect();
        let Statistics { rows, exact_rows, columns: known } =
            self.estimates.statistics(&self.listing, &own);
        let mut known = known.into_iter();
        let column = |column| is_own(column).then(|| known.next()).flatten().unwrap_or_default();
        Statistics {
            rows,
            exact_rows: exact_rows
                && overlay.order.is_none()
                && overlay.wanted.is_empty()
                && overlay.splits.is_none()
                && overlay.searches.is_none(),
            columns: columns.iter().map(column).collect(),
        }
    }

    /// The other side's keys then prune files, and narrow what can conflict with a change.
    fn prefers_probe_side(&self) -> bool {
        self.listing.overlay.searches.is_some()
    }

    fn is_ordered(&self) -> bool {
        self.listing.overlay.is_ordered
    }

    fn materializes_late(&self) -> bool {
        !self.is_ordered()
    }

    fn flattened(&self) -> Option<Flattened> {
        let flatten = || {
            let (listing, fields) = fields::flatten(&self.listing)?;
            let source = Arc::new(Self::new(self.name.clone(), listing));
            Some(Flattened { source, fields: fields.into() })
        };
        self.flattened.get_or_init(flatten).clone()
    }

    fn scan(&self, request: ScanRequest) -> photic_kernels::Result<Morsels> {
        schedule::start(self.listing.clone(), request)
    }
}

impl fmt::Debug for ParquetSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ParquetSource({}, {} files)", self.name, self.listing.len())
    }
}
