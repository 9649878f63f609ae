//! The columns of a result that a statement makes up itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::{
    ArrayRef, Int64Array, ListBuilder, MapBuilder, RecordBatch, StringArray, StringBuilder,
    TimestampMicrosecondArray,
};

use crate::sql::error::Error;

pub(super) fn batch(columns: Vec<(&str, ArrayRef)>) -> Result<RecordBatch, Error> {
    let columns = columns.into_iter().map(|(name, values)| (name, values, true));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

pub(super) fn texts(values: impl IntoIterator<Item = Option<impl AsRef<str>>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values))
}

pub(super) fn counts(values: impl IntoIterator<Item = Option<u64>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values.into_iter().map(|count| i64::try_from(count?).ok())))
}

pub(super) fn times(values: impl IntoIterator<Item = Option<SystemTime>>) -> ArrayRef {
    let micros = |time: SystemTime| {
        let (since, sign) = match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => (after, 1),
            Err(before) => (before.duration(), -1),
        };
        let micros = sign * i64::try_from(since.as_micros()).ok()?;
        // A log may hold a time that no calendar reaches.
        DateTime::<Utc>::from_timestamp_micros(micros).map(|_| micros)
    };
    let values = values.into_iter().map(|time| micros(time?));
    Arc::new(TimestampMicrosecondArray::from_iter(values).with_timezone("UTC"))
}

pub(super) fn lists(values: impl IntoIterator<Item = Vec<String>>) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    values.into_iter().for_each(|list| lists.append_value(list.into_iter().map(Some)));
    Arc::new(lists.finish())
}

pub(super) fn maps(
    values: impl IntoIterator<Item = BTreeMap<String, String>>,
) -> Result<ArrayRef, Error> {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for map in values {
        maps.keys().extend(map.keys().map(Some));
        maps.values().extend(map.values().map(Some));
        maps.append(true)?;
    }
    Ok(Arc::new(maps.finish()))
}

/// Rows of text under `names`.
pub(super) fn of_texts<const N: usize>(
    names: [&str; N],
    rows: &[[Option<String>; N]],
) -> Result<RecordBatch, Error> {
    batch((0..N).map(|at| (names[at], texts(rows.iter().map(|row| row[at].as_ref())))).collect())
}
