//! Stands between a Parquet file and the `parquet` crate, for checkpoints and data files alike.
//!
//! The crate allocates whatever a page asks for, recurses as deep as a schema goes, and ignores
//! checksums. A panic can be caught, but those end the process or pass unseen, so they are checked
//! here first. What cannot be checked is refused.

mod delta;
mod header;
mod pages;
mod schema;
pub mod thrift;

pub use self::header::{Encoding, Header, PageKind};
pub use self::pages::checked_pages;
pub use self::schema::check_schema;

/// Why a file is not read.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Refusal {
    /// It breaks the format.
    #[error("{0}")]
    Damaged(&'static str),
    /// It may be sound, but has this.
    #[error("it has {0}, which is past Photic's limit")]
    PastLimit(&'static str),
}
