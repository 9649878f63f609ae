//! Any column that Parquet can hold, through the Arrow reader.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::PageIterator;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Vector};
use photic_parquet::check::checked_pages;

use super::rows::WantedRows;
use super::text_as_bytes::{has, without_text};
use crate::adapt::{adapt, element, rename};
use crate::error::{Fault, guarded};
use crate::fields::{only_field, with_null_items};
use crate::footer::FileColumn;
use crate::row_group::Fetched;

/// Decodes a range that pruning left, from the first row that is asked for, and drops the unwanted.
///
/// Each range gets a reader of its own. Given several, the Arrow reader may decode straight
/// through a short gap, whose pages were never fetched.
pub(crate) struct GeneralReader {
    fetched: Arc<Fetched>,
    stored: FileColumn,
    /// The table's column.
    column: usize,
    batch_rows: usize,
    reader: Option<ParquetRecordBatchReader>,
    /// The rows that `reader` has yet to hand on, and the first of them if they are decoded.
    ahead: Range<usize>,
    surplus: Option<ArrayRef>,
}

impl GeneralReader {
    pub(super) fn new(
        fetched: &Arc<Fetched>,
        stored: &FileColumn,
        column: usize,
        batch_rows: usize,
    ) -> Self {
        let (fetched, stored) = (fetched.clone(), stored.clone());
        Self { fetched, stored, column, batch_rows, reader: None, ahead: 0..0, surplus: None }
    }

    pub(super) fn read(&mut self, cx: &Context, rows: &WantedRows) -> Result<Vector, Fault> {
        let mut array = guarded(|| self.decode(rows))?;
        if element(&self.stored.data_type).is_some_and(|item| item.data_type().is_null()) {
            array = with_null_items(&array)?;
        }
        let listing = &self.fetched.file.scan.listing;
        let physical = listing.physical_schema.field(self.column).data_type();
        // Unwanted rows go first, so that a value that does not fit the table's type is an error
        // only if it is wanted.
        let array = match rows.mask().filter(|_| array.data_type() != physical) {
            Some(mask) => arrow::compute::filter(&array, &mask.export().into())?,
            None => array,
        };
        let array = match &self.stored.rebase {
            Some(rebase) => rebase.apply(array).map_err(Fault::inexact)?,
            None => array,
        };
        let array = guarded(|| adapt(&array, physical, listing.matching).map_err(Fault::inexact))?;
        let array = rename(array, listing.schema.field(self.column).data_type())?;
        let mut flat = Flat::import(cx, &array)?;
        if let Some(mask) = rows.mask().filter(|_| flat.len() > rows.count()) {
            flat = flat.compact(cx, mask)?;
        }
        flat.values = flat.values.narrowed(cx);
        Ok(flat.into())
    }

    /// A guess, since the Arrow reader does not say.
    pub(super) fn held_bytes(&self) -> usize {
        let held = |leaf| self.fetched.page_bytes(leaf);
        self.reader.as_ref().map_or(0, |_| self.stored.leaves.clone().map(held).sum())
    }

    pub(super) fn release(&mut self) {
        // To find its place again in a nested column, a reader would decode every page before it.
        if self.stored.flat_leaf().is_some() {
            (self.reader, self.surplus) = (None, None);
        }
    }

    /// Every row of `rows`, wanted or not.
    fn decode(&mut self, rows: &WantedRows) -> Result<ArrayRef, Fault> {
        let span = rows.span();
        let reader = match &mut self.reader {
            Some(reader) if span.start < self.ahead.end => reader,
            _ => {
                let ranges = &self.fetched.rows;
                let range = &ranges[ranges.partition_point(|rows| rows.end <= span.start)];
                (self.ahead, self.surplus) = (span.start..range.end, None);
                let reader = self.open()?;
                self.reader.insert(reader)
            }
        };
        let mut skip = span.start - self.ahead.start;
        self.ahead.start = span.end;

        let (mut pieces, mut missing) = (Vec::new(), span.len());
        while missing > 0 {
            let array = match self.surplus.take() {
                Some(array) => array,
                None => match reader.next().transpose()? {
                    Some(batch) => only_field(batch.column(0).clone(), self.stored.depth)?,
                    None => {
                        return Err(Fault::corrupt("there are fewer rows than the footer says"));
                    }
                },
            };
            let skipped = skip.min(array.len());
            let taken = missing.min(array.len() - skipped);
            let left = array.len() - skipped - taken;
            pieces.extend((taken > 0).then(|| array.slice(skipped, taken)));
            self.surplus = (left > 0).then(|| array.slice(skipped + taken, left));
            skip -= skipped;
            missing -= taken;
        }
        Ok(match &pieces[..] {
            [] => new_empty_array(&self.stored.data_type),
            [whole] => whole.clone(),
            _ => arrow::compute::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
        })
    }

    fn open(&self) -> Result<ParquetRecordBatchReader, Fault> {
        let footer = &self.fetched.file.footer;
        let schema = footer.metadata.file_metadata().schema_descr();
        let leaves = ProjectionMask::leaves(schema, self.stored.leaves.clone());
        let wanted = self.fetched.file.scan.listing.physical_schema.field(self.column).data_type();
        let levels = if has(&self.stored.data_type, DataType::is_string)
            && has(wanted, DataType::is_binary)
            && !has(wanted, DataType::is_string)
        {
            let (schema, hints) = without_text(schema, &footer.fields)?;
            parquet_to_arrow_field_levels(&schema, leaves, Some(&hints))?
        } else {
            parquet_to_arrow_field_levels(schema, leaves, Some(&footer.fields))?
        };
        let selection =
            RowSelection::from_consecutive_ranges([self.ahead.clone()].into_iter(), self.ahead.end);
        let group = self.fetched.as_ref();
        let batch_rows = self.batch_rows.min(group.num_rows());
        Ok(ParquetRecordBatchReader::try_new_with_row_groups(
            &levels,
            group,
            batch_rows,
            Some(selection),
        )?)
    }
}

impl RowGroups for Fetched {
    fn num_rows(&self) -> usize {
        self.file.footer.rows_in(self.group)
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let (chunk, locations) =
            (self.file.footer.chunk(self.group, leaf), self.locations.get(&leaf));
        checked_pages(self.bytes.clone(), chunk, self.num_rows(), locations.cloned())
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata().row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.footer.metadata
    }
}
