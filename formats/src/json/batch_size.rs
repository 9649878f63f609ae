//! How many rows make a batch.
//!
//! A batch has a cell for every column of every row, however few of them the text fills. A file of
//! 5,000 objects, each with a key of its own, is 59 KB of text and 25 million cells.

use arrow::datatypes::{DataType, Fields};

use super::value::Json;

/// At most some 16 MiB of Arrow's values and views.
pub(super) const BATCH_CELLS: usize = 1 << 20;

/// The cells that an object is padded to.
pub(super) struct Width {
    row: usize,
    /// The most for an object that is an element of an array, or a value of a map.
    element: usize,
}

impl Width {
    pub(super) fn of(fields: &Fields) -> Self {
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

    pub(super) fn cells_of(&self, object: &Json) -> usize {
        match self.element {
            0 | 1 => self.row,
            element => self.row + element * objects_in(object),
        }
    }
}

fn objects_in(value: &Json) -> usize {
    let members = value.pairs().iter().map(|(_, member)| member).chain(value.elements());
    usize::from(matches!(value, Json::Object(_))) + members.map(objects_in).sum::<usize>()
}
