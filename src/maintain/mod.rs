//! Table maintenance: OPTIMIZE, VACUUM, RESTORE, FSCK, ALTER TABLE and CONVERT TO DELTA.

mod alter;
mod convert;
mod iceberg_compat;
mod optimize;
mod repair;
mod restore;
mod table;

pub use self::alter::Alter;
pub use self::optimize::Optimize;
pub(crate) use self::optimize::auto_compact;
