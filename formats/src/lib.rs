//! CSV, JSON and Parquet files, as tables to query and as output.
//!
//! A [`FileReader`] takes a file, a folder or a glob, on a disk or a store. Text is read twice, on
//! every core: once to infer its schema, and then for its rows. A sample would refuse a late `1.5` in a
//! column of `1`s. No value is changed to make it fit. A write may save one pass with a [`Guess`].
//!
//! ```
//! use photic::Executor;
//! use photic_formats::{Encoder, FileFormat, FileReader, ExportOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! std::fs::write("may.csv", "id;amount\n1;9,5\n")?;
//! let rows = photic::block_on(FileReader::new().query("*.csv"))?;
//! let batches = Executor::new().collect(&rows)?;
//!
//! let mut json = Encoder::new(FileFormat::Json, rows.schema(), &ExportOptions::new())?;
//! assert_eq!(json.encode(&batches[0])?, b"{\"id\":1,\"amount\":9.5}\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chunks;
mod csv;
pub mod display;
mod encoder;
mod error;
mod export;
mod file_table;
mod format;
mod guess;
mod inference;
mod json;
mod listing;
mod load;
mod numbers;
mod options;
mod parquet;
mod plain;
mod progress;
mod reader;
mod schemas;
mod shape;
mod swar;
mod text_file;
mod text_scan;
mod times;
mod values;

pub use crate::encoder::{Encoder, ExportOptions};
pub use crate::export::{export, gzipped};
pub use crate::file_table::{FileTable, METADATA_COLUMN};
pub use crate::format::FileFormat;
pub use crate::guess::Guess;
pub use crate::listing::{Files, Input};
pub use crate::load::Load;
pub use crate::options::{DateOrder, DecimalMark, Delimiter, Encoding, ReadOptions};
pub use crate::progress::Reading;
pub use crate::reader::{FileReader, JointReader};
pub use crate::times::{parse_date, parse_timestamp};

#[cfg(doctest)]
#[doc = include_str!("../../docs/reference/files.md")]
struct Manual;
