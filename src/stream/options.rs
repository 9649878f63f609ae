//! How to stream a table.

use photic_txlog::{StreamMode, TailOptions};

use crate::read::OpenOptions;

/// Spark's default.
const DEFAULT_MAX_FILES: usize = 1000;

/// A few files' worth: about a second of work, which is all that a crash can waste.
const DEFAULT_MAX_BYTES: u64 = 256 << 20;

/// How to stream a table.
#[derive(Debug, Clone)]
#[must_use]
pub struct StreamOptions {
    pub(super) app_id: String,
    pub(super) tail: TailOptions,
    pub(super) allows_target_overwrites: bool,
    pub(super) target: OpenOptions,
}

impl StreamOptions {
    /// `app_id` names the stream in its target. Run it again under the same name to go on.
    pub fn new(app_id: impl Into<String>) -> Self {
        let tail = TailOptions {
            mode: StreamMode::default(),
            max_files: DEFAULT_MAX_FILES,
            max_bytes: DEFAULT_MAX_BYTES,
            allows_schema_changes: false,
        };
        Self {
            app_id: app_id.into(),
            tail,
            allows_target_overwrites: false,
            target: OpenOptions::new(),
        }
    }

    /// The stream's name.
    pub fn app_id(&self) -> &str {
        &self.app_id
    }

    /// Sets what is read of the source.
    pub fn mode(mut self, mode: StreamMode) -> Self {
        self.tail.mode = mode;
        self
    }

    /// Puts at most this many files in a micro-batch. The default is 1,000.
    pub fn max_files(mut self, files: usize) -> Self {
        self.tail.max_files = files.max(1);
        self
    }

    /// Puts files of at most this size in all in a micro-batch. The default is 256 MiB.
    ///
    /// Neither limit splits a file, a commit's updates and deletes, or [`StreamMode::Complete`].
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.tail.max_bytes = bytes;
        self
    }

    /// Goes on when the source's columns change, and adds new ones to the target.
    pub fn allow_schema_changes(mut self, allowed: bool) -> Self {
        self.tail.allows_schema_changes = allowed;
        self
    }

    /// Opens the target with `options`, such as the time zone of its partitions.
    pub fn open_target_with(mut self, options: OpenOptions) -> Self {
        self.target = options;
        self
    }

    /// Goes on from the last micro-batch though the target has since been overwritten, replaced or
    /// emptied. The rows that this took are not streamed again.
    pub fn allow_target_overwrites(mut self, allowed: bool) -> Self {
        self.allows_target_overwrites = allowed;
        self
    }
}
