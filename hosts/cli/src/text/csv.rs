//! CSV with a header line, separated by commas, semicolons, tabs or bars.

use csv::StringRecord;
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::SchemaRef;

use super::json_value::Json;
use super::records::Records;
use super::shape::Members;
use super::values::typed;
use super::{BATCH_ROWS, Batches, Fault, Place};

/// Shows each value to `columns`. Gives those that the file has, and where each is in a record.
pub(super) fn survey(
    mut records: Records,
    file: usize,
    columns: &mut Members,
) -> Result<(Vec<usize>, Vec<usize>), Fault> {
    let named = |(at, name): (usize, &str)| {
        Some(name.trim()).filter(|name| !name.is_empty()).map(|name| columns.position(name, at))
    };
    // A separator at the end of each line makes a column with neither a name nor values.
    let mut found: Vec<_> = records.header.iter().enumerate().map(named).collect();
    let mut record = StringRecord::new();
    while let Some(line) = records.read(&mut record)? {
        for (at, text) in record.iter().enumerate().filter(|(_, text)| !text.trim().is_empty()) {
            let column = match found[at] {
                Some(column) => column,
                // As pandas writes its index.
                None if at == 0 => *found[at].insert(columns.position("column1", at)),
                None => return Err(bad_header(&format!("column {} has no name", at + 1))),
            };
            let seen = columns.see(column, &Json::Bare(text), Place { file, line });
            seen.map_err(|clash| clash.on_line(line))?;
        }
    }
    let found = found.into_iter().enumerate().filter_map(|(at, column)| Some((column?, at)));
    let (found, positions): (Vec<_>, Vec<_>) = found.unzip();
    if let Some(at) = (0..found.len()).find(|&at| found[..at].contains(&found[at])) {
        let name = records.header[positions[at]].trim();
        return Err(bad_header(&format!("two columns are named `{name}`")));
    }
    if found.is_empty() {
        return Err(bad_header("it has no columns"));
    }
    Ok((found, positions))
}

pub(super) fn batches(mut records: Records, schema: SchemaRef, positions: Vec<usize>) -> Batches {
    let mut rows = vec![StringRecord::new(); BATCH_ROWS];
    let mut next = move || {
        let mut lines = Vec::new();
        while let Some(row) = rows.get_mut(lines.len())
            && let Some(line) = records.read(row)?
        {
            lines.push(line);
        }
        let columns = schema.fields().iter().zip(&positions).map(|(field, &at)| {
            let texts = rows[..lines.len()].iter().map(|row| row.get(at).filter(|t| !t.is_empty()));
            typed(texts, field.name(), field.data_type(), |row| lines[row])
        });
        let batch = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?;
        Ok((!lines.is_empty()).then_some(batch))
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn bad_header(cause: &str) -> Fault {
    Fault(format!("{cause}; start the file with one line that names each column"))
}
