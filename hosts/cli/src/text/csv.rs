//! CSV with a header line.

use std::borrow::Cow;

use csv::StringRecord;
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::SchemaRef;

use super::batch_size::{BATCH_CELLS, BATCH_ROWS};
use super::json_value::Json;
use super::records::Records;
use super::shape::Members;
use super::spelling::{self, Spelling, Survey};
use super::values::{quoted, typed};
use super::{Batches, Fault, Findings, Place, TextOptions};

/// One of a file's columns.
#[derive(Clone)]
pub(super) struct Column {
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
        options: &TextOptions,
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
pub(super) fn survey(
    open: impl Fn() -> Result<Records, Fault>,
    file: usize,
    shared: &mut Members,
    options: &TextOptions,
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
                see(shared, at, column.value(&record, line, options)?, Place { file, line })?
            {
                spelling.see(text.trim(), line, options);
            }
        }
    }
    if let Some(at) = (0..found.len()).find(|&at| found[..at].contains(&found[at])) {
        return Err(bad_header(&format!("two columns are named `{}`", columns[at].name)));
    }

    let spellings = spelling::settle(&spellings, records.separator == ';')?;
    columns.iter_mut().zip(spellings).for_each(|(column, spelling)| column.spelling = spelling);
    let respelt: Vec<_> =
        columns.iter().zip(&found).filter(|(it, _)| it.spelling.is_some()).collect();
    if !respelt.is_empty() {
        respelt.iter().for_each(|&(_, &at)| shared.revert(at, &before));
        let mut records = open()?;
        while let Some(line) = records.read(&mut record)? {
            for &(column, &at) in &respelt {
                see(shared, at, column.value(&record, line, options)?, Place { file, line })?;
            }
        }
    }
    Ok(Findings { shared: found, columns, notes: records.notes() })
}

/// The columns that `header` names, and the place of each among the `shared` ones.
fn named_columns(
    header: &StringRecord,
    shared: &mut Members,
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
    shared: &mut Members,
    at: usize,
    text: Option<Cow<'a, str>>,
    place: Place,
) -> Result<Option<Cow<'a, str>>, Fault> {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    shared.see(at, &Json::Bare(&text), place).map_err(|clash| clash.on_line(place.line))?;
    Ok(Some(text))
}

pub(super) fn batches(
    mut records: Records,
    schema: SchemaRef,
    mut columns: Vec<Column>,
    options: TextOptions,
) -> Batches {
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
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn bad_header(cause: &str) -> Fault {
    Fault(format!(
        "{cause}; name each column in a header, and give --skip-rows if lines precede it"
    ))
}
