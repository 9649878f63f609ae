//! How many rows make a batch.
//!
//! A batch has a cell for every column of every row, however few of them the text fills. A file of
//! 5,000 objects, each with a key of its own, is 59 KB of text and 25 million cells.

use arrow::datatypes::{DataType, Fields};

pub(crate) const BATCH_ROWS: usize = 8192;

/// A full batch of 128 columns, and at most some 16 MiB of Arrow's values and views.
pub(crate) const BATCH_CELLS: usize = 128 * BATCH_ROWS;

/// The cells that a line of JSON is padded to.
pub(crate) struct Width {
    row: usize,
    /// The most for an object that is an element of an array, or a value of a map.
    element: usize,
}

impl Width {
    pub(crate) fn of(fields: &Fields) -> Self {
        let widths = fields.iter().map(|field| match field.data_type() {
            DataType::Struct(fields) => Self::of(fields),
            DataType::List(element) | DataType::Map(element, _) => {
                let Self { row, element } = Self::of(&[element.clone()].into());
                Self { row: 1, element: row.max(element) }
            }
            _ => Self { row: 1, element: 0 },
        });
        widths.fold(Self { row: 0, element: 0 }, |all, field| Self {
            row: all.row + field.row,
            element: all.element.max(field.element),
        })
    }

    /// An estimate that needs no parsing: any brace may open an element.
    pub(crate) fn cells_of(&self, line: &str) -> usize {
        match self.element {
            0 | 1 => self.row,
            element => self.row + element * memchr::memchr_iter(b'{', line.as_bytes()).count(),
        }
    }
}
