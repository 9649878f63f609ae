//! `--engine datafusion`: tables that DataFusion reads by itself, as the baseline that Photic is
//! measured against.
//!
//! Photic lists the files, and they are scanned just as DataFusion scans a folder: with its Parquet
//! reader at its defaults, cached footers, and statistics from those footers for its planner.

use std::slice;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use photic::txlog::{ColumnMapping, Files, Length};
use photic::{Dataset, ErrorKind, Location, Snapshot};
use photic_datafusion::datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use photic_datafusion::datafusion::catalog::{Session, TableProvider};
use photic_datafusion::datafusion::common::stats::Precision;
use photic_datafusion::datafusion::common::{Result, ScalarValue, project_schema};
use photic_datafusion::datafusion::datasource::file_format::FileFormat;
use photic_datafusion::datafusion::datasource::file_format::parquet::ParquetFormat;
use photic_datafusion::datafusion::datasource::listing::PartitionedFile;
use photic_datafusion::datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use photic_datafusion::datafusion::datasource::table_schema::TableSchema;
use photic_datafusion::datafusion::execution::object_store::ObjectStoreUrl;
use photic_datafusion::datafusion::logical_expr::{Expr, TableType};
use photic_datafusion::datafusion::object_store::ObjectStore;
use photic_datafusion::datafusion::physical_plan::empty::EmptyExec;
use photic_datafusion::datafusion::physical_plan::{ExecutionPlan, Statistics};
use photic_datafusion::{Error, TableReader};
use tokio::sync::OnceCell;

#[derive(Debug)]
pub(crate) struct Baseline;

#[async_trait]
impl TableReader for Baseline {
    async fn provider(
        &self,
        dataset: &Dataset,
        state: &dyn Session,
    ) -> Result<Option<Arc<dyn TableProvider>>, Error> {
        // DataFusion's reader would not pad a `char(n)`.
        let is_char = |(_, length): &(_, Length)| matches!(length, Length::Char(_));
        if dataset.schema().fields().iter().any(|it| Length::all_in(it).iter().any(is_char)) {
            return Ok(None);
        }
        let store_url = host_url(dataset.location(), state)?;
        let mut options = state.default_table_options().parquet;
        // As nanoseconds, which is the default, a time outside 1677-2262 would wrap.
        options.global.coerce_int96 = Some("us".parse()?);
        let format = ParquetFormat::new().with_options(options);
        Ok(Some(Arc::new(ListedFiles::new(dataset, format, store_url).await?)))
    }
}

/// A URL by which DataFusion finds the store. It tells stores apart only by scheme and host, which
/// two stores in memory share, and two containers of one Azure account.
fn host_url(location: &Location, state: &dyn Session) -> Result<ObjectStoreUrl> {
    let store =
        ObjectStoreUrl::parse(format!("store://{:p}", Arc::as_ptr(location.store()).cast::<()>()))?;
    state.runtime_env().register_object_store(store.as_ref(), location.store().clone());
    Ok(store)
}

/// What `snapshot` uses that DataFusion's reader would get wrong.
fn beyond_the_reader(snapshot: &Snapshot, files: &Files) -> Option<&'static str> {
    // Mapping by name changes nothing until a column has another name in the files.
    let is_mapped = snapshot.column_mapping() == ColumnMapping::Id
        || !has_same_names(snapshot.schema().fields(), snapshot.physical_schema().fields());
    if files.has_deletion_vectors() {
        Some("deletion vectors")
    } else if is_mapped {
        Some("column mapping")
    } else if snapshot.metadata().schema_string.contains("delta.typeChanges") {
        Some("type widening")
    } else {
        None
    }
}

fn has_same_names(logical: &[FieldRef], physical: &[FieldRef]) -> bool {
    use DataType::{List, Map, Struct};
    logical.iter().zip(physical).all(|(logical, physical)| {
        logical.name() == physical.name()
            && match (logical.data_type(), physical.data_type()) {
                (Struct(logical), Struct(physical)) => has_same_names(logical, physical),
                (List(logical), List(physical)) | (Map(logical, _), Map(physical, _)) => {
                    has_same_names(slice::from_ref(logical), slice::from_ref(physical))
                }
                _ => true,
            }
    })
}

