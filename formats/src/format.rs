//! The formats, and the extensions that name them.

use std::fmt;
use std::str::FromStr;

use crate::error::invalid;

/// How rows are laid out in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// With a header line. It is written with commas, and read with whichever separator fits.
    Csv,
    /// As CSV, with tabs between the fields.
    Tsv,
    /// It is written as JSON Lines, one object a line. An array of objects is read too.
    Json,
    /// Apache Parquet.
    Parquet,
}

impl FileFormat {
    /// The format of a file, by its extension. `.txt` is CSV, and `.gz` may follow that of any text.
    pub fn of_file_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().trim_end_matches(".gz").rsplit_once('.')?.1 {
            "txt" => Some(Self::Csv),
            extension => extension.parse().ok(),
        }
    }
}

impl FromStr for FileFormat {
    type Err = photic::Error;

    fn from_str(name: &str) -> photic::Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "parquet" | "parq" | "pq" => Ok(Self::Parquet),
            _ => {
                Err(invalid(format!("there is no format `{name}`; give csv, tsv, json or parquet")))
            }
        }
    }
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Csv => "CSV",
            Self::Tsv => "TSV",
            Self::Json => "JSON",
            Self::Parquet => "Parquet",
        })
    }
}
