//! Turns JSON from the log into the typed columns of a checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StringViewArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::schema::values;

/// Values stay as text until their type is known, so that no decimal passes through a float.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// One row for each text. What is absent, or no value of its type, is null.
///
/// Strings must be views, as must the keys and values of maps.
pub(super) fn parse(texts: &[Option<&str>], data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    Ok(match data_type {
        DataType::Struct(fields) => {
            let objects: Vec<Option<Object>> = each(texts);
            let column = |name: &str, data_type| {
                let members = objects.iter().map(|object| Some(object.as_ref()?.get(name)?.get()));
                parse(&members.collect::<Vec<_>>(), data_type)
            };
            let columns = fields.iter().map(|field| column(field.name(), field.data_type()));
            let columns = columns.collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new(fields.clone(), columns, nulls(&objects))?)
        }
        DataType::List(item) => {
            let lists: Vec<Option<Vec<&RawValue>>> = each(texts);
            let items: Vec<_> = lists.iter().flatten().flatten().map(|i| Some(i.get())).collect();
            let (items, ends) = (parse(&items, item.data_type())?, offsets(&lists, Vec::len));
            Arc::new(ListArray::try_new(item.clone(), ends, items, nulls(&lists))?)
        }
        DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
            let maps: Vec<Option<BTreeMap<String, Option<String>>>> = each(texts);
            let entries = || maps.iter().flatten().flatten();
            let keys = StringViewArray::from_iter_values(entries().map(|(key, _)| key));
            let values = StringViewArray::from_iter(entries().map(|(_, value)| value.as_deref()));
            let entries =
                StructArray::try_new(pair.clone(), vec![Arc::new(keys), Arc::new(values)], None)?;
            let ends = offsets(&maps, BTreeMap::len);
            Arc::new(MapArray::try_new(entry.clone(), ends, entries, nulls(&maps), false)?)
        }
        _ => {
            let scalar = |text: &Option<&str>| match (*text)? {
                "null" => None,
                text if text.starts_with('"') => serde_json::from_str(text).ok(),
                text => Some(text.to_owned()),
            };
            values::parse(texts.iter().map(scalar), data_type)
        }
    })
}

fn each<'a, T: Deserialize<'a>>(texts: &[Option<&'a str>]) -> Vec<Option<T>> {
    texts.iter().map(|text| serde_json::from_str((*text)?).ok()).collect()
}

fn nulls<T>(rows: &[Option<T>]) -> Option<NullBuffer> {
    Some(rows.iter().map(Option::is_some).collect())
}

fn offsets<T>(rows: &[Option<T>], len: fn(&T) -> usize) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(rows.iter().map(|row| row.as_ref().map_or(0, len)))
}
