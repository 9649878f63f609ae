//! Loads text in one pass, by guessing its types from its start.
//!
//! A query cannot take back rows that it has given, so its files are first read whole for their types.
//! A write can: nothing is committed until the last row. So its scan takes the types of each file's first
//! rows, and fails at any value that would have led to another type or spelling. The write is then made
//! again with two passes. Either way the table comes out the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The rows of each file that give the types. To read these twice takes a few milliseconds.
pub(crate) const SAMPLE_ROWS: usize = 20_000;

/// Lets a [reader](crate::FileReader::with_guess) guess, for one attempt at a write of all the rows and
/// columns of its files.
#[derive(Clone, Debug, Default)]
pub struct Guess {
    /// The files that have not been read to their ends, and the failures.
    doubts: Arc<AtomicUsize>,
}

impl Guess {
    /// One that has not been used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a write that has failed should be made again with no guess. It has committed nothing.
    pub fn may_be_wrong(&self) -> bool {
        self.doubts.load(Relaxed) > 0
    }

    pub(crate) fn doubt(&self) {
        self.doubts.fetch_add(1, Relaxed);
    }

    pub(crate) fn confirm_file(&self) {
        self.doubts.fetch_sub(1, Relaxed);
    }
}
