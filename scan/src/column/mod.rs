//! Decodes one column of a row group, for just the rows that are wanted.
//!
//! Flat columns, and lists and maps of flat values, have decoders of our own for PLAIN and dictionary
//! pages, which is nearly all data. Everything else goes to the Arrow reader. The choice is made column by column, and is changed
//! midway if a page turns out to need it.

mod bytes;
mod chunk;
mod codec;
mod concat;
mod flat;
mod general;
mod lists;
mod page;
mod plain;
mod repeated;
mod rows;
mod spilled;
mod text_as_bytes;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use photic_kernels::context::{Context, FastPath};
use photic_kernels::vector::{Flat, Vector};

use self::flat::FlatReader;
use self::general::GeneralReader;
use self::lists::ListReader;
pub(crate) use self::rows::WantedRows;
pub(crate) use self::spilled::SpilledColumn;
use crate::error::Fault;
use crate::open_file::Origin;
use crate::row_group::Fetched;

/// Reads one column. Nothing is decoded until rows are asked for.
pub(crate) enum ColumnReader {
    Constant(Arc<Flat>),
    /// With that of the row group's first row.
    Position(i64),
    Stored {
        own: Option<OwnReader>,
        general: Box<GeneralReader>,
    },
    Spilled(SpilledColumn),
}

pub(crate) enum OwnReader {
    Flat(Box<FlatReader>),
    Lists(ListReader),
}

impl ColumnReader {
    /// A reader of the table's `column`.
    pub(crate) fn new(
        cx: &Context,
        fetched: &Arc<Fetched>,
        column: usize,
        batch_rows: usize,
    ) -> Self {
        let scan = &fetched.file.scan;
        let wanted = scan.data_type(column);
        match &fetched.file.origins[scan.slot(column)] {
            Origin::Constant(value) => Self::Constant(value.clone()),
            Origin::Position => {
                Self::Position(fetched.file.footer.first_row(fetched.group).cast_signed())
            }
            Origin::Stored(stored) => {
                let own = || match stored.flat_leaf() {
                    Some(_) => {
                        FlatReader::new(fetched, stored, wanted).map(Box::new).map(OwnReader::Flat)
                    }
                    None => ListReader::new(fetched, stored, wanted).map(OwnReader::Lists),
                };
                Self::Stored {
                    own: cx.allows(FastPath::OwnDecoders).then(own).flatten(),
                    general: Box::new(GeneralReader::new(fetched, stored, column, batch_rows)),
                }
            }
        }
    }

    /// About the size of the pages that it holds.
    pub(crate) fn held_bytes(&self) -> usize {
        match self {
            Self::Stored { own: Some(OwnReader::Flat(own)), .. } => own.held_bytes(),
            Self::Stored { own: Some(OwnReader::Lists(own)), .. } => own.held_bytes(),
            Self::Stored { general, .. } => general.held_bytes(),
            Self::Constant(_) | Self::Position(_) | Self::Spilled(_) => 0,
        }
    }

    /// Lets go of its pages, which the next read decompresses again. A nested column keeps them.
    pub(crate) fn release(&mut self) {
        match self {
            Self::Stored { own: Some(OwnReader::Flat(own)), .. } => own.release(),
            Self::Stored { general, .. } => general.release(),
            Self::Constant(_) | Self::Position(_) | Self::Spilled(_) => {}
        }
    }

    /// The values of the wanted `rows`: at least one, and all after those of the last call.
    pub(crate) fn read(&mut self, cx: &Context, rows: &WantedRows) -> Result<Vector, Fault> {
        match self {
            Self::Constant(value) => {
                Ok(Vector::Constant { value: value.clone(), len: rows.count() })
            }
            Self::Position(first) => {
                let position = |row: usize| first.wrapping_add((rows.span().start + row) as i64);
                let positions = match rows.mask() {
                    Some(mask) => Int64Array::from(mask.ones().map(position).collect::<Vec<_>>()),
                    None => Int64Array::from_iter_values((0..rows.len()).map(position)),
                };
                Ok(Vector::import(cx, &(Arc::new(positions) as ArrayRef))?)
            }
            Self::Spilled(column) => column.read(cx, rows),
            Self::Stored { own, general } => {
                let outcome = own.as_mut().map(|own| match own {
                    OwnReader::Flat(own) => own.read(cx, rows),
                    OwnReader::Lists(own) => own.read(cx, rows),
                });
                match outcome {
                    None | Some(Err(Fault::UnknownEncoding)) => *own = None,
                    Some(outcome) => return outcome,
                }
                general.read(cx, rows)
            }
        }
    }
}
