//! Casts variants to SQL's types. Each scalar goes as an ANSI cast of its own type would.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array,
    ListArray, MapArray, StringArray, StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::Microsecond;
use chrono::NaiveTime;
use photic_kernels::vector::int_bounds;
use photic_kernels::{Error, Result, is_variant, sql_type};

use crate::compute::collections::column_types;
use crate::compute::zone::{DAY, SECOND, Zone, micros};
use crate::function::TextWriter;
use crate::functions::spark::decimals::parse_scaled;
use crate::functions::spark::java::{write_date, write_float, write_timestamp};
use crate::functions::spark::parsing::{self, trimmed};
use crate::functions::spark::spelling::as_text;
use crate::functions::spark::variant_format::decoding::{Content, Variant};
use crate::functions::spark::variant_format::encoding::Variants;

/// Whether a variant can be cast to it.
pub(super) fn is_target(to: &DataType) -> bool {
    match (to, &column_types(to)[..]) {
        _ if is_variant(to) => true,
        (Map(..), [key, value]) => key.is_string() && is_target(value),
        (List(_) | Struct(_), parts) => parts.iter().copied().all(is_target),
        (Boolean | Float32 | Float64 | Date32 | Timestamp(Microsecond, _), _) => true,
        (Binary | BinaryView | Decimal128(_, 0..), _) => true,
        _ => to.is_signed_integer() || to.is_string(),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Caster {
    pub(super) zone: Zone,
    /// Whether a part that does not suit its type is NULL, and no error.
    pub(super) is_try: bool,
}

type Values<'a> = [Option<Variant<'a>>];

impl Caster {
    pub(super) fn cast(self, values: &Values<'_>, to: &DataType) -> Result<ArrayRef> {
        let array: ArrayRef = match to {
            _ if is_variant(to) => {
                let mut parts = Variants::default();
                values.iter().try_for_each(|&value| parts.push_part(value))?;
                return parts.finish();
            }
            List(_) | Map(..) | Struct(_) => return self.nested(values, to),
            Boolean => Arc::new(BooleanArray::from(self.each(values, to, |_, it| boolean(it))?)),
            Float32 | Float64 => Arc::new(Float64Array::from(
                self.each(values, to, |_, it| float(it, *to == Float32))?,
            )),
            &Decimal128(_, places) => {
                let fits = |it: &i128| int_bounds(to).is_some_and(|bounds| bounds.contains(it));
                let digits =
                    self.each(values, to, |_, it| scaled(it, places.into()).filter(fits))?;
                Arc::new(Decimal128Array::from(digits).with_data_type(to.clone()))
            }
            Date32 => {
                let days = self.each(values, to, |_, it| i32::try_from(self.days(it)?).ok())?;
                Arc::new(Date32Array::from(days))
            }
            Timestamp(_, zone) => {
                let time = |_, it| if zone.is_some() { self.instant(it) } else { self.clock(it) };
                let times = TimestampMicrosecondArray::from(self.each(values, to, time)?);
                Arc::new(times.with_data_type(to.clone()))
            }
            Binary | BinaryView => {
                Arc::new(BinaryArray::from(self.each(values, to, |_, it| match it {
                    Content::Binary(bytes) => Some(bytes),
                    Content::Text(text) => Some(text.as_bytes()),
                    _ => None,
                })?))
            }
            _ if to.is_string() => {
                Arc::new(StringArray::from_iter(
                    self.each(values, to, |whole, it| self.text(whole, it))?,
                ))
            }
            _ => {
                let bounds = int_bounds(to).unwrap_or(0..=0);
                let whole =
                    |_, it| integer(it).filter(|it| bounds.contains(it)).map(|it| it as i64);
                Arc::new(Int64Array::from(self.each(values, to, whole)?))
            }
        };
        Ok(cast(&array, to)?)
    }

    /// What `convert` makes of each value that is no null. It gives None for one that does not suit.
    fn each<'a, T>(
        self,
        values: &Values<'a>,
        to: &DataType,
        convert: impl Fn(Variant<'a>, Content<'a>) -> Option<T>,
    ) -> Result<Vec<Option<T>>> {
        let one = |value: Variant<'a>| match value.content()? {
            Content::Null => Ok(None),
            content => match convert(value, content) {
                None if !self.is_try => {
                    let json = TextWriter::text_of(|out| value.write_json(out, self.zone))?;
                    let (start, to) = (String::from_iter(json.chars().take(100)), sql_type(to));
                    let remedy = "use try_variant_get or TRY_CAST to get NULL for such values";
                    Err(Error::InvalidValue(format!(
                        "cannot cast the variant {start} to {to}; {remedy}"
                    )))
                }
                converted => Ok(converted),
            },
        };
        values.iter().map(|value| value.map_or(Ok(None), one)).collect()
    }

    fn nested(self, values: &Values<'_>, to: &DataType) -> Result<ArrayRef> {
        let rows = self.each(values, to, |_, content| match (content, to) {
            (Content::Array(parts), List(_)) | (Content::Object(parts), Map(..) | Struct(_)) => {
                Some(parts)
            }
            _ => None,
        })?;
        let nulls = Some(NullBuffer::from_iter(rows.iter().map(Option::is_some)));
        let offsets =
            || OffsetBuffer::from_lengths(rows.iter().map(|row| row.map_or(0, |it| it.len)));
        let parts = || rows.iter().flatten().flat_map(|row| (0..row.len).map(move |at| (row, at)));
        let items = |to: &DataType| {
            self.cast(
                &parts().map(|(row, at)| row.value(at).map(Some)).collect::<Result<Vec<_>>>()?,
                to,
            )
        };
        Ok(match to {
            List(item) => Arc::new(ListArray::try_new(
                item.clone(),
                offsets(),
                items(item.data_type())?,
                nulls,
            )?),
            Map(entries, _) if let Struct(pair) = entries.data_type() => {
                let names = parts().map(|(row, at)| as_text(row.name(at)?).map(Some));
                let names = cast(&names.collect::<Result<StringArray>>()?, pair[0].data_type())?;
                let pairs = StructArray::try_new(
                    pair.clone(),
                    vec![names, items(pair[1].data_type())?],
                    None,
                )?;
                Arc::new(MapArray::try_new(entries.clone(), offsets(), pairs, nulls, false)?)
            }
            Struct(fields) => {
                let column = |name: &str, to: &DataType| {
                    let found = rows.iter().map(|row| row.map_or(Ok(None), |it| it.field(name)));
                    self.cast(&found.collect::<Result<Vec<_>>>()?, to)
                };
                let columns = fields
                    .iter()
                    .map(|it| column(it.name(), it.data_type()))
                    .collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(
                    fields.clone(),
                    columns,
                    nulls,
                    rows.len(),
                )?)
            }
            _ => unreachable!("the type is nested"),
        })
    }

    fn text<'a>(self, whole: Variant<'a>, content: Content<'a>) -> Option<Cow<'a, str>> {
        let written = |out: &mut TextWriter| match content {
            Content::Float(float) => {
                write_float(out, float);
                Ok(())
            }
            Content::Double(float) => {
                write_float(out, float);
                Ok(())
            }
            Content::Date(days) => write_date(out, days),
            Content::Instant(time) => write_timestamp(out, time, self.zone),
            Content::Clock(time) => write_timestamp(out, time, Zone::default()),
            _ => whole.write_json(out, self.zone),
        };
        match content {
            Content::Text(text) => Some(text.into()),
            Content::Binary(bytes) => as_text(bytes).ok().map(Cow::from),
            Content::Uuid(id) => Some(id.to_string().into()),
            _ => TextWriter::text_of(written).ok().map(Cow::from),
        }
    }

    fn days(self, content: Content<'_>) -> Option<i64> {
        match content {
            Content::Date(days) => Some(days),
            Content::Text(text) => {
                Some(micros(parsing::date(trimmed(text))?.0.and_time(NaiveTime::MIN)) / DAY)
            }
            _ => Some(self.clock(content)?.div_euclid(DAY)),
        }
    }

    fn clock(self, content: Content<'_>) -> Option<i64> {
        match content {
            Content::Clock(time) => Some(time),
            Content::Date(days) => days.checked_mul(DAY),
            Content::Instant(time) => self.zone.at_same_time_in(Zone::default(), time).ok(),
            Content::Text(text) => Some(micros(parsing::timestamp(trimmed(text))?.0)),
            _ => None,
        }
    }

    fn instant(self, content: Content<'_>) -> Option<i64> {
        match content {
            Content::Instant(time) => Some(time),
            Content::Clock(_) | Content::Date(_) => {
                Zone::default().at_same_time_in(self.zone, self.clock(content)?).ok()
            }
            Content::Text(text) => {
                let (time, zone) = parsing::timestamp(trimmed(text))?;
                zone.unwrap_or(self.zone).instant(time).ok()
            }
            // A number stands for seconds since 1970.
            Content::Int(seconds) => seconds.checked_mul(SECOND),
            Content::Decimal(digits, places) => {
                (digits.checked_mul(SECOND.into())? / 10_i128.pow(places.into())).try_into().ok()
            }
            Content::Float(_) | Content::Double(_) => {
                truncated(float(content, false)? * SECOND as f64)
            }
            _ => None,
        }
    }
}

