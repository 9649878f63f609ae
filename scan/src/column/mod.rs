//! Decodes one column of a row group, for just the rows that are wanted.
//!
//! Flat columns in PLAIN and dictionary pages, which is nearly all data, have decoders of our own.
//! Everything else goes to the Arrow reader. The choice is made column by column, and is changed
//! midway if a page turns out to need it.

mod bytes;
mod chunk;
mod codec;
mod concat;
mod general;
pub(crate) mod header;
mod page;
mod plain;
mod rows;

use std::sync::Arc;

use photic_kernels::context::{Context, Shortcut};
use photic_kernels::vector::{Flat, Vector};

use self::chunk::ChunkReader;
use self::general::GeneralReader;
pub(crate) use self::rows::Rows;
use crate::error::Fault;
use crate::schedule::{Fetched, Origin};

/// Reads one column. Nothing is decoded until rows are asked for.
pub(crate) enum ColumnReader {
    Constant(Arc<Flat>),
    Stored { own: Option<Box<ChunkReader>>, general: Box<GeneralReader> },
}

impl ColumnReader {
    /// A reader of the table's `column`.
    pub(crate) fn new(cx: &Context, fetched: &Arc<Fetched>, column: usize) -> Self {
        let scan = &fetched.file.scan;
        let wanted = scan.data_type(column);
        match &fetched.file.origins[scan.slot(column)] {
            Origin::Constant(value) => Self::Constant(value.clone()),
            Origin::Stored(stored) => {
                let own = || ChunkReader::new(fetched, stored, wanted).map(Box::new);
                Self::Stored {
                    own: cx.allows(Shortcut::OwnDecoders).then(own).flatten(),
                    general: Box::new(GeneralReader::new(fetched, stored, column)),
                }
            }
        }
    }

    /// The values of the wanted `rows`: at least one, and all after those of the last call.
    pub(crate) fn read(&mut self, cx: &Context, rows: &Rows) -> Result<Vector, Fault> {
        match self {
            Self::Constant(value) => {
                Ok(Vector::Constant { value: value.clone(), len: rows.count() })
            }
            Self::Stored { own, general } => {
                match own.as_mut().map(|own| own.read(cx, rows)) {
                    None | Some(Err(Fault::UnknownEncoding)) => *own = None,
                    Some(outcome) => return outcome,
                }
                general.read(cx, rows)
            }
        }
    }
}
