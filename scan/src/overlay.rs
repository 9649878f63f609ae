//! What changes to a table need of a scan beyond its rows: where each row is, and chosen rows alone.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use hashbrown::HashMap;
use roaring::RoaringTreemap;

use crate::ReadPredicates;

/// Where the values of a column that the table lacks come from.
#[derive(Clone, Debug)]
pub enum VirtualColumn {
    /// An array with a value for each file.
    PerFile(ArrayRef),
    /// Each row's position in its file, as an `Int64`.
    Position,
    /// The column of that name in each file, or NULL if it has none.
    Stored,
    /// A field of the struct in an earlier column.
    Field {
        /// The struct's column.
        parent: usize,
    },
}

/// Which of a file's live rows to read, by their positions.
#[derive(Clone, Debug)]
pub enum PositionFilter {
    /// All of them.
    All,
    /// All but these.
    Except(RoaringTreemap),
    /// Just these.
    Only(RoaringTreemap),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Overlay {
    /// For the last columns of the listing.
    pub(crate) extras: Vec<VirtualColumn>,
    /// If set, just these files are read, and in this order.
    pub(crate) order: Option<Arc<[usize]>>,
    /// Whether rows come in the order of the files, and of their places in each.
    pub(crate) is_ordered: bool,
    pub(crate) wanted: Arc<HashMap<usize, PositionFilter>>,
    /// If set, the bytes of each file whose row groups are read.
    pub(crate) splits: Option<Arc<[Range<u64>]>>,
    pub(crate) searches: Option<ReadPredicates>,
}

impl Overlay {
    /// The positions not to read in a file of `rows` rows, given those that are `deleted`.
    pub(crate) fn skipped(
        &self,
        file: usize,
        rows: u64,
        deleted: Option<RoaringTreemap>,
    ) -> Option<RoaringTreemap> {
        let unwanted = match self.wanted.get(&file) {
            None | Some(PositionFilter::All) => return deleted,
            Some(PositionFilter::Except(positions)) => positions.clone(),
            Some(PositionFilter::Only(positions)) => {
                let mut all = RoaringTreemap::new();
                all.insert_range(0..rows);
                all - positions
            }
        };
        Some(unwanted | deleted.unwrap_or_default())
    }
}
