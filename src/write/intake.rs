//! Cuts a write's input into pieces that fit its buffer, whatever the shape of the rows.

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::DataType;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::{copied_bytes, without_excess};

use super::options::WriteOptions;
use crate::Result;

/// A larger batch is cut up, so that threads share it and no copy of it is whole.
const MAX_ROWS: usize = 64 << 10;

/// A piece may always be this large, since each costs something for every column.
const LEAST_BYTES: usize = 1 << 20;

/// Some rows on their way to the buffer.
pub(super) struct InputSlice {
    rows: RecordBatch,
    /// The most that they may keep alive, if a row group of such rows is to fit the buffer.
    most_bytes: usize,
    /// For their copy in the table's types, and in the order of their partitions.
    memory: Reservation,
}

impl InputSlice {
    /// The pieces of `batch`, of which `at_once` together are within the buffer's size.
    pub(super) fn cut<'a>(
        batch: &'a RecordBatch,
        options: &'a WriteOptions,
        at_once: usize,
    ) -> impl Iterator<Item = Self> + 'a {
        let (len, buffer) = (batch.num_rows(), options.buffer_bytes());
        let bytes: usize = batch.columns().iter().map(|column| copied_bytes(column)).sum();
        let row_bytes = bytes.div_ceil(len.max(1)).max(1);
        let step = ((buffer / at_once).max(LEAST_BYTES) / row_bytes).clamp(1, MAX_ROWS);
        let most_row_bytes = (buffer / options.rows_in_a_group()).max(2 * row_bytes);
        // A batch with no rows must still have the right columns.
        (0..len.max(1)).step_by(step).map(move |start| {
            let rows = step.min(len - start);
            Self {
                rows: batch.slice(start, rows),
                most_bytes: len.saturating_mul(most_row_bytes),
                memory: Reservation::new(options.executor.memory().pool(), rows * row_bytes),
            }
        })
    }

    /// The rows. Strings that a filter has picked out keep their whole pages alive, and are copied
    /// if those come to too much.
    pub(super) fn into_rows(self) -> Result<(RecordBatch, Reservation)> {
        let is_views =
            |it: &&ArrayRef| matches!(it.data_type(), DataType::Utf8View | DataType::BinaryView);
        let views = self.rows.columns().iter().filter(is_views);
        if views.map(|column| column.get_buffer_memory_size()).sum::<usize>() <= self.most_bytes {
            return Ok((self.rows, self.memory));
        }
        let (schema, columns, len) = self.rows.into_parts();
        let columns = columns.iter().map(without_excess).collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(len));
        Ok((RecordBatch::try_new_with_options(schema, columns, &options)?, self.memory))
    }
}
