//! The rows of one future row group, wherever they wait.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::DataType;
use photic_operators::{SpillFile, SpilledBatches};

use crate::Result;

/// Pieces with fewer rows than this, on average, are copied together. A slice of each column of
/// each would cost more, in time and in memory, than the rows do.
const MIN_SLICE_ROWS: usize = 64;

/// Consecutive rows of a batch, which they keep alive whole.
pub(super) struct Piece {
    pub(super) batch: Arc<RecordBatch>,
    pub(super) rows: Range<usize>,
}

/// Rows of one partition in the order of the input: first those on disk, then those in memory.
#[derive(Default)]
pub(super) struct RowGroup {
    spilled: Vec<SpilledBatches>,
    held: Vec<Piece>,
    pub(super) rows: usize,
    pub(super) bytes: usize,
    pub(super) held_bytes: usize,
    /// How many bytes of input came before the oldest batch that is held.
    pub(super) held_since: Option<u64>,
}

impl RowGroup {
    pub(super) fn push(&mut self, piece: Piece, bytes: usize, position: u64) {
        self.rows += piece.rows.len();
        self.bytes += bytes;
        self.held_bytes += bytes;
        self.held_since.get_or_insert(position);
        self.held.push(piece);
    }

    /// Moves the rows that are in memory to `file`.
    pub(super) fn spill(&mut self, file: &Arc<SpillFile>) -> Result<()> {
        self.spilled.push(file.write(&assemble(&std::mem::take(&mut self.held))?)?);
        (self.held_bytes, self.held_since) = (0, None);
        Ok(())
    }

    pub(super) fn into_batches(self) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        for segment in &self.spilled {
            batches.extend(segment.read()?);
        }
        batches.extend(assemble(&self.held)?);
        Ok(batches)
    }
}

fn assemble(pieces: &[Piece]) -> Result<Vec<RecordBatch>> {
    let rows: usize = pieces.iter().map(|piece| piece.rows.len()).sum();
    if rows >= pieces.len() * MIN_SLICE_ROWS {
        let slice = |piece: &Piece| piece.batch.slice(piece.rows.start, piece.rows.len());
        return Ok(pieces.iter().map(slice).collect());
    }
    let batches: Vec<_> = pieces.iter().map(|piece| piece.batch.as_ref()).collect();
    let places = pieces.iter().enumerate();
    let places = places.flat_map(|(at, piece)| piece.rows.clone().map(move |row| (at, row)));
    Ok(vec![interleave_record_batch(&batches, &places.collect::<Vec<_>>())?])
}

/// About the size of the values alone. Arrow's own measure counts whole shared buffers.
pub(super) fn bytes_used(array: &dyn Array) -> usize {
    const VIEW_BYTES: usize = size_of::<u128>();
    let own = array.len() * size_of::<i32>();
    let span = |offsets: &[i32]| (offsets[offsets.len() - 1] - offsets[0]) as usize;
    let share = |offsets: &[i32], values: &dyn Array| {
        own + bytes_used(&values.slice(offsets[0] as usize, span(offsets)))
    };
    match array.data_type() {
        DataType::Utf8View => {
            array.len() * VIEW_BYTES + array.as_string_view().total_buffer_bytes_used()
        }
        DataType::BinaryView => {
            array.len() * VIEW_BYTES + array.as_binary_view().total_buffer_bytes_used()
        }
        DataType::Utf8 => own + span(array.as_string::<i32>().value_offsets()),
        DataType::Binary => own + span(array.as_binary::<i32>().value_offsets()),
        DataType::List(_) => {
            share(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())
        }
        DataType::Map(..) => share(array.as_map().offsets(), array.as_map().entries()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|c| bytes_used(c)).sum(),
        flat => array.len() * flat.primitive_width().unwrap_or(1),
    }
}