fn boolean(content: Content<'_>) -> Option<bool> {
    match content {
        Content::Text(text) => parsing::boolean(trimmed(text)),
        Content::Instant(_) => None,
        _ => Some(float(content, false)? != 0.0),
    }
}

fn integer(content: Content<'_>) -> Option<i128> {
    match content {
        Content::Bool(bit) => Some(bit.into()),
        Content::Int(int) => Some(int.into()),
        Content::Decimal(digits, places) => Some(digits / 10_i128.pow(places.into())),
        Content::Float(_) | Content::Double(_) => truncated(float(content, false)?).map(i128::from),
        Content::Text(text) => parsing::integer(trimmed(text), false),
        Content::Instant(time) => Some(time.div_euclid(SECOND).into()),
        _ => None,
    }
}

fn truncated(float: f64) -> Option<i64> {
    (float.abs() <= i64::MAX as f64).then_some(float as i64)
}

fn float(content: Content<'_>, is_32: bool) -> Option<f64> {
    match content {
        Content::Bool(bit) => Some(f64::from(u8::from(bit))),
        Content::Int(int) if is_32 => Some((int as f32).into()),
        Content::Int(int) => Some(int as f64),
        Content::Decimal(digits, places) => parsing::float(&format!("{digits}e-{places}"), is_32),
        Content::Float(float) => Some(float.into()),
        Content::Double(float) => Some(float),
        Content::Text(text) => parsing::float(trimmed(text), is_32),
        Content::Instant(time) => Some(time as f64 / SECOND as f64),
        _ => None,
    }
}

/// The number in units of `10^-places`.
fn scaled(content: Content<'_>, places: i32) -> Option<i128> {
    match content {
        Content::Text(text) => parse_scaled(trimmed(text), places)?,
        Content::Decimal(digits, own) => parse_scaled(&format!("{digits}e-{own}"), places)?,
        Content::Bool(_) | Content::Int(_) => parse_scaled(&integer(content)?.to_string(), places)?,
        _ => parse_scaled(&format!("{:e}", float(content, false)?), places)?,
    }
}
