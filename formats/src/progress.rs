//! How far a pass over some files has come.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One pass over text files. It is dropped when the pass ends.
#[derive(Debug)]
pub struct Reading {
    label: String,
    size: u64,
    read: AtomicU64,
}

impl Reading {
    /// What is being done, as in `reading may.csv`.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The part of the bytes that has been read, from 0 to 1.
    pub fn progress(&self) -> f64 {
        (self.read.load(Relaxed) as f64 / self.size.max(1) as f64).min(1.0)
    }
}

type Watch = dyn Fn(&Arc<Reading>) + Send + Sync;

/// Who is told of each pass.
#[derive(Clone, Default)]
pub(crate) struct Watcher(pub(crate) Option<Arc<Watch>>);

impl Watcher {
    pub(crate) fn start(&self, label: String, size: u64) -> Arc<Reading> {
        let reading = Arc::new(Reading { label, size, read: AtomicU64::new(0) });
        self.0.iter().for_each(|watch| watch(&reading));
        reading
    }
}

pub(crate) struct Counted<R>(pub(crate) R, pub(crate) Arc<Reading>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.read.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
