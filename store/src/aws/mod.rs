//! Signs in to S3 as a profile of the AWS CLI says to.

mod keys;
mod profile;
mod sources;

pub(crate) use self::profile::Profiles;
pub(crate) use self::sources::{Context, store};
