//! What the footers of bare Parquet files say, for a log that is to adopt them.

use std::cmp::Ordering;

use arrow::datatypes::{DataType, Fields, Schema};
use object_store::path::Path;
use photic_kernels::expr::Value;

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
        Ok((listing.identity(file)?.0, footer.fields_for_a_table()))
    };
    footers(listing).map(layout).collect()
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
            if adapt::check(&stored.data_type, field, Matching::ByName).is_err() {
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
