//! Table maintenance: OPTIMIZE, VACUUM, RESTORE, FSCK, ALTER TABLE, CLONE and CONVERT TO DELTA.

mod alter;
mod clone;
mod convert;
mod drop_feature;
mod iceberg_compat;
mod optimize;
mod repair;
mod restore;
mod row_counts;
mod table;

pub use self::alter::Alter;
pub use self::clone::CloneDepth;
pub use self::optimize::Optimize;
pub(crate) use self::optimize::auto_compact;
