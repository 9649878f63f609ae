//! Puts together lists and maps of flat values, from their leaves.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, FieldRef};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Vector};

use super::repeated::{Lists, RepeatedReader};
use super::rows::WantedRows;
use crate::adapt::{element, entry_fields};
use crate::error::Fault;
use crate::footer::{FileColumn, preferred};
use crate::row_group::Fetched;

/// Our own decoder of a list or a map.
pub(crate) struct ListReader {
    data_type: DataType,
    /// The items, or the keys and the values.
    leaves: Vec<(RepeatedReader, FieldRef)>,
}

impl ListReader {
    /// None if the column needs the Arrow reader.
    pub(super) fn new(
        fetched: &Arc<Fetched>,
        column: &FileColumn,
        wanted: &DataType,
    ) -> Option<Self> {
        let (stored, fields) = match (&column.data_type, wanted) {
            (DataType::Map(stored, _), DataType::Map(wanted, _)) => {
                (entry_fields(stored).to_vec(), entry_fields(wanted).to_vec())
            }
            (stored, DataType::List(wanted)) => {
                (vec![element(stored)?.clone()], vec![wanted.clone()])
            }
            _ => return None,
        };
        if column.rebase.is_some() || [stored.len(), fields.len()] != [column.leaves.len(); 2] {
            return None;
        }
        let leaves =
            column.leaves.clone().zip(stored).zip(fields).map(|((leaf, stored), field)| {
                let stored = preferred(stored.data_type());
                Some((RepeatedReader::new(fetched, leaf, &stored, field.data_type())?, field))
            });
        Some(Self { data_type: wanted.clone(), leaves: leaves.collect::<Option<_>>()? })
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.leaves.iter().map(|(leaf, _)| leaf.held_bytes()).sum()
    }

    pub(super) fn read(&mut self, cx: &Context, rows: &WantedRows) -> Result<Vector, Fault> {
        let (mut shape, mut columns) = (None, Vec::new());
        for (leaf, field) in &mut self.leaves {
            let Lists { offsets, validity, items } = leaf.read(cx, rows, field.data_type())?;
            if shape.as_ref().is_some_and(|(of_keys, _)| *of_keys != offsets) {
                return Err(Fault::corrupt("a map has more keys than values, or fewer"));
            }
            shape = Some((offsets, validity));
            columns.push(items.export(cx, field.data_type())?);
        }
        let (offsets, validity) = shape.expect("a column has a leaf");
        let offsets = OffsetBuffer::new(offsets.into());
        let nulls = (!validity.all()).then(|| NullBuffer::new(validity.export()));
        let array: ArrayRef = match &self.data_type {
            DataType::Map(field, is_sorted) => {
                let entries = StructArray::try_new(entry_fields(field), columns, None)?;
                Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls, *is_sorted)?)
            }
            _ => {
                let item = self.leaves[0].1.clone();
                Arc::new(ListArray::try_new(item, offsets, columns.remove(0), nulls)?)
            }
        };
        Ok(Flat::import(cx, &array)?.into())
    }
}
