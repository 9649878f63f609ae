//! CSV with a header line.

mod locale;
mod records;
mod sniffer;
mod write;

use std::borrow::Cow;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use csv::StringRecord;

use self::locale::{Spelling, Survey};
pub(crate) use self::records::Records;
pub(crate) use self::write::encode;
use crate::batch_size::{BATCH_CELLS, BATCH_ROWS};
use crate::error::Fault;
use crate::inference::FileLine;
use crate::json_value::Json;
use crate::options::ReadOptions;
use crate::shape::FieldShapes;
use crate::values::{quoted, typed};

/// What the first pass over a file found.
#[derive(Default)]
pub(crate) struct Findings {
    /// Which of the shared columns it has.
    pub(crate) shared: Vec<usize>,
    /// How to read each of those from CSV.
    pub(crate) columns: Vec<Column>,
    /// What the user should hear about how it was understood.
    pub(crate) notes: Vec<String>,
}

/// One of a file's columns.
#[derive(Clone)]
pub(crate) struct Column {
    name: String,
    /// Where it is in a record.
    position: usize,
    spelling: Option<Spelling>,
}

impl Column {
    /// Its value in `record`, plainly spelt. None is NULL.
    fn value<'a>(
        &self,
        record: &'a StringRecord,
        line: u64,
        options: &ReadOptions,
    ) -> Result<Option<Cow<'a, str>>, Fault> {
        let text = &record[self.position];
        match self.spelling {
            _ if text.is_empty() || options.nulls.iter().any(|null| null == text.trim()) => {
                Ok(None)
            }
            None => Ok(Some(text.into())),
            Some(_) if text.trim().is_empty() => Ok(None),
            Some(spelling) => match spelling.plain(text.trim(), options) {
                Some(plain) => Ok(Some(plain.into())),
                None => Err(Fault(format!(
                    "line {line}: column `{}` has {}, and then {}; correct the value",
                    self.name,
                    spelling.describe(),
                    quoted(text)
                ))),
            },
        }
    }
}

/// Shows each value to `shared`. A file with a spelling of its own is read once more for that.
pub(crate) fn infer(
    open: impl Fn() -> Result<Records, Fault>,
    file: usize,
    shared: &mut FieldShapes,
    options: &ReadOptions,
) -> Result<Findings, Fault> {
    let (mut records, before) = (open()?, shared.clone());
    let (mut columns, mut found) = named_columns(&records.header, shared)?;
    let survey =
        |(column, &at): (&Column, &usize)| Survey::new(&column.name, shared.fixed(at), options);
    let mut spellings: Vec<_> = columns.iter().zip(&found).map(survey).collect();
    let is_named = |at: &usize| columns.iter().any(|column| column.position == *at);
    let mut unnamed: Vec<_> = (0..records.header.len()).filter(|at| !is_named(at)).collect();

    let mut record = StringRecord::new();
    while let Some(line) = records.read(&mut record)? {
        // A separator at the end of each line makes a column with neither a name nor values.
        while let Some(at) = unnamed.iter().position(|&at| !record[at].trim().is_empty()) {
            let (position, name) = (unnamed.remove(at), "column1".to_owned());
            if position > 0 {
                return Err(bad_header(&format!("column {} has no name", position + 1)));
            }
            // As pandas writes its index.
            found.insert(0, shared.position(&name, 0));
            spellings.insert(0, Survey::new(&name, shared.fixed(found[0]), options));
            columns.insert(0, Column { name, position, spelling: None });
        }
        for ((column, &at), spelling) in columns.iter().zip(&found).zip(&mut spellings) {
            if let Some(text) =
                see(shared, at, column.value(&record, line, options)?, FileLine { file, line })?
            {
                spelling.see(text.trim(), line, options);
            }
        }
    }
    if let Some(at) = (0..found.len()).find(|&at| found[..at].contains(&found[at])) {
        return Err(bad_header(&format!("two columns are named `{}`", columns[at].name)));
    }

    let spellings = locale::settle(&spellings, records.separator == ';')?;
    columns.iter_mut().zip(spellings).for_each(|(column, spelling)| column.spelling = spelling);
    let respelt: Vec<_> =
        columns.iter().zip(&found).filter(|(it, _)| it.spelling.is_some()).collect();
    if !respelt.is_empty() {
        respelt.iter().for_each(|&(_, &at)| shared.revert(at, &before));
        let mut records = open()?;
        while let Some(line) = records.read(&mut record)? {
            for &(column, &at) in &respelt {
                see(shared, at, column.value(&record, line, options)?, FileLine { file, line })?;
            }
        }
    }
    Ok(Findings { shared: found, columns, notes: records.notes() })
}

/// The columns that `header` names, and the place of each among the `shared` ones.
fn named_columns(
    header: &StringRecord,
    shared: &mut FieldShapes,
) -> Result<(Vec<Column>, Vec<usize>), Fault> {
    let column = |(position, name): (usize, &str)| {
        (!name.is_empty()).then(|| Column { name: name.to_owned(), position, spelling: None })
    };
    let columns: Vec<_> = header.iter().map(str::trim).enumerate().filter_map(column).collect();
    if columns.is_empty() {
        return Err(bad_header("it has no columns"));
    }
    let found = shared.positions(&columns.iter().map(|it| it.name.as_str()).collect::<Vec<_>>());
    Ok((columns, found))
}

/// Shows a value to its column, and gives it back unless it is blank.
fn see<'a>(
    shared: &mut FieldShapes,
    at: usize,
    text: Option<Cow<'a, str>>,
    origin: FileLine,
) -> Result<Option<Cow<'a, str>>, Fault> {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    shared.see(at, &Json::Bare(&text), origin).map_err(|clash| clash.on_line(origin.line))?;
    Ok(Some(text))
}

pub(crate) fn batches(
    mut records: Records,
    schema: SchemaRef,
    mut columns: Vec<Column>,
    options: ReadOptions,
) -> impl Iterator<Item = Result<RecordBatch, Fault>> {
    // What has come to be text, perhaps by another file, stays as it was written.
    for (column, field) in columns.iter_mut().zip(schema.fields()) {
        column.spelling.take_if(|_| field.data_type().is_string());
    }
    let mut rows =
        vec![StringRecord::new(); (BATCH_CELLS / records.header.len()).clamp(1, BATCH_ROWS)];
    let mut next = move || {
        let mut lines = Vec::new();
        while let Some(row) = rows.get_mut(lines.len())
            && let Some(line) = records.read(row)?
        {
            lines.push(line);
        }
        let arrays = schema.fields().iter().zip(&columns).map(|(field, column)| {
            let texts =
                rows.iter().zip(&lines).map(|(row, &line)| column.value(row, line, &options));
            let texts = texts.collect::<Result<Vec<_>, _>>()?;
            typed(texts.iter().map(Option::as_deref), field.name(), field.data_type(), |row| {
                lines[row]
            })
        });
        let batch = RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_, _>>()?)?;
        Ok((!lines.is_empty()).then_some(batch))
    };
    std::iter::from_fn(move || next().transpose())
}

fn bad_header(cause: &str) -> Fault {
    Fault(format!(
        "{cause}; name each column in a header, and give --skip-rows if lines precede it"
    ))
}
