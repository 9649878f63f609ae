//! Stands between a Parquet file and the `parquet` crate, for checkpoints and data files alike.
//!
//! The crate allocates whatever a page asks for, recurses as deep as a schema goes, and ignores
//! checksums. A panic can be caught, but those end the process or pass unseen, so they are checked
//! here first. What cannot be checked is refused.

mod delta;
mod header;
mod pages;
mod refusal;
mod schema;

pub use self::header::{Encoding, Header, PageKind};
pub use self::pages::checked_pages;
pub use self::refusal::Refusal;
pub use self::schema::check_schema;
