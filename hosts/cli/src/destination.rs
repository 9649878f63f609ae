//! The file of `--output`. It takes its name only once it is whole, since the old file of that name
//! may be an input, and half a result looks like all of one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use photic_formats::gzipped;
use tempfile::TempPath;

pub(crate) struct Destination {
    file: File,
    is_gzip: bool,
    /// Its name for now, and its own.
    unpublished: Option<(TempPath, PathBuf)>,
}

impl Destination {
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        let is_gzip = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        let old = fs::metadata(path).ok();
        // A pipe or a device cannot be replaced, and `/dev/stdout` may lead to a file that is open.
        if old.as_ref().is_some_and(|old| !old.is_file()) || path.starts_with("/dev") {
            return Ok(Self { file: File::create(path)?, is_gzip, unpublished: None });
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let new = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        let (file, name) = new.into_parts();
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok(Self { file, is_gzip, unpublished: Some((name, path)) })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.is_gzip {
            return self.file.write_all(bytes);
        }
        // Each call makes a whole gzip member, so the file is valid whenever it is published.
        self.file.write_all(&gzipped(bytes)?)
    }

    /// Later bytes go to the same file.
    pub(crate) fn publish(&mut self) -> io::Result<()> {
        self.unpublished.take().map_or(Ok(()), |(name, path)| Ok(name.persist(path)?))
    }
}
