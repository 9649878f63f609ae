//! The second pass over JSON: from objects to typed columns.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Fields};
use bumpalo::Bump;
use photic::expr::sql_type;
use photic::kernels::is_variant;

use super::batch_size::{BATCH_CELLS, Width};
use super::framing::{Framing, Record};
use super::value::Json;
use crate::chunks::Chunk;
use crate::error::Fault;
use crate::values::{Typing, quoted, typed, variants};

/// The `wanted` ones of `fields`, for the next rows of `chunk` after the first `done`. Gives their
/// number too, and whether they are the last.
pub(crate) fn batch(
    (framing, chunk): (Framing, &Chunk),
    done: usize,
    fields: &Fields,
    wanted: &[usize],
    typing: Typing,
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
    Ok((rows, children(&rest[..rows], "", fields, wanted, typing)?, rows == rest.len()))
}

/// An array for each of the `wanted` `fields`, from the keys of `objects`.
fn children(
    objects: &[Record],
    prefix: &str,
    fields: &Fields,
    wanted: &[usize],
    typing: Typing,
) -> Result<Vec<ArrayRef>, Fault> {
    let by_name: HashMap<_, _> =
        fields.iter().map(|field| field.name().to_lowercase()).zip(0..).collect();
    // Only where each is, as rows and the place of its key in those: an object may have few of the keys.
    let mut columns = vec![Vec::<(Range<usize>, usize)>::new(); fields.len()];
    let mut rows = 0..0;
    for run in objects.chunk_by(|(one, _), (next, _)| one.shares_keys(next)) {
        let (first, line) = run[0];
        rows = rows.end..rows.end + run.len();
        for (nth, (key, _)) in first.pairs().iter().enumerate() {
            let at = match fields.get(nth) {
                Some(field) if field.name() == key => nth,
                _ => *by_name.get(*key).or_else(|| by_name.get(&key.to_lowercase())).ok_or_else(
                    || Fault(format!("line {line} has the unknown key {}; drop it", quoted(key))),
                )?,
            };
            if columns[at].last().is_some_and(|(last, _)| *last == rows) {
                return Err(repeated(key, line));
            }
            columns[at].push((rows.clone(), nth));
        }
    }
    let mut cells: Vec<Record> = objects.iter().map(|&(_, line)| (Json::Null, line)).collect();
    let mut absent = HashMap::new();
    let column = |&at: &usize| {
        let (runs, to) = (&columns[at], fields[at].data_type());
        if runs.is_empty() {
            return Ok(absent.entry(to).or_insert_with(|| new_null_array(to, cells.len())).clone());
        }
        let mut done = 0;
        for (rows, nth) in runs {
            cells[done..rows.start].iter_mut().for_each(|cell| cell.0 = Json::Null);
            let own = cells[rows.clone()].iter_mut().zip(&objects[rows.clone()]);
            own.for_each(|(cell, (object, _))| cell.0 = object.pairs()[*nth].1);
            done = rows.end;
        }
        cells[done..].iter_mut().for_each(|cell| cell.0 = Json::Null);
        array(&cells, &format!("{prefix}{}", fields[at].name()), (to, typing))
    };
    wanted.iter().map(column).collect()
}

fn array(
    cells: &[Record],
    name: &str,
    (to, typing): (&DataType, Typing),
) -> Result<ArrayRef, Fault> {
    if is_variant(to) {
        let texts =
            cells.iter().map(|(value, _)| (*value != Json::Null).then(|| value.to_string()));
        return variants(texts, name, |at| cells[at].1);
    }
    // The first pass has checked this, but not inside the keys of a map.
    let fits = kinds_of(to, typing);
    if let Some((_, line)) = cells.iter().find(|(value, _)| !fits(value)) {
        let cause = format!("column `{name}` is {}, but has another kind of value", sql_type(to));
        return Err(Fault(format!("line {line}: {cause}; correct the value")));
    }
    let nulls = || {
        Some(cells.iter().map(|(value, _)| !matches!(value, Json::Null)).collect::<NullBuffer>())
    };
    Ok(match to {
        DataType::Struct(fields) => {
            let children = children(
                cells,
                &format!("{name}."),
                fields,
                &Vec::from_iter(0..fields.len()),
                typing,
            )?;
            Arc::new(StructArray::try_new(fields.clone(), children, nulls())?)
        }
        DataType::List(element) => {
            let offsets = OffsetBuffer::from_lengths(cells.iter().map(|c| c.0.elements().len()));
            let all = cells.iter().flat_map(|c| c.0.elements().iter().map(|value| (*value, c.1)));
            let all = array(
                &all.collect::<Vec<_>>(),
                &format!("{name}[]"),
                (element.data_type(), typing),
            )?;
            Arc::new(ListArray::try_new(element.clone(), offsets, all, nulls())?)
        }
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            let offsets = OffsetBuffer::from_lengths(cells.iter().map(|c| c.0.pairs().len()));
            let all = map_entries(cells, name, pair, typing)?;
            Arc::new(MapArray::try_new(entries.clone(), offsets, all, nulls(), false)?)
        }
        _ => typed(cells.iter().map(|(value, _)| value.text()), name, (to, typing), |at| {
            cells[at].1
        })?,
    })
}

/// Tells whether a value is of a kind that a column of this type takes.
fn kinds_of(to: &DataType, typing: Typing) -> impl Fn(&Json) -> bool {
    let (is_leaf, is_settled) = (!to.is_nested(), typing == Typing::Settled);
    let takes_text = is_leaf && (is_settled || !to.is_numeric() && *to != DataType::Boolean);
    move |value| match value {
        Json::Null => true,
        Json::Bare(_) => is_leaf,
        Json::Text(_) => takes_text,
        Json::Array(_) => matches!(to, DataType::List(_)),
        Json::Object([]) if is_leaf => is_settled,
        Json::Object(_) => matches!(to, DataType::Struct(_) | DataType::Map(..)),
    }
}

fn map_entries(
    maps: &[Record],
    name: &str,
    pair: &Fields,
    typing: Typing,
) -> Result<StructArray, Fault> {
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
    let keys = array(&keys, &format!("{name}.key"), (pair[0].data_type(), Typing::Settled))?;
    let values = array(&values, &format!("{name}.value"), (pair[1].data_type(), typing))?;
    Ok(StructArray::try_new(pair.clone(), vec![keys, values], None)?)
}

fn repeated(key: &str, line: u64) -> Fault {
    Fault(format!("line {line} has the key {} twice in one object; drop one", quoted(key)))
}
