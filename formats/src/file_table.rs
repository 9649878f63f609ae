//! Files whose columns are known.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray, StructArray, TimestampMicrosecondArray};
use arrow::datatypes::{Field, SchemaRef};
use photic::expr::source::MorselSource;
use photic::host::plan_over;
use photic::object_store::ObjectMeta;
use photic::scan::{ParquetSource, VirtualColumn};
use photic::{Plan, Result};

use crate::listing::Files;
use crate::text_scan::TextScan;

/// The name of the column that says which file a row is from.
pub const METADATA_COLUMN: &str = "_metadata";

/// Some files, as a table to query.
#[derive(Clone, Debug)]
pub struct FileTable {
    pub(crate) files: Files,
    pub(crate) scan: Scan,
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Scan {
    Parquet(ParquetSource),
    Text(TextScan),
}

impl FileTable {
    /// Which files they are.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// Their columns, and then those that their folders' names give.
    pub fn schema(&self) -> SchemaRef {
        match &self.scan {
            Scan::Parquet(source) => source.schema(),
            Scan::Text(source) => source.schema(),
        }
    }

    /// A plan that reads every row, to build a query on.
    pub fn query(&self) -> Result<Plan> {
        match &self.scan {
            Scan::Parquet(source) => plan_over(source),
            Scan::Text(source) => Ok(Plan::scan_morsels(Arc::new(source.clone()))?),
        }
    }

    /// What the user should hear about how the files were understood, such as the value that made a
    /// column text.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// With a last column, [`METADATA_COLUMN`]. It is a struct of `file_path`, `file_name`, `file_size`
    /// and `file_modification_time`, as in Spark.
    #[must_use]
    pub fn with_metadata(mut self) -> Self {
        let (Files { all, location, .. }, nullable) = (&self.files, true);
        let texts = |text: &dyn Fn(&ObjectMeta) -> String| {
            Arc::new(StringViewArray::from_iter_values(all.iter().map(text)))
        };
        let times = TimestampMicrosecondArray::from_iter_values(
            all.iter().map(|it| it.last_modified.timestamp_micros()),
        );
        let fields: [(_, ArrayRef); 4] = [
            ("file_path", texts(&|it| location.describe(&it.location))),
            ("file_name", texts(&|it| it.location.filename().unwrap_or_default().into())),
            (
                "file_size",
                Arc::new(Int64Array::from_iter_values(all.iter().map(|it| it.size.cast_signed()))),
            ),
            ("file_modification_time", Arc::new(times.with_timezone("UTC"))),
        ];
        let fields = fields.map(|(name, values)| {
            (Field::new(name, values.data_type().clone(), nullable).into(), values)
        });
        self.add_column(METADATA_COLUMN, Arc::new(StructArray::from(fields.to_vec())));
        self
    }

    /// Adds a column that has one of `values` for each file.
    pub(crate) fn add_column(&mut self, name: &str, values: ArrayRef) {
        let data_type = values.data_type().clone();
        match &mut self.scan {
            Scan::Parquet(source) => {
                *source = source.with_column(name, data_type, VirtualColumn::PerFile(values))
            }
            Scan::Text(source) => {
                source.by_file.push((Field::new(name, data_type, true).into(), values))
            }
        }
    }
}
