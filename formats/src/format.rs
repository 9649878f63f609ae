//! The formats, and the extensions that name them.

/// How rows are laid out as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TextFormat {
    /// With a header line. It is written with commas, and read with whichever separator fits.
    Csv,
    /// As CSV, with tabs between the fields.
    Tsv,
    /// One object a line.
    JsonLines,
}

impl TextFormat {
    /// The format to read a file in, by its extension. `.txt` is CSV, and `.gz` may follow any.
    pub fn of_file_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().trim_end_matches(".gz").rsplit_once('.')?.1 {
            "csv" | "txt" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "json" | "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }
}
