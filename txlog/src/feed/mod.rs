//! What commits changed: the change data feed, and the ranges of a log that a stream reads.

mod changes;
mod replay;
mod rewrite;
mod tail;

pub use self::changes::{Feed, FeedPart};
pub use self::rewrite::Rewrite;
pub use self::tail::{LogRange, Offset, StreamMode, Tail, TailOptions};
