//! Gathers each partition's rows into row groups, in bounded memory however many partitions there
//! are, and without a small file each time that memory runs out.
//!
//! Rows wait in the batches that brought them. A full row group goes straight to its partition's
//! file if that is open or can be; only a few are open at once. When the batches outgrow the
//! buffer, all are released together:
//!
//! | A partition that | Has its rows |
//! | --- | --- |
//! | is open, and has had no rows since the last release | written, and its file closed |
//! | fills a fair share of the buffer, and is open or can be | written, as a short row group |
//! | is any other | spilled to local disk, until it qualifies or the input ends |
//!
//! A closed file is not reopened before the input ends. So in whatever order the rows come, a
//! partition has at most two files below the target size.

use std::path::PathBuf;
use std::sync::Arc;

use hashbrown::HashMap;
use photic_operators::SpillFile;
use rayon::prelude::*;

use super::files::{MAX_OPEN_FILES, most_open_files};
use super::options::WriteOptions;
use super::partition::{Partition, Partitioned};
use super::row_group::{Piece, RowGroup};
use crate::Result;

/// The most bytes of rows in a row group, which binds only for very wide rows. Spark's Parquet
/// writer uses the same figure.
const MAX_ROW_GROUP_BYTES: usize = 128 << 20;

/// A fair share of the buffer is this part of it: half of what each open file gets in an even split.
const SHARES: usize = 2 * MAX_OPEN_FILES;

/// What Arrow and the allocator spend on an array beside its values, which adds up in tiny batches.
const ARRAY_OVERHEAD_BYTES: usize = 256;

/// Work for the encoder and the files, in the order in which it must be done.
pub(super) struct ReadyRowGroup {
    pub(super) partition: Arc<Partition>,
    /// Empty if there is only a file to end.
    pub(super) group: RowGroup,
    pub(super) ends_file: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum FileState {
    Unopened,
    Open,
    Closed,
}

/// The rows that one partition has waiting.
struct Queue {
    partition: Arc<Partition>,
    file: FileState,
    full: Vec<RowGroup>,
    filling: RowGroup,
    has_new_rows: bool,
}

impl Queue {
    /// Newest first.
    fn groups_in_memory(&self) -> impl Iterator<Item = &RowGroup> {
        let full = self.full.iter().rev().take_while(|group| group.held_since.is_some());
        std::iter::once(&self.filling).chain(full)
    }

    /// Opens the file if it may, and returns whether it is open.
    fn open(&mut self, spare_files: &mut usize) -> bool {
        if self.file == FileState::Unopened && *spare_files > 0 {
            self.file = FileState::Open;
            *spare_files -= 1;
        }
        self.file == FileState::Open
    }

    fn send_full(&mut self, due: &mut Vec<ReadyRowGroup>) {
        let partition = &self.partition;
        let send = |group| ReadyRowGroup { partition: partition.clone(), group, ends_file: false };
        due.extend(self.full.drain(..).map(send));
    }

    fn send_all(&mut self, ends_file: bool, due: &mut Vec<ReadyRowGroup>) {
        self.send_full(due);
        let group = std::mem::take(&mut self.filling);
        due.push(ReadyRowGroup { partition: self.partition.clone(), group, ends_file });
    }
}

#[derive(Default)]
pub(super) struct RowGroupBuffer {
    max_rows: usize,
    max_bytes: usize,
    buffer_bytes: usize,
    spill_folder: PathBuf,
    spill_file: Option<Arc<SpillFile>>,
    /// One for each partition seen, in the order seen.
    queues: Vec<Queue>,
    places: HashMap<Box<[u8]>, usize>,
    most_files: usize,
    /// How many more files may be opened.
    spare_files: usize,
    /// The bytes of all the batches so far.
    position: u64,
    /// No batch from before this position is held.
    released: u64,
}

impl RowGroupBuffer {
    pub(super) fn new(options: &WriteOptions, file_bytes: usize) -> Self {
        let most_files = most_open_files(options.executor.memory().limit());
        Self {
            most_files,
            spare_files: most_files,
            max_rows: options.rows_in_a_group(),
            max_bytes: file_bytes.min(MAX_ROW_GROUP_BYTES),
            buffer_bytes: options.buffer_bytes(),
            spill_folder: options.executor.spill_dir().map_or_else(std::env::temp_dir, Into::into),
            ..Self::default()
        }
    }

