//! What all the morsels of one scan share.

use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_expr::source::ScanRequest;

use crate::listing::Listing;
use crate::prune::{Condition, FileZones};

/// A request, resolved against a listing.
#[derive(Debug)]
pub(crate) struct Scan {
    pub(crate) listing: Arc<Listing>,
    pub(crate) request: ScanRequest,
    /// Every table column that is returned or tested, in ascending order.
    pub(crate) columns: Vec<usize>,
    pub(crate) condition: Condition,
    pub(crate) pruned_columns: Vec<usize>,
    pub(crate) searched_columns: Vec<usize>,
    pub(crate) file_zones: FileZones,
}

impl Scan {
    pub(crate) fn data_type(&self, column: usize) -> &DataType {
        self.listing.schema.field(column).data_type()
    }

    pub(crate) fn column_name(&self, column: usize) -> &str {
        self.listing.schema.field(column).name()
    }

    /// Where a table column is in `columns`.
    pub(crate) fn slot(&self, column: usize) -> usize {
        self.columns.partition_point(|&other| other < column)
    }

    pub(crate) fn may_match(&self, file: usize) -> bool {
        self.condition.may_hold(&|column| self.file_zones.zone(file, column))
    }
}
