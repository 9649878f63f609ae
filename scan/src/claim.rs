//! Shares row groups out so that workers finish together.
//!
//! Each worker claims a whole row group and takes its rows from the front. Once there are no more
//! groups, a worker that would be idle steals the back half of the largest claim:
//!
//! ```text
//! | decoded | the owner's | the thief's |
//! ```
//!
//! The thief decodes the group's dictionaries again, but only in time that nothing else could use.

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::task::{Poll, ready};

use futures::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use photic_kernels::context::{ExecutionOptions, FastPath};

use crate::Result;
use crate::row_group::RowGroup;

/// The fewest rows worth stealing are an eighth of a row group, within these numbers of batches.
/// A thief first decodes a dictionary and a page, which grow with the group until they reach 1 MiB.
const LEAST_STOLEN_BATCHES: (usize, usize) = (4, 16);

/// The rows of a row group that are one worker's to decode, and that it has not begun.
#[derive(Debug)]
pub(crate) struct Claim {
    pub(crate) group: RowGroup,
    rows: Mutex<Range<usize>>,
}

impl Claim {
    pub(crate) fn rows(&self) -> Range<usize> {
        self.rows.lock().clone()
    }

    /// As much of `wanted` as has not been stolen. Any rows before it are given up.
    pub(crate) fn take(&self, wanted: Range<usize>) -> Range<usize> {
        let mut rows = self.rows.lock();
        rows.start = wanted.end.min(rows.end);
        wanted.start..rows.start
    }

    fn steal_half(&self, batch_rows: usize) -> Option<Self> {
        let batches = self.group.len() / 8 / batch_rows;
        let least = batches.clamp(LEAST_STOLEN_BATCHES.0, LEAST_STOLEN_BATCHES.1) * batch_rows;
        let mut rows = self.rows.lock();
        // Whole words keep masks and packed codes aligned.
        let stolen = rows.start.midpoint(rows.end).next_multiple_of(64)..rows.end;
        (stolen.len() >= least).then(|| {
            rows.end = stolen.start;
            Self { group: self.group.clone(), rows: stolen.into() }
        })
    }
}

/// A claim on each of `groups`, and then on parts of those that are still held.
pub(crate) fn claims(
    groups: impl Stream<Item = Result<RowGroup>> + Unpin,
    options: ExecutionOptions,
) -> impl Stream<Item = Result<Arc<Claim>>> {
    let (mut groups, mut held) = (groups.fuse(), Vec::<Weak<Claim>>::new());
    stream::poll_fn(move |task| {
        held.retain(|claim| claim.strong_count() > 0);
        let claim = match ready!(groups.poll_next_unpin(task)?) {
            Some(group) => Some(Claim { rows: (0..group.len()).into(), group }),
            None if options.allows(FastPath::WorkStealing) => {
                let largest = held.iter().filter_map(Weak::upgrade).max_by_key(|c| c.rows().len());
                largest.and_then(|claim| claim.steal_half(options.batch_rows))
            }
            None => None,
        };
        let claim = claim.map(Arc::new);
        held.extend(claim.as_ref().map(Arc::downgrade));
        Poll::Ready(claim.map(Ok))
    })
}
