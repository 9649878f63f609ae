//! JSON Lines: one object a line.
//!
//! Arrow's reader would take 1.9 for the integer 1, round long numbers and misread characters above
//! U+1FFFF. Here each leaf, at any depth, is read from its text as a field of CSV is.

mod write;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, RecordBatch, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Fields, SchemaRef};

pub(crate) use self::write::encode;
use crate::batch_size::{BATCH_CELLS, BATCH_ROWS, Width};
use crate::error::Fault;
use crate::inference::FileLine;
use crate::json_value::Json;
use crate::lines::{Line, Lines};
use crate::shape::FieldShapes;
use crate::values::{quoted, typed};

/// A value, and the number of its line.
type Cell<'a> = (&'a Json<'a>, u64);

/// Shows each value to `columns`, and gives those that the file has, in the order of its keys.
pub(crate) fn infer(
    mut lines: Lines,
    file: usize,
    columns: &mut FieldShapes,
) -> Result<Vec<usize>, Fault> {
    let (mut found, mut is_found) = (Vec::new(), Vec::new());
    while let Some((text, line)) = next_line(&mut lines)? {
        for (nth, (key, value)) in pairs(&object(&text, line)?).iter().enumerate() {
            let at = columns.position(key, found.get(nth).copied().unwrap_or(nth));
            is_found.resize(is_found.len().max(at + 1), false);
            if !std::mem::replace(&mut is_found[at], true) {
                found.push(at);
            }
            columns.see(at, value, FileLine { file, line }).map_err(|clash| clash.on_line(line))?;
        }
    }
    if found.is_empty() {
        return Err(Fault("it has no object with a key; check what wrote it".into()));
    }
    Ok(found)
}

pub(crate) fn batches(
    mut lines: Lines,
    schema: SchemaRef,
) -> impl Iterator<Item = Result<RecordBatch, Fault>> {
    let mut rest = std::iter::from_fn(move || next_line(&mut lines).transpose()).fuse();
    let width = Width::of(schema.fields());
    let mut next = move || {
        let (mut lines, mut cells) = (Vec::new(), 0);
        while lines.len() < BATCH_ROWS
            && cells < BATCH_CELLS
            && let Some((text, line)) = rest.next().transpose()?
        {
            cells += width.cells_of(&text);
            lines.push((text, line));
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let objects = lines.iter().map(|(text, line)| object(text, *line));
        let objects: Vec<_> = objects.collect::<Result<_, _>>()?;
        let rows: Vec<_> = objects.iter().zip(lines.iter().map(|(_, line)| *line)).collect();
        Ok(Some(RecordBatch::try_new(schema.clone(), children(&rows, "", schema.fields())?)?))
    };
    std::iter::from_fn(move || next().transpose())
}

/// The next line that is not blank, and its number.
fn next_line(lines: &mut Lines) -> Result<Option<(String, u64)>, Fault> {
    let mut line = Line::default();
    while lines.take(&mut line)? {
        if !line.text.trim_ascii().is_empty() {
            return Ok(Some((line.text, line.number)));
        }
    }
    Ok(None)
}

fn object(text: &str, line: u64) -> Result<Json<'_>, Fault> {
    let cause = match Json::parse(text) {
        Ok(object @ Json::Object(_)) => return Ok(object),
        _ if text.trim_ascii().starts_with('[') => "starts an array".into(),
        Err(cause) => cause,
        Ok(_) => "is not an object".into(),
    };
    Err(Fault(format!("line {line} {cause}; write one whole JSON object on each line")))
}

fn pairs<'a>(value: &'a Json<'a>) -> &'a [(Cow<'a, str>, Json<'a>)] {
    if let Json::Object(pairs) = value { pairs } else { &[] }
}

fn elements<'a>(value: &'a Json<'a>) -> &'a [Json<'a>] {
    if let Json::Array(elements) = value { elements } else { &[] }
}

