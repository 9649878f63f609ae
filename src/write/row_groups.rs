//! Gathers each partition's rows until they make a row group, the unit of parallel encoding.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;

use super::partition::Partition;

/// Bytes of rows that may wait, over all partitions. Past it the fullest is cut short. It leaves
/// room for full row groups of some ten partitions of a table like TPC-H's `lineitem`.
const WAITING_BYTES: usize = 256 << 20;

/// Rows of one partition, in the order of the input.
#[derive(Default)]
pub(super) struct RowGroup {
    pub(super) partition: Arc<Partition>,
    pub(super) batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

pub(super) struct RowGroups {
    max_rows: usize,
    max_bytes: usize,
    /// One for each partition seen, in the order seen.
    waiting: Vec<RowGroup>,
    places: HashMap<Arc<Partition>, usize>,
    waiting_bytes: usize,
}

impl RowGroups {
    pub(super) fn new(max_rows: usize, max_bytes: usize) -> Self {
        Self { max_rows, max_bytes, waiting: Vec::new(), places: HashMap::new(), waiting_bytes: 0 }
    }

    /// Adds rows, and returns the row groups that are then due.
    pub(super) fn push(&mut self, pieces: Vec<(Partition, RecordBatch)>) -> Vec<RowGroup> {
        let mut due = Vec::new();
        for (partition, batch) in pieces {
            self.gather(partition, &batch, &mut due);
        }
        while self.waiting_bytes > WAITING_BYTES {
            let fullest = (0..self.waiting.len()).max_by_key(|&place| self.waiting[place].bytes);
            due.extend(fullest.map(|place| self.take(place)));
        }
        due
    }

    /// The rows that are left at the end of the input.
    pub(super) fn finish(&mut self) -> Vec<RowGroup> {
        let all = (0..self.waiting.len()).map(|place| self.take(place));
        all.filter(|group| group.rows > 0).collect()
    }

    fn gather(&mut self, partition: Partition, batch: &RecordBatch, due: &mut Vec<RowGroup>) {
        let place = *self.places.entry(Arc::new(partition)).or_insert_with_key(|partition| {
            self.waiting.push(RowGroup { partition: partition.clone(), ..RowGroup::default() });
            self.waiting.len() - 1
        });
        let bytes: usize = batch.columns().iter().map(|column| bytes_used(column)).sum();
        let row_bytes = bytes.div_ceil(batch.num_rows().max(1)).max(1);

        let mut start = 0;
        while start < batch.num_rows() {
            let group = &mut self.waiting[place];
            let room = (self.max_bytes - group.bytes).div_ceil(row_bytes);
            let rows = room.min(self.max_rows - group.rows).min(batch.num_rows() - start);
            group.batches.push(batch.slice(start, rows));
            group.rows += rows;
            group.bytes += rows * row_bytes;
            self.waiting_bytes += rows * row_bytes;
            start += rows;
            if group.rows == self.max_rows || group.bytes >= self.max_bytes {
                due.push(self.take(place));
            }
        }
    }

    fn take(&mut self, place: usize) -> RowGroup {
        let group = &mut self.waiting[place];
        self.waiting_bytes -= group.bytes;
        let empty = RowGroup { partition: group.partition.clone(), ..RowGroup::default() };
        std::mem::replace(group, empty)
    }
}

/// About the size of the values alone. Arrow's own measure counts whole shared buffers.
fn bytes_used(array: &dyn Array) -> usize {
    const VIEW_BYTES: usize = size_of::<u128>();
    let span = |offsets: &[i32]| (offsets[offsets.len() - 1] - offsets[0]) as usize;
    let share = |offsets: &[i32], values: &dyn Array| {
        bytes_used(&values.slice(offsets[0] as usize, span(offsets)))
    };
    match array.data_type() {
        DataType::Utf8View => {
            array.len() * VIEW_BYTES + array.as_string_view().total_buffer_bytes_used()
        }
        DataType::BinaryView => {
            array.len() * VIEW_BYTES + array.as_binary_view().total_buffer_bytes_used()
        }
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets()),
        DataType::Binary => span(array.as_binary::<i32>().value_offsets()),
        DataType::List(_) => {
            share(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())
        }
        DataType::Map(..) => share(array.as_map().offsets(), array.as_map().entries()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|c| bytes_used(c)).sum(),
        flat => array.len() * flat.primitive_width().unwrap_or(1),
    }
}
