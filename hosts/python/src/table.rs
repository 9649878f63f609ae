//! One version of a table. Python's `Table` moves from one of these to the next.

use std::time::SystemTime;

use photic::Version;
use photic::arrow::datatypes::{DataType, FieldRef};
use photic::txlog::DeclaredColumn;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::capsule::{self, Batches};
use crate::task::run;

#[pyclass(frozen, from_py_object, module = "photic._native")]
#[derive(Clone)]
pub(crate) struct Table(pub(crate) photic::Table);

#[pymethods]
impl Table {
    fn version(&self) -> Version {
        self.0.version()
    }

    fn id(&self) -> &str {
        &self.0.snapshot().metadata().id
    }

    fn location(&self) -> String {
        self.0.snapshot().location().to_string()
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::of_schema(py, self.0.schema())
    }

    fn column_names(&self) -> Vec<String> {
        self.0.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    /// As `_pushdown.py` tells types apart.
    fn column_kinds(&self) -> Vec<String> {
        let declared = self.0.snapshot().metadata().declared_columns();
        self.0.schema().fields().iter().zip(declared).map(|(field, it)| kind(field, &it)).collect()
    }

    fn files(&self, py: Python<'_>) -> PyResult<Batches> {
        let table = self.0.clone();
        let files = run(py, async move { crate::files::listing(&table).await })?;
        Ok(Batches(files.schema(), vec![files]))
    }

    fn has_been_queried(&self) -> bool {
        self.0.has_been_queried()
    }

    fn is_partitioned(&self) -> bool {
        !self.0.snapshot().partition_columns().is_empty()
    }

    fn last_batch(&self, app_id: &str) -> Option<i64> {
        self.0.snapshot().last_batch(app_id)
    }

    fn newest(&self, py: Python<'_>) -> PyResult<Self> {
        let mut table = self.0.clone();
        run(py, async move { Ok(table.refresh().await.map(|()| Self(table))?) })
    }

    /// Whether some file's partition is a time with no offset, which depends on the reader's zone.
    fn has_local_partition_times(&self, py: Python<'_>) -> PyResult<bool> {
        let table = self.0.clone();
        run(py, async move {
            let files = table.snapshot().files().await.map_err(photic::Error::from)?;
            Ok((0..files.width()).any(|column| files.local_partition_times(column).is_some()))
        })
    }

    fn at_time(&self, py: Python<'_>, time: SystemTime) -> PyResult<Self> {
        let table = self.0.clone();
        run(py, async move { Ok(Self(table.at_timestamp(time).await?)) })
    }

    /// Each commit's version, time, and `commitInfo` as JSON.
    fn history(
        &self,
        py: Python<'_>,
        limit: Option<usize>,
    ) -> PyResult<Vec<(Version, SystemTime, String)>> {
        let table = self.0.clone();
        let entries = run(py, async move { Ok(table.history(limit).await?) })?;
        Ok(entries.iter().map(|it| (it.version(), it.timestamp(), it.json().to_owned())).collect())
    }

    fn detail(&self, py: Python<'_>) -> PyResult<Detail> {
        let table = self.0.clone();
        let it = run(py, async move { Ok(table.detail().await?) })?;
        Ok(Detail {
            id: it.id,
            name: it.name,
            description: it.description,
            location: it.location,
            version: it.version,
            partition_columns: it.partition_columns,
            clustering_columns: it.clustering_columns,
            files: it.files,
            bytes: it.bytes,
            rows: it.rows,
            configuration: it.properties,
            features: it.features,
            created_time: it
                .created_at
                .and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok())
                .map(|it| it.as_millis()),
            min_reader_version: it.min_reader_version.into(),
            min_writer_version: it.min_writer_version.into(),
        })
    }

    fn vacuum(
        &self,
        py: Python<'_>,
        retention: Option<std::time::Duration>,
        dry_run: bool,
        force: bool,
    ) -> PyResult<Vec<String>> {
        let options = photic::VacuumOptions::new().dry_run(dry_run).force(force);
        let (table, options) =
            (self.0.clone(), retention.into_iter().fold(options, photic::VacuumOptions::retain));
        let files = run(py, async move { Ok(table.vacuum(&options).await?) })?;
        Ok(files.iter().map(|file| self.0.snapshot().location().describe(&file.path)).collect())
    }
}

fn kind(field: &FieldRef, declared: &DeclaredColumn) -> String {
    let word = match field.data_type() {
        DataType::Timestamp(_, Some(_)) => "instant",
        DataType::Timestamp(_, None) => "local time",
        DataType::Date32 => "date",
        DataType::Float32 => "float",
        DataType::Float64 => "double",
        DataType::Boolean => "boolean",
        // The padding of a `CHAR(n)` counts for nothing in SQL, and for a character elsewhere.
        text if text.is_string() && !declared.data_type.starts_with("char") => "text",
        number if number.is_integer() => "integer",
        number if number.is_decimal() => &declared.data_type,
        _ => "other",
    };
    word.to_owned()
}

/// The fields of Python's `Detail`, as a dictionary.
#[derive(IntoPyObject)]
struct Detail {
    id: String,
    name: Option<String>,
    description: Option<String>,
    location: String,
    version: Version,
    partition_columns: Vec<String>,
    clustering_columns: Vec<String>,
    files: u64,
    bytes: u64,
    rows: Option<u64>,
    configuration: std::collections::BTreeMap<String, String>,
    features: Vec<String>,
    created_time: Option<u128>,
    min_reader_version: i64,
    min_writer_version: i64,
}