/// An array for each of `fields`, from the keys of `objects`.
fn children(objects: &[Cell], prefix: &str, fields: &Fields) -> Result<Vec<ArrayRef>, Fault> {
    let by_lower_name: HashMap<_, _> =
        fields.iter().map(|field| field.name().to_lowercase()).zip(0..).collect();
    // Only the values that are there, each with its row, since an object may have few of the keys.
    let mut columns = vec![Vec::<(usize, &Json)>::new(); fields.len()];
    for (row, &(object, line)) in objects.iter().enumerate() {
        for (guess, (key, value)) in pairs(object).iter().enumerate() {
            let at = match fields.get(guess) {
                Some(field) if field.name() == key => guess,
                _ => *by_lower_name.get(&key.to_lowercase()).ok_or_else(|| {
                    Fault(format!("line {line} has the unknown key {}; drop it", quoted(key)))
                })?,
            };
            if columns[at].last().is_some_and(|(last, _)| *last == row) {
                return Err(repeated(key, line));
            }
            columns[at].push((row, value));
        }
    }
    let mut cells: Vec<Cell> = objects.iter().map(|&(_, line)| (&Json::Null, line)).collect();
    let (mut arrays, mut absent) = (Vec::new(), HashMap::new());
    for (values, field) in columns.iter().zip(fields) {
        let to = field.data_type();
        if values.is_empty() {
            arrays
                .push(absent.entry(to).or_insert_with(|| new_null_array(to, cells.len())).clone());
            continue;
        }
        values.iter().for_each(|&(row, value)| cells[row].0 = value);
        arrays.push(array(&cells, &format!("{prefix}{}", field.name()), to)?);
        values.iter().for_each(|&(row, _)| cells[row].0 = &Json::Null);
    }
    Ok(arrays)
}

fn array(cells: &[Cell], name: &str, to: &DataType) -> Result<ArrayRef, Fault> {
    // The first pass has checked this, but not inside the keys of a map.
    if let Some((_, line)) = cells.iter().find(|(value, _)| !is_of_kind(value, to)) {
        let cause = format!("column `{name}` is {to}, but has another kind of value");
        return Err(Fault(format!("line {line}: {cause}; correct the value")));
    }
    let nulls = || {
        Some(cells.iter().map(|(value, _)| !matches!(value, Json::Null)).collect::<NullBuffer>())
    };
    Ok(match to {
        DataType::Struct(fields) => {
            let children = children(cells, &format!("{name}."), fields)?;
            Arc::new(StructArray::try_new(fields.clone(), children, nulls())?)
        }
        DataType::List(element) => {
            let offsets = OffsetBuffer::from_lengths(cells.iter().map(|c| elements(c.0).len()));
            let all = cells.iter().flat_map(|c| elements(c.0).iter().map(|value| (value, c.1)));
            let all = array(&all.collect::<Vec<_>>(), &format!("{name}[]"), element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), offsets, all, nulls())?)
        }
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            let offsets = OffsetBuffer::from_lengths(cells.iter().map(|c| pairs(c.0).len()));
            let all = map_entries(cells, name, pair)?;
            Arc::new(MapArray::try_new(entries.clone(), offsets, all, nulls(), false)?)
        }
        _ => typed(cells.iter().map(|(value, _)| value.text()), name, to, |at| cells[at].1)?,
    })
}

fn is_of_kind(value: &Json, to: &DataType) -> bool {
    match (value, to) {
        (Json::Null, _)
        | (Json::Array(_), DataType::List(_))
        | (Json::Object(_), DataType::Struct(_) | DataType::Map(..)) => true,
        _ => !to.is_nested() && value.text().is_some(),
    }
}

fn map_entries(maps: &[Cell], name: &str, pair: &Fields) -> Result<StructArray, Fault> {
    let (mut keys, mut values, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for &(map, line) in maps {
        seen.clear();
        for (key, value) in pairs(map) {
            if !seen.insert(key) {
                return Err(repeated(key, line));
            }
            // A key that is a list or a struct is printed as a string of JSON.
            let nested = pair[0].data_type().is_nested().then(|| Json::parse(key).ok()).flatten();
            keys.push(nested.unwrap_or_else(|| Json::Text(Cow::Borrowed(key))));
            values.push((value, line));
        }
    }
    let keys: Vec<_> = keys.iter().zip(values.iter().map(|(_, line)| *line)).collect();
    let keys = array(&keys, &format!("{name}.key"), pair[0].data_type())?;
    let values = array(&values, &format!("{name}.value"), pair[1].data_type())?;
    Ok(StructArray::try_new(pair.clone(), vec![keys, values], None)?)
}

fn repeated(key: &str, line: u64) -> Fault {
    Fault(format!("line {line} has the key {} twice in one object; drop one", quoted(key)))
}
