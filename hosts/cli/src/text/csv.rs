//! CSV with a header line, separated by commas, semicolons, tabs or bars.

use std::io::Read;
use std::sync::Arc;

use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord, Trim};
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use photic::txlog::same_name;

use super::values::{Inference, known_type, typed};
use super::{BATCH_ROWS, Batches, Fault, Layout, Text};

/// In the order in which they win a tie.
const SEPARATORS: [u8; 4] = *b",;\t|";

/// A line that is read after the file's last. The reader lets a quote that is never closed take in
/// all the rows that follow, and this shows that it has.
const END: &str = "\0the end of the file";

pub(super) struct Csv {
    schema: SchemaRef,
    /// Where each column of the schema is in a record.
    positions: Vec<usize>,
    notes: Vec<String>,
}

impl Csv {
    pub(super) fn survey(text: Text, known: &Fields) -> Result<Self, Fault> {
        let mut records = Records::new(text)?;
        let names: Vec<_> = records.header.iter().map(|name| name.trim().to_owned()).collect();
        let mut columns: Vec<_> = names.iter().map(|_| Inference::default()).collect();
        let types: Vec<_> = names.iter().map(|name| known_type(known, name)).collect();
        let mut record = StringRecord::new();
        while records.read(&mut record)? {
            for (at, text) in record.iter().enumerate().filter(|(at, _)| types[*at].is_none()) {
                columns[at].see(text, records.line_of(&record));
            }
        }

        // A separator at the end of each line makes a column with neither a name nor values.
        let exists = |at: &usize| !names[*at].is_empty() || !columns[*at].is_empty();
        let positions: Vec<_> = (0..names.len()).filter(exists).collect();
        let (mut fields, mut notes) = (Vec::<Field>::new(), Vec::new());
        for &at in &positions {
            let name = match &*names[at] {
                // As pandas writes its index.
                "" if at == 0 => "column1",
                "" => return Err(bad_header(&format!("column {} has no name", at + 1))),
                name => name,
            };
            if fields.iter().any(|field| same_name(field.name(), name)) {
                return Err(bad_header(&format!("two columns are named `{name}`")));
            }
            let data_type = types[at].clone().unwrap_or_else(|| columns[at].data_type());
            fields.push(Field::new(name, data_type, true));
            notes.extend(columns[at].note(name));
        }
        if fields.is_empty() {
            return Err(bad_header("it has no columns"));
        }
        Ok(Self { schema: Arc::new(Schema::new(fields)), positions, notes })
    }
}

impl Layout for Csv {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn notes(&self) -> &[String] {
        &self.notes
    }

    fn batches(&self, text: Text) -> Result<Batches, Fault> {
        let (schema, positions) = (self.schema.clone(), self.positions.clone());
        let (mut records, mut rows) = (Records::new(text)?, vec![StringRecord::new(); BATCH_ROWS]);
        let mut next = move || {
            let mut count = 0;
            while count < rows.len() && records.read(&mut rows[count])? {
                count += 1;
            }
            let columns = schema.fields().iter().zip(&positions).map(|(field, &at)| {
                let texts = rows[..count].iter().map(|row| row.get(at).filter(|t| !t.is_empty()));
                typed(texts, field, |row| format!("line {}", records.line_of(&rows[row])))
            });
            let batch = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?;
            Ok((count > 0).then_some(batch))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// The records after the header, each as long as it.
struct Records {
    reader: Reader<Text>,
    header: StringRecord,
    /// The lines before the reader's first.
    skipped: u64,
}

impl Records {
    fn new(mut text: Text) -> Result<Self, Fault> {
        // Excel's way to name the separator.
        let (named, skipped) = match *text.fill_buf()? {
            [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => (Some(separator), 1),
            _ => (None, 0),
        };
        if named.is_some() {
            text.skip_until(b'\n')?;
        }
        let header = unquoted_line(text.fill_buf()?);
        let count = |separator: &u8| header.iter().filter(|byte| *byte == separator).count();
        let separator = named.or(SEPARATORS.into_iter().rev().max_by_key(count)).unwrap_or(b',');
        // In `a, b, c` the spaces belong to the separators.
        let spaced = header.windows(2).filter(|pair| *pair == [separator, b' ']).count();
        let trim = if spaced > 0 && spaced == count(&separator) { Trim::All } else { Trim::None };

        let text: Text = Box::new(text.chain(&b"\n"[..]).chain(END.as_bytes()));
        let mut builder = ReaderBuilder::new();
        let mut reader = builder.delimiter(separator).flexible(true).trim(trim).from_reader(text);
        let header = reader.headers().map_err(|error| unreadable(error, skipped))?.clone();
        let records = Self { reader, header, skipped };
        if records.is_end(&records.header)? {
            return Err(bad_header("it has no columns"));
        }
        Ok(records)
    }

    /// False at the end.
    fn read(&mut self, record: &mut StringRecord) -> Result<bool, Fault> {
        while self.reader.read_record(record).map_err(|error| unreadable(error, self.skipped))? {
            if self.is_end(record)? {
                break;
            }
            let (found, wanted) = (record.len(), self.header.len());
            if found == wanted {
                return Ok(true);
            }
            if found > 1 || !record.as_slice().trim().is_empty() {
                let line = self.line_of(record);
                return Err(Fault(format!(
                    "line {line} has {found} fields, but the header has {wanted}; \
                     start the file with its header, and put quotes around a value with a separator"
                )));
            }
        }
        Ok(false)
    }

    fn is_end(&self, record: &StringRecord) -> Result<bool, Fault> {
        match record.as_slice().strip_suffix(END) {
            None => Ok(false),
            Some("") => Ok(true),
            Some(_) => {
                let cause = format!("a quote on line {} is never closed", self.line_of(record));
                Err(Fault(format!("{cause}; close it, or write it twice inside a quoted value")))
            }
        }
    }

    fn line_of(&self, record: &StringRecord) -> u64 {
        record.position().map_or(0, |position| position.line()) + self.skipped
    }
}

/// What the first line that is not blank has outside quotes.
fn unquoted_line(text: &[u8]) -> Vec<u8> {
    let is_end = |byte: &u8| matches!(byte, b'\r' | b'\n');
    let outside = text.split(|byte| *byte == b'"').step_by(2).flatten().copied();
    outside.skip_while(is_end).take_while(|byte| !is_end(byte)).collect()
}

fn bad_header(cause: &str) -> Fault {
    Fault(format!("{cause}; start the file with one line that names each column"))
}

fn unreadable(error: csv::Error, skipped: u64) -> Fault {
    match error.kind() {
        ErrorKind::Utf8 { pos, .. } => {
            let line = pos.as_ref().map_or(1, |position| position.line()) + skipped;
            Fault(format!("line {line} is not UTF-8; save the file as UTF-8"))
        }
        _ => error.into(),
    }
}
