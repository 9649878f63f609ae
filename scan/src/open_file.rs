//! A file that a scan has opened: its footer, its deleted rows and where its columns come from.

use std::collections::BTreeSet;
use std::sync::Arc;

use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Vector};

use crate::adapt;
use crate::deleted::DeletedRows;
use crate::error::Fault;
use crate::footer::{FileColumn, Footer};
use crate::prune::Zone;
use crate::scan::Scan;
use crate::storage::Stored;
use crate::{Error, Result, VirtualColumn};

/// Where a table column's values come from, for one file.
#[derive(Debug)]
pub(crate) enum Origin {
    /// A partition value, or NULL for a column that was added after the file was written.
    Constant(Arc<Flat>),
    Stored(FileColumn),
    Position,
}

/// A file that a scan could not rule out unopened.
#[derive(Debug)]
pub(crate) struct OpenFile {
    pub(crate) scan: Arc<Scan>,
    index: usize,
    pub(crate) stored: Arc<Stored>,
    pub(crate) footer: Arc<Footer>,
    /// One for each of the scan's columns.
    pub(crate) origins: Vec<Origin>,
    pub(crate) deleted: Option<DeletedRows>,
}

impl Scan {
    /// Opens a file, unless it has been ruled out since the scan began.
    pub(crate) async fn open(self: Arc<Self>, index: usize) -> Result<Option<Arc<OpenFile>>> {
        if !self.may_match(index) {
            return Ok(None);
        }
        let Self { listing, request, .. } = self.as_ref();
        let opening = listing.open(index, request.counters.clone());
        let ((stored, footer), deleted) = futures::try_join!(opening, listing.deleted_rows(index))?;
        let rows = footer.first_row(footer.groups().end);
        let deleted = listing.overlay.skipped(index, rows, deleted);
        let deleted = deleted.map(|positions| DeletedRows::new(positions, &footer)).transpose();
        let deleted = deleted.map_err(|fault| fault.in_file(&listing.describe(index)))?;
        let origins = self.columns.iter().map(|&column| self.origin(index, &footer, column));
        let origins = origins.collect::<Result<_>>()?;
        Ok(Some(Arc::new(OpenFile { scan: self, index, stored, footer, origins, deleted })))
    }

    fn origin(&self, file: usize, footer: &Footer, column: usize) -> Result<Origin> {
        let (name, wanted) = (self.column_name(column), self.data_type(column));
        match self.listing.extra(column) {
            Some(VirtualColumn::Position) => return Ok(Origin::Position),
            // A file that has something else in place of the struct must not read as NULLs.
            Some(&VirtualColumn::Field { parent }) => drop(self.origin(file, footer, parent)?),
            _ => {}
        }
        if let Some(values) = self.listing.partition_values(column)? {
            let value = Flat::import(&Context::default(), &values.slice(file, 1));
            let value =
                value.map_err(|cause| Fault::from(cause).in_file(&self.listing.describe(file)))?;
            return Ok(Origin::Constant(Arc::new(value)));
        }
        let Some(stored) = self.listing.stored_column(footer, column) else {
            return Ok(Origin::Constant(Arc::new(Flat::nulls(wanted, 1))));
        };
        let physical = self.listing.physical_schema.field(column);
        if adapt::fits(&stored.data_type, physical, self.listing.matching) {
            return Ok(Origin::Stored(stored));
        }
        let (file, column) = (self.listing.describe(file), name.to_owned());
        let (found, wanted) = (stored.data_type.into(), wanted.clone().into());
        Err(Error::WrongType { file, column, found, wanted })
    }
}

impl OpenFile {
    pub(crate) fn stored_column(&self, column: usize) -> Option<&FileColumn> {
        if let Origin::Stored(stored) = &self.origins[self.scan.slot(column)] {
            Some(stored)
        } else {
            None
        }
    }

    pub(crate) fn zone(&self, group: usize, column: usize) -> Zone {
        match &self.origins[self.scan.slot(column)] {
            Origin::Constant(value) => Zone::constant(value.value(0)),
            Origin::Position => Zone::UNKNOWN,
            Origin::Stored(stored) => {
                Zone::of_chunk(&self.footer, group, stored, self.scan.data_type(column))
            }
        }
    }

    /// Planners trust NOT NULL, so a file that breaks it is stopped here.
    pub(crate) fn check_nulls(&self, cx: &Context, column: usize, values: &Vector) -> Result<()> {
        let field = self.scan.listing.schema.field(column);
        if field.is_nullable() || values.validity(cx).is_none_or(|valid| valid.all()) {
            return Ok(());
        }
        let file = self.scan.listing.describe(self.index);
        Err(Error::UnexpectedNull { file, column: field.name().clone() })
    }

    pub(crate) fn error(&self, fault: Fault) -> Error {
        fault.in_file(&self.scan.listing.describe(self.index))
    }

    pub(crate) fn may_match(&self, group: usize) -> bool {
        let rows = self.footer.rows_in(group);
        let splits = self.scan.listing.overlay.splits.as_ref();
        rows > 0
            && splits.is_none_or(|all| all[self.index].contains(&self.footer.middle(group)))
            && !self.deleted.as_ref().is_some_and(|deleted| deleted.covers(group, 0..rows))
            && self.scan.condition.may_hold(&|column| self.zone(group, column))
    }

    pub(crate) fn leaves(&self) -> impl Iterator<Item = usize> {
        let columns = self.scan.columns.iter().filter_map(|&column| self.stored_column(column));
        // A struct may be read beside one of its fields.
        columns.flat_map(|stored| stored.leaves.clone()).collect::<BTreeSet<_>>().into_iter()
    }
}
