//! Prefetch: keeps requests under way ahead of their use, so that an object store's latency is paid once.
//!
//! Small reads cost a round trip each and little else, so many should overlap. Large ones are
//! bounded by memory. And a query that stops early should not have read far beyond its end, so the
//! window starts small and widens as its reads are used.

use std::collections::VecDeque;
use std::task::{Poll, ready};

use futures::stream::{self, FuturesOrdered};
use futures::{Stream, StreamExt};

use crate::Result;

/// Reads under way at the start.
const FIRST_WINDOW: usize = 16;

/// The most reads under way. At 50 ms each, this is over a thousand a second.
const WIDEST_WINDOW: usize = 64;

/// Beyond the least that workers need, no read starts while this many bytes wait to be used.
const MOST_BYTES: u64 = 64 << 20;

/// Nor while they are one part in this many of the memory limit.
const LIMIT_PER_BYTE: u64 = 8;

/// A read that starts when it is first polled.
pub(crate) struct Read<F> {
    /// About how much it brings into memory. None if it is from disk, and has no latency to hide.
    pub(crate) bytes: Option<u64>,
    pub(crate) outcome: F,
}

/// The outcomes of `reads`, in order, with at `least` so many under way.
pub(crate) fn prefetch<T, F: Future<Output = Result<T>>>(
    reads: impl Stream<Item = Result<Read<F>>>,
    least: usize,
    memory_limit: usize,
) -> impl Stream<Item = Result<T>> {
    let mut reads = Box::pin(reads.fuse());
    let (mut started, mut sizes) = (FuturesOrdered::new(), VecDeque::<Option<u64>>::new());
    let most_bytes = MOST_BYTES.min(memory_limit as u64 / LIMIT_PER_BYTE);
    let mut window = FIRST_WINDOW;
    stream::poll_fn(move |cx| {
        let has_room = |sizes: &VecDeque<Option<u64>>| {
            let bytes = sizes.iter().try_fold(0_u64, |sum, &size| sum.checked_add(size?));
            sizes.len() < least || sizes.len() < window && bytes.is_some_and(|sum| sum < most_bytes)
        };
        while has_room(&sizes)
            && let Poll::Ready(Some(read)) = reads.poll_next_unpin(cx)
        {
            let Read { bytes, outcome } = read?;
            sizes.push_back(bytes);
            started.push_back(outcome);
        }
        let Some(outcome) = ready!(started.poll_next_unpin(cx)) else {
            return if reads.is_done() { Poll::Ready(None) } else { Poll::Pending };
        };
        sizes.pop_front();
        window = WIDEST_WINDOW.min(window + 1);
        Poll::Ready(Some(outcome))
    })
}
