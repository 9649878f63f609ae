//! The ways to say where a table is.

use std::path::{Path, PathBuf};

use photic_txlog::Location;

use crate::Result;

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
