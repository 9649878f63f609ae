//! CSV and JSON Lines, to and from Arrow batches.
//!
//! A file is read twice, a batch at a time: once to infer its schema, and then for its rows. A
//! sample would refuse a late `1.5` in a column of `1`s. No value is changed to make it fit.
//!
//! ```
//! use photic::Location;
//! use photic_formats::{ReadOptions, SchemaInference, TextEncoder, TextFile, TextFormat};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = &folder.path().join("may.csv").display().to_string();
//! std::fs::write(path, "id;amount\n1;9,5\n")?;
//! let file = TextFile::new(Location::parse(path)?, TextFormat::Csv, ReadOptions::new());
//!
//! let mut inference = SchemaInference::new();
//! inference.add(file)?;
//! let batch = inference.finish()[0].batches()?.next().unwrap()?;
//!
//! let json = TextEncoder::new(TextFormat::JsonLines).encode(&batch)?;
//! assert_eq!(json, b"{\"id\":1,\"amount\":9.5}\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Reading blocks, so an async caller does it on a thread that may. Errors and notes name each
//! option as the `photic` command spells it, as in `--skip-rows`.

mod batch_size;
mod csv;
mod encoder;
mod error;
mod file;
mod format;
mod inference;
mod json;
mod json_value;
mod lines;
mod numbers;
mod options;
mod shape;
mod table;
mod times;
mod values;

pub use crate::encoder::TextEncoder;
pub use crate::error::Error;
pub use crate::file::{Pass, TextFile};
pub use crate::format::TextFormat;
pub use crate::options::{DateOrder, DecimalMark, Delimiter, Encoding, ReadOptions};
pub use crate::table::{SchemaInference, TextTable};
pub use crate::times::{parse_date, parse_timestamp};
