//! The second pass over JSON: from objects to typed columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Fields};
use bumpalo::Bump;
use photic::expr::sql_type;

use super::batch_size::{BATCH_CELLS, Width};
use super::framing::{Framing, Record};
use super::value::Json;
use crate::chunks::Chunk;
use crate::error::Fault;
use crate::values::{quoted, typed};

/// The `wanted` ones of `fields`, for the next rows of `chunk` after the first `done`. Gives their
/// number too, and whether they are the last.
pub(crate) fn batch(
    (framing, chunk): (Framing, &Chunk),
    done: usize,
    fields: &Fields,
    wanted: &[usize],
) -> Result<(usize, Vec<ArrayRef>, bool), Fault> {
    let arena = Bump::new();
    let rest = &framing.records(chunk, &arena)?[done..];
    let width = Width::of(&wanted.iter().map(|&at| fields[at].clone()).collect());
    let mut cells = 0;
    let fits = |(object, _): &&Record| {
        let has_room = cells < BATCH_CELLS;
        cells += width.cells_of(object);
        has_room
    };
    let rows = rest.iter().take_while(fits).count();
    Ok((rows, children(&rest[..rows], "", fields, wanted)?, rows == rest.len()))
}

/// An array for each of the `wanted` `fields`, from the keys of `objects`.
fn children(
    objects: &[Record],
    prefix: &str,
    fields: &Fields,
    wanted: &[usize],
) -> Result<Vec<ArrayRef>, Fault> {
    let by_lower_name: HashMap<_, _> =
        fields.iter().map(|field| field.name().to_lowercase()).zip(0..).collect();
    // Only the values that are there, each with its row, since an object may have few of the keys.
    let mut columns = vec![Vec::<(usize, &Json)>::new(); fields.len()];
    // Where the last object had its first key, its second, and so on.
    let mut guesses: Vec<usize> = (0..fields.len()).collect();
    for (row, &(object, line)) in objects.iter().enumerate() {
        for (nth, (key, value)) in object.pairs().iter().enumerate() {
            let at = match guesses.get(nth) {
                Some(&guess) if fields[guess].name() == key => guess,
                _ => *by_lower_name.get(&key.to_lowercase()).ok_or_else(|| {
                    Fault(format!("line {line} has the unknown key {}; drop it", quoted(key)))
                })?,
            };
            if columns[at].last().is_some_and(|(last, _)| *last == row) {
                return Err(repeated(key, line));
            }
            guesses[nth] = at;
            columns[at].push((row, value));
        }
    }
    let mut cells: Vec<Record> = objects.iter().map(|&(_, line)| (Json::Null, line)).collect();
    let mut absent = HashMap::new();
    let column = |&at: &usize| {
        let (values, to) = (&columns[at], fields[at].data_type());
        if values.is_empty() {
            return Ok(absent.entry(to).or_insert_with(|| new_null_array(to, cells.len())).clone());
        }
        values.iter().for_each(|&(row, value)| cells[row].0 = *value);
        let array = array(&cells, &format!("{prefix}{}", fields[at].name()), to);
        values.iter().for_each(|&(row, _)| cells[row].0 = Json::Null);
        array
    };
    wanted.iter().map(column).collect()
}

fn array(cells: &[Record], name: &str, to: &DataType) -> Result<ArrayRef, Fault> {
    // The first pass has checked this, but not inside the keys of a map.
    if let Some((_, line)) = cells.iter().find(|(value, _)| !is_of_kind(value, to)) {
        let cause = format!("column `{name}` is {}, but has another kind of value", sql_type(to));
        return Err(Fault(format!("line {line}: {cause}; correct the value")));
    }
    let nulls = || {
        Some(cells.iter().map(|(value, _)| !matches!(value, Json::Null)).collect::<NullBuffer>())
    };
    Ok(match to {
        DataType::Struct(fields) => {
            let children =
                children(cells, &format!("{name}."), fields, &Vec::from_iter(0..fields.len()))?;
            Arc::new(StructArray::try_new(fields.clone(), children, nulls())?)
        }
        DataType::List(element) => {
            let offsets = OffsetBuffer::from_lengths(cells.iter().map(|c| c.0.elements().len()));
            let all = cells.iter().flat_map(|c| c.0.elements().iter().map(|value| (*value, c.1)));
            let all = array(&all.collect::<Vec<_>>(), &format!("{name}[]"), element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), offsets, all, nulls())?)
        }
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            let offsets = OffsetBuffer::from_lengths(cells.iter().map(|c| c.0.pairs().len()));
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

fn map_entries(maps: &[Record], name: &str, pair: &Fields) -> Result<StructArray, Fault> {
    let arena = Bump::new();
    let (mut keys, mut values, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for &(map, line) in maps {
        seen.clear();
        for (key, value) in map.pairs() {
            if !seen.insert(key) {
                return Err(repeated(key, line));
            }
            // A key that is a list or a struct is printed as a string of JSON.
            let nested =
                pair[0].data_type().is_nested().then(|| Json::parse(key, 0, &arena).ok()).flatten();
            keys.push((nested.unwrap_or(Json::Text(key)), line));
            values.push((*value, line));
        }
    }
    let keys = array(&keys, &format!("{name}.key"), pair[0].data_type())?;
    let values = array(&values, &format!("{name}.value"), pair[1].data_type())?;
    Ok(StructArray::try_new(pair.clone(), vec![keys, values], None)?)
}

fn repeated(key: &str, line: u64) -> Fault {
    Fault(format!("line {line} has the key {} twice in one object; drop one", quoted(key)))
}
