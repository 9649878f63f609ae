//! The forms in which a call takes a location, or rows.

use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use photic_store::Location;

use crate::{Error, Result};

/// A path or URL as text, a local [`Path`], or a [`Location`] with a store of your own.
pub trait IntoLocation {
    /// Finds the store and the path within it. This touches no table.
    fn into_location(self) -> Result<Location>;
}

macro_rules! locations {
    ($convert:path: $($from:ty),*) => {$(
        impl IntoLocation for $from {
            fn into_location(self) -> Result<Location> {
                Ok($convert(&self)?)
            }
        }
    )*};
}

locations!(Location::parse: &str, String, &String);
locations!(Location::local: &Path, PathBuf, &PathBuf);

impl IntoLocation for Location {
    fn into_location(self) -> Result<Location> {
        Ok(self)
    }
}

impl IntoLocation for &Location {
    fn into_location(self) -> Result<Location> {
        Ok(self.clone())
    }
}

/// An item of a write's input: a batch, or the result of reading one. An error ends the write.
pub trait IntoBatch {
    /// The batch, or why there is none.
    fn into_batch(self) -> Result<RecordBatch>;
}

impl IntoBatch for RecordBatch {
    fn into_batch(self) -> Result<RecordBatch> {
        Ok(self)
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> IntoBatch for Result<RecordBatch, E> {
    fn into_batch(self) -> Result<RecordBatch> {
        self.map_err(Error::wrap)
    }
}
