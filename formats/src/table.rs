//! The two passes over a file: for its schema, and for its rows.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};

use crate::csv::{self, Findings};
use crate::error::{Error, Fault};
use crate::file::{Pass, TextFile};
use crate::format::TextFormat;
use crate::json;
use crate::shape::FieldShapes;

/// Infers the schemas of files together, so that their columns of one name get one type.
#[derive(Default)]
pub struct SchemaInference {
    columns: FieldShapes,
    files: Vec<(TextFile, Findings)>,
}

impl SchemaInference {
    /// One that has seen no file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives these types to the columns of these names, unless they have one already. Pass the
    /// fields of the table that the rows are for.
    pub fn adopt(&mut self, known: &Fields) {
        self.columns.adopt(known);
    }

    /// Reads all of `file` for its types. After an error, the part that was read still counts.
    pub fn add(&mut self, file: TextFile) -> Result<(), Error> {
        let findings = self.infer(&file).map_err(|fault| fault.in_file(&file.name))?;
        self.files.push((file, findings));
        Ok(())
    }

    /// What the user should hear about how the files were understood, such as the value that made
    /// a column text. Each note starts with its file's name.
    pub fn notes(&self) -> Vec<String> {
        let of_columns = self.columns.notes("");
        let of_columns =
            of_columns.iter().filter_map(|(at, note)| Some((&self.files.get(*at)?.0, note)));
        let of_files = self
            .files
            .iter()
            .flat_map(|(file, found)| found.notes.iter().map(move |note| (file, note)));
        of_columns.chain(of_files).map(|(file, note)| format!("{}: {note}", file.name)).collect()
    }

    /// A table for each file, in the order in which they were added.
    pub fn finish(self) -> Vec<TextTable> {
        let table = |(file, Findings { shared, columns, .. })| {
            let fields: Fields = shared.into_iter().map(|at| self.columns.field(at)).collect();
            TextTable { file, schema: Arc::new(Schema::new(fields)), columns }
        };
        self.files.into_iter().map(table).collect()
    }

    fn infer(&mut self, file: &TextFile) -> Result<Findings, Fault> {
        let (number, columns) = (self.files.len(), &mut self.columns);
        if file.format == TextFormat::JsonLines {
            let shared = json::infer(file.lines(Pass::Schema)?, number, columns)?;
            return Ok(Findings { shared, ..Findings::default() });
        }
        csv::infer(|| file.records(Pass::Schema), number, columns, &file.options)
    }
}

/// A file whose schema is known.
#[derive(Clone)]
pub struct TextTable {
    file: TextFile,
    schema: SchemaRef,
    columns: Vec<csv::Column>,
}

impl TextTable {
    /// Its columns, which all allow NULL.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Reads its rows, from the start of the file. A value that its column cannot hold exactly is
    /// an error, and the last item.
    pub fn batches(
        &self,
    ) -> Result<impl Iterator<Item = Result<RecordBatch, Error>> + use<>, Error> {
        let name = self.file.name.clone();
        let mut rest = Some(self.open().map_err(|fault| fault.in_file(&name))?);
        Ok(std::iter::from_fn(move || {
            let next = rest.as_mut()?.next()?;
            rest.take_if(|_| next.is_err());
            Some(next.map_err(|fault| fault.in_file(&name)))
        }))
    }

    fn open(&self) -> Result<Box<dyn Iterator<Item = Result<RecordBatch, Fault>> + Send>, Fault> {
        let Self { file, schema, columns } = self.clone();
        Ok(match file.format {
            TextFormat::JsonLines => Box::new(json::batches(file.lines(Pass::Rows)?, schema)),
            _ => Box::new(csv::batches(file.records(Pass::Rows)?, schema, columns, file.options)),
        })
    }
}

impl fmt::Debug for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TextTable").field(&self.file).finish()
    }
}
