//! Object stores by URL, and the threads that use them.
//!
//! A [`Location`] turns a path or a URL, with [`StorageOptions`] and the environment's credentials,
//! into an [`object_store`] for local disk, S3, GCS or Azure.
//!
//! Photic waits for stores on Tokio ([`runtime`]) and computes on rayon. [`ComputePool`] is the
//! bridge between the two: async code hands it work, and awaits the result.

#[cfg(feature = "aws")]
mod aws;
mod clouds;
mod compute;
mod connect;
mod location;
mod options;
mod redact;
pub mod runtime;

pub use compute::{ComputePool, OrderedTasks, Task};
pub use location::{InvalidLocation, Location, has_scheme};
pub use options::StorageOptions;