    /// Adds rows, and returns the row groups that are then due.
    pub(super) fn push(&mut self, input: Partitioned) -> Result<Vec<ReadyRowGroup>> {
        let (mut due, batch) = (Vec::new(), Arc::new(input.data.clone()));
        let row_bytes = input.bytes.div_ceil(batch.num_rows().max(1)).max(1);
        for run in &input.runs {
            let place = match self.places.get(input.key(run)) {
                Some(&place) => place,
                None => self.add_queue(input.key(run), input.partition(run)?),
            };
            let queue = &mut self.queues[place];
            queue.has_new_rows = true;
            let mut rows = run.rows.clone();
            while !rows.is_empty() {
                let group = &mut queue.filling;
                let room = (self.max_bytes - group.bytes).div_ceil(row_bytes);
                let count = room.min(self.max_rows - group.rows).min(rows.len());
                let piece = Piece { batch: batch.clone(), rows: rows.start..rows.start + count };
                group.push(piece, count * row_bytes, self.position);
                rows.start += count;
                if group.rows == self.max_rows || group.bytes >= self.max_bytes {
                    queue.full.push(std::mem::take(group));
                }
            }
            if !queue.full.is_empty() && queue.open(&mut self.spare_files) {
                queue.send_full(&mut due);
            }
        }
        let overhead =
            batch.num_columns() * ARRAY_OVERHEAD_BYTES + input.runs.len() * size_of::<Piece>();
        self.position += (input.bytes + overhead) as u64;
        Ok(due)
    }

    fn add_queue(&mut self, key: &[u8], partition: Partition) -> usize {
        self.places.insert(key.into(), self.queues.len());
        self.queues.push(Queue {
            partition: Arc::new(partition),
            file: FileState::Unopened,
            full: Vec::new(),
            filling: RowGroup::default(),
            has_new_rows: false,
        });
        self.queues.len() - 1
    }

    /// Whether it is time to [`release`](Self::release). Every batch since the oldest one held is
    /// counted, since one rare partition can hold them all.
    pub(super) fn is_full(&mut self) -> bool {
        // Finding the oldest visits every queue, which is dear when there are many.
        if self.queues.len() <= MAX_OPEN_FILES || self.held_bytes() > self.buffer_bytes {
            let held = self.queues.iter().flat_map(Queue::groups_in_memory);
            self.released =
                held.filter_map(|group| group.held_since).min().unwrap_or(self.position);
        }
        self.held_bytes() > self.buffer_bytes
    }

    /// The most that the batches which are held may come to.
    pub(super) fn held_bytes(&self) -> usize {
        (self.position - self.released) as usize
    }

    /// Lets go of every batch, as the module's table says. This waits for the disk.
    pub(super) fn release(&mut self) -> Result<Vec<ReadyRowGroup>> {
        let mut due = Vec::new();
        for queue in &mut self.queues {
            if !std::mem::take(&mut queue.has_new_rows) && queue.file == FileState::Open {
                queue.send_all(true, &mut due);
                queue.file = FileState::Closed;
                self.spare_files += 1;
            }
        }
        for queue in &mut self.queues {
            let held: usize = queue.groups_in_memory().map(|group| group.held_bytes).sum();
            if held > self.buffer_bytes / SHARES && queue.open(&mut self.spare_files) {
                queue.send_all(false, &mut due);
            }
        }
        let groups = self.queues.iter_mut();
        let groups = groups.flat_map(|queue| queue.full.iter_mut().chain([&mut queue.filling]));
        let held: Vec<_> = groups.filter(|group| group.held_since.is_some()).collect();
        if !held.is_empty() {
            let file = match &self.spill_file {
                Some(file) => file,
                None => self.spill_file.insert(SpillFile::create(&self.spill_folder)?),
            };
            held.into_par_iter().try_for_each(|group| group.spill(file))?;
        }
        Ok(due)
    }

    /// What is left at the end of the input, one partition after another. Later rows start afresh.
    pub(super) fn finish(&mut self) -> Vec<ReadyRowGroup> {
        let mut due = Vec::new();
        self.queues.drain(..).for_each(|mut queue| queue.send_all(true, &mut due));
        self.places.clear();
        (self.spare_files, self.released) = (self.most_files, self.position);
        due
    }
}
