//! From batches to the bytes of a file.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use photic::Result;

use crate::error::invalid;
use crate::format::FileFormat;
use crate::parquet::ParquetFile;
use crate::{csv, json};

/// How to write a file.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ExportOptions {
    pub(crate) format: Option<FileFormat>,
    is_headerless: bool,
    delimiter: Option<u8>,
}

impl ExportOptions {
    /// The format that the file's extension says, and for CSV a header and commas.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `format`, `header` or `delimiter` by its name.
    pub fn set(self, name: &str, value: &str) -> Result<Self> {
        Ok(match (name.to_lowercase().as_str(), value.as_bytes()) {
            ("format", _) => Self { format: Some(value.parse()?), ..self },
            ("header", _) if let Ok(has_header) = value.to_lowercase().parse::<bool>() => {
                Self { is_headerless: !has_header, ..self }
            }
            ("delimiter" | "sep", &[byte]) if !b"\"\r\n".contains(&byte) => {
                Self { delimiter: Some(byte), ..self }
            }
            _ => {
                let remedy = "give FORMAT, HEADER true or false, or a DELIMITER of one character";
                return Err(invalid(format!(
                    "a file has no option `{name}` = {value:?}; {remedy}"
                )));
            }
        })
    }
}

/// Turns the batches of one result into the bytes of one file.
///
/// In CSV a NULL is an empty field, and a list, map or struct is its text. In JSON the floats that
/// are not finite are the strings `"NaN"`, `"Infinity"` and `"-Infinity"`.
pub struct Encoder(Kind);

enum Kind {
    /// With no rows, for as long as the header is still to come.
    Csv {
        delimiter: u8,
        header: Option<RecordBatch>,
    },
    Json,
    Parquet(Box<ParquetFile>),
}

impl Encoder {
    /// An encoder at the start of a file with these `columns`.
    pub fn new(format: FileFormat, columns: &SchemaRef, options: &ExportOptions) -> Result<Self> {
        Ok(Self(match format {
            FileFormat::Csv | FileFormat::Tsv => Kind::Csv {
                delimiter: options.delimiter.unwrap_or(if format == FileFormat::Tsv {
                    b'\t'
                } else {
                    b','
                }),
                header: (!options.is_headerless).then(|| RecordBatch::new_empty(columns.clone())),
            },
            FileFormat::Json => Kind::Json,
            FileFormat::Parquet => Kind::Parquet(ParquetFile::new(columns)?.into()),
        }))
    }

    /// The file's next bytes, which may be none yet.
    pub fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
        match &mut self.0 {
            Kind::Csv { delimiter, header } => {
                csv::encode(batch, *delimiter, header.take().is_some())
            }
            Kind::Json => json::encode(batch),
            Kind::Parquet(file) => file.write(batch),
        }
    }

    /// The rest of the file.
    pub fn finish(self) -> Result<Vec<u8>, ArrowError> {
        match self.0 {
            Kind::Csv { delimiter, header: Some(header) } => csv::encode(&header, delimiter, true),
            Kind::Parquet(file) => file.finish(),
            _ => Ok(Vec::new()),
        }
    }
}
