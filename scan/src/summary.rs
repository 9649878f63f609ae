//! What the footers of bare Parquet files say, for a log that is to adopt them.

use std::cmp::Ordering;

use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use object_store::path::Path;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::ColumnDescriptor;
use photic_expr::Value;
use photic_kernels::{holds_variant, with_variant_types};

use crate::adapt::{self, Matching};
use crate::estimate::extend;
use crate::footer::{FileColumn, Footer};
use crate::listing::Listing;
use crate::prune::Zone;
use crate::{Error, Result};

/// One file of a folder.
#[derive(Debug)]
pub struct FileSummary {
    /// Its path in the store.
    pub path: Path,
    /// Its size.
    pub bytes: u64,
    /// Its count of rows.
    pub rows: u64,
    /// One for each column that was asked about.
    pub columns: Vec<ColumnSummary>,
}

/// What is certain of a column in one file. Floats have no bounds, since NaN escapes them.
#[derive(Debug, Default)]
pub struct ColumnSummary {
    /// No value is below this.
    pub min: Option<Value>,
    /// No value is above this.
    pub max: Option<Value>,
    /// How many rows are NULL.
    pub nulls: Option<u64>,
}

/// Each file's path and own columns.
pub(crate) fn layouts(listing: &Listing) -> Result<Vec<(Path, Fields)>> {
    let layout = |(file, footer): (usize, &Footer)| {
        Ok((listing.identity(file)?.0, footer.fields.iter().map(with_variant_types).collect()))
    };
    footers(listing).map(layout).collect()
}

pub(crate) fn shreds_variants(listing: &Listing) -> bool {
    let is_typed =
        |leaf: &ColumnDescriptor| leaf.path().parts().iter().any(|it| it == "typed_value");
    let mut schemas = footers(listing).map(|(_, it)| it.metadata.file_metadata().schema_descr());
    listing.schema.fields().iter().any(|column| holds_variant(column.data_type()))
        && schemas.any(|schema| schema.columns().iter().any(|leaf| is_typed(leaf)))
}

/// Fails if a file stores a column in a way that Spark refuses or misreads in a Delta table.
pub(crate) fn check_portable(listing: &Listing) -> Result<()> {
    for (file, footer) in footers(listing) {
        let (leaves, mut found) = (footer.metadata.file_metadata().schema_descr().columns(), None);
        footer.fields.filter_leaves(|at, field| {
            let stored = leaves.get(at).filter(|_| found.is_none());
            let what = stored.and_then(|it| Some((it.path().string(), unportable(it, field)?)));
            found = found.take().or(what);
            true
        });
        if let Some((column, what)) = found {
            return Err(Error::UnfitFile {
                file: listing.describe(file),
                cause: format!("holds {what} in column `{column}`, which Delta's files may not"),
                remedy: "write the rows to a new table instead",
            });
        }
    }
    Ok(())
}

fn unportable(stored: &ColumnDescriptor, field: &Field) -> Option<&'static str> {
    let data_type = match field.data_type() {
        DataType::Dictionary(_, values) => values,
        other => other,
    };
    let is_bare_integer = stored.physical_type() == Physical::INT64
        && stored.converted_type() == ConvertedType::NONE
        && stored.logical_type_ref().is_none();
    match data_type {
        DataType::Float16 => Some("half-precision floats"),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => Some("nanoseconds"),
        // Only the Arrow schema in the footer says what these count.
        DataType::Timestamp(..) | DataType::Date64 if is_bare_integer => {
            Some("times as bare integers")
        }
        _ => None,
    }
}

/// Fails if a file cannot be read as `schema`.
pub(crate) fn summarize(listing: &Listing, schema: &Schema) -> Result<Vec<FileSummary>> {
    let of_file = |(file, footer): (usize, &Footer)| {
        let ((path, bytes), rows) =
            (listing.identity(file)?, footer.first_row(footer.groups().end));
        let mut columns = Vec::new();
        for field in schema.fields() {
            let Some(stored) = footer.column(field, Matching::ByName) else {
                columns.push(ColumnSummary { nulls: Some(rows), ..ColumnSummary::default() });
                continue;
            };
            if !adapt::fits(&stored.data_type, field, Matching::ByName) {
                let (file, column) = (listing.describe(file), field.name().clone());
                let (found, wanted) = (stored.data_type.into(), field.data_type().clone().into());
                return Err(Error::WrongType { file, column, found, wanted });
            }
            columns.push(of_column(footer, &stored, field.data_type()));
        }
        Ok(FileSummary { path, bytes, rows, columns })
    };
    footers(listing).map(of_file).collect()
}

fn footers(listing: &Listing) -> impl Iterator<Item = (usize, &Footer)> {
    (0..listing.len()).map(|file| (file, &**listing.footer(file).expect("the footers are read")))
}

fn of_column(footer: &Footer, stored: &FileColumn, wanted: &DataType) -> ColumnSummary {
    let nulls = |group| footer.chunk(group, stored.flat_leaf()?).statistics()?.null_count_opt();
    let nulls = footer.groups().try_fold(0_u64, |sum, group| sum.checked_add(nulls(group)?));
    let mut summary = ColumnSummary { nulls, ..ColumnSummary::default() };
    let zones = footer.groups().map(|group| Zone::of_chunk(footer, group, stored, wanted));
    for zone in zones.filter(|zone| zone.may_have_value) {
        if zone.min.is_none() || zone.max.is_none() || wanted.is_floating() {
            return ColumnSummary { nulls, ..ColumnSummary::default() };
        }
        extend(&mut summary.min, zone.min, Ordering::Less);
        extend(&mut summary.max, zone.max, Ordering::Greater);
    }
    summary
}