/// The files of a Delta snapshot or of a folder.
#[derive(Debug)]
struct ListedFiles {
    schema: SchemaRef,
    /// The same columns as DataFusion's scan has them: those in the files, then the partitions'.
    scanned: TableSchema,
    format: ParquetFormat,
    store: (ObjectStoreUrl, Arc<dyn ObjectStore>),
    files: Vec<PartitionedFile>,
    /// The files with their statistics, and the sum of those.
    measured: OnceCell<(FileGroup, Statistics)>,
}

impl ListedFiles {
    async fn new(
        dataset: &Dataset,
        format: ParquetFormat,
        store_url: ObjectStoreUrl,
    ) -> Result<Self, Error> {
        if let Some(snapshot) = dataset.as_table().map(|table| table.snapshot()) {
            let log = snapshot.files().await.map_err(photic::Error::from)?;
            if let Some(feature) = beyond_the_reader(snapshot, &log) {
                let location = snapshot.location();
                let cause = format!("{location} uses {feature}, which DataFusion's reader lacks");
                let message = format!("{cause}; read it with Photic's engine");
                return Err(photic::Error::new(ErrorKind::InvalidInput, message).into());
            }
        }
        let (schema, source) = (dataset.schema(), dataset.source().await?);
        let (mut stored, mut partitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (column, field) in schema.fields().iter().enumerate() {
            match source.partition_values(column).map_err(photic::Error::from)? {
                Some(array) => {
                    partitions.push(field.clone());
                    values.push(array);
                }
                None => stored.push(field.clone()),
            }
        }

        let mut files = Vec::new();
        for (index, (path, size)) in
            source.files().map_err(photic::Error::from)?.into_iter().enumerate()
        {
            let mut file = PartitionedFile::new("", size);
            file.object_meta.location = path;
            let values = values.iter().map(|array| ScalarValue::try_from_array(array, index));
            files.push(file.with_partition_values(values.collect::<Result<_>>()?));
        }
        let scanned = TableSchema::builder(Arc::new(Schema::new(stored)));
        let scanned = scanned.with_table_partition_cols(partitions).build();
        let store = (store_url, dataset.location().store().clone());
        Ok(Self { schema, scanned, format, store, files, measured: OnceCell::new() })
    }

    async fn measure(&self, state: &dyn Session) -> Result<(FileGroup, Statistics)> {
        let measure = async |index: usize| {
            let (file, schema) = (&self.files[index], self.scanned.file_schema().clone());
            let statistics =
                self.format.infer_stats(state, &self.store.1, schema, &file.object_meta);
            let mut statistics = statistics.await?;
            // A footer's bounds leave NaN out, and a column with equal bounds would not be read.
            let columns = self.scanned.file_schema().fields().iter();
            for (field, column) in columns.zip(&mut statistics.column_statistics) {
                if field.data_type().is_floating() {
                    (column.min_value, column.max_value) = (Precision::Absent, Precision::Absent);
                }
            }
            Result::<_>::Ok(file.clone().with_statistics(Arc::new(statistics)))
        };
        let at_once = state.config_options().execution.meta_fetch_concurrency;
        let files = stream::iter(0..self.files.len()).map(measure).buffered(at_once.into());
        let files: Vec<_> = files.try_collect().await?;
        let each = files.iter().filter_map(|file| file.statistics.as_deref());
        let sum = Statistics::try_merge_iter(each, self.scanned.table_schema())?;
        Ok((FileGroup::new(files), sum))
    }
}

#[async_trait]
impl TableProvider for ListedFiles {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Filters reach the scan later, through the physical optimizer.
    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projected = project_schema(&self.schema, projection.as_ref())?;
        if self.files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(projected)));
        }
        let scanned = self.scanned.table_schema();
        let columns = projected.fields().iter().map(|field| scanned.index_of(field.name()));
        let columns = columns.collect::<Result<_, _>>()?;
        let (files, statistics) =
            self.measured.get_or_try_init(|| self.measure(state)).await?.clone();

        let source = self.format.file_source(self.scanned.clone());
        let scan = FileScanConfigBuilder::new(self.store.0.clone(), source)
            .with_file_groups(files.split_files(state.config().target_partitions()))
            .with_statistics(statistics)
            .with_projection_indices(Some(columns))?
            .with_limit(limit);
        self.format.create_physical_plan(state, scan.build()).await
    }
}
