//! Reads checkpoints. They are written from a snapshot, in `maintain`.

mod fetched;
mod part;
mod reader;

pub(crate) use self::part::Group;
pub(crate) use self::reader::Checkpoint;
