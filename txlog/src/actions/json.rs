//! Spells a checkpoint's values as a commit would, so that each kind of record has one parser.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType,
};
use chrono::{DateTime, SecondsFormat};
use serde::de::DeserializeOwned;
use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

/// One row of an array. A type that the log has no spelling for is null.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a>(pub(crate) &'a dyn Array, pub(crate) usize);

impl Json<'_> {
    pub(crate) fn parse<T: DeserializeOwned>(self) -> serde_json::Result<T> {
        serde_json::from_slice(&serde_json::to_vec(&self)?)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        use DataType::*;
        let Self(array, row) = *self;
        macro_rules! value {
            ($type:ty) => {
                array.as_primitive::<$type>().value(row)
            };
        }
        match array.data_type() {
            _ if array.is_null(row) => out.serialize_none(),
            Boolean => array.as_boolean().value(row).serialize(out),
            Int8 => value!(Int8Type).serialize(out),
            Int16 => value!(Int16Type).serialize(out),
            Int32 => value!(Int32Type).serialize(out),
            Int64 => value!(Int64Type).serialize(out),
            Float32 => value!(Float32Type).serialize(out),
            Float64 => value!(Float64Type).serialize(out),
            Utf8View => array.as_string_view().value(row).serialize(out),
            Decimal128(..) => {
                let digits = array.as_primitive::<Decimal128Type>().value_as_string(row);
                RawValue::from_string(digits).map_err(S::Error::custom)?.serialize(out)
            }
            Date32 => {
                let date = array.as_primitive::<Date32Type>().value_as_date(row);
                date.map(|date| date.to_string()).serialize(out)
            }
            Timestamp(unit, zone) => {
                let time = match unit {
                    TimeUnit::Millisecond => {
                        DateTime::from_timestamp_millis(value!(TimestampMillisecondType))
                    }
                    TimeUnit::Microsecond => {
                        DateTime::from_timestamp_micros(value!(TimestampMicrosecondType))
                    }
                    TimeUnit::Second | TimeUnit::Nanosecond => None,
                };
                let text = time.map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
                let naive = text.as_deref().map(|text| text.trim_end_matches('Z'));
                if zone.is_some() { text.serialize(out) } else { naive.serialize(out) }
            }
            List(_) => {
                let list = array.as_list::<i32>();
                out.collect_seq(span(list.offsets(), row).map(|item| Json(list.values(), item)))
            }
            Map(..) => {
                let map = array.as_map();
                let entry = |entry| (Json(map.keys(), entry), Json(map.values(), entry));
                out.collect_map(span(map.offsets(), row).map(entry))
            }
            Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                let present = members.filter(|(_, column)| column.is_valid(row));
                out.collect_map(present.map(|(field, column)| (field.name(), Json(column, row))))
            }
            _ => out.serialize_none(),
        }
    }
}

/// Where the items of a list's or map's `row` are.
pub(crate) fn span(offsets: &[i32], row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}
