//! From text to typed values, exactly or not at all.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BooleanArray, NullBufferBuilder, PrimitiveArray, StringViewArray,
    new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use photic::expr::sql_type;

use crate::error::Fault;
use crate::numbers::{decimal, double, float, integer};
use crate::times::{parse_date, parse_timestamp};

/// The most characters of a value that a message repeats.
const MAX_QUOTED: usize = 40;

/// Whether text can be read as this type of a table's.
pub(crate) fn is_readable(to: &DataType) -> bool {
    to.is_primitive() || matches!(to, DataType::Boolean | DataType::Utf8View | DataType::BinaryView)
}

/// Reads `texts` as the values of column `name`. `line` gives the line of the one at an index.
pub(crate) fn typed<'a>(
    texts: impl Iterator<Item = Option<&'a str>>,
    name: &str,
    to: &DataType,
    line: impl Fn(usize) -> u64,
) -> Result<ArrayRef, Fault> {
    let texts = texts.enumerate();
    let array = match to {
        DataType::Boolean => each(texts, boolean)
            .map(|(all, nulls)| Arc::new(BooleanArray::new(all.into(), nulls)) as _),
        DataType::Int8 => primitive::<Int8Type>(texts, to, integer),
        DataType::Int16 => primitive::<Int16Type>(texts, to, integer),
        DataType::Int32 => primitive::<Int32Type>(texts, to, integer),
        DataType::Int64 => primitive::<Int64Type>(texts, to, integer),
        DataType::Float32 => primitive::<Float32Type>(texts, to, float),
        DataType::Float64 => primitive::<Float64Type>(texts, to, double),
        &DataType::Decimal128(precision, scale) => {
            primitive::<Decimal128Type>(texts, to, |text| decimal(text, precision, scale))
        }
        DataType::Date32 => primitive::<Date32Type>(texts, to, parse_date),
        DataType::Timestamp(_, zone) => {
            let parse = |text: &str| parse_timestamp(text, zone.is_some());
            primitive::<TimestampMicrosecondType>(texts, to, parse)
        }
        DataType::BinaryView => {
            let bytes = texts.map(|(at, text)| text.map(|t| hex(t).ok_or((at, t))).transpose());
            bytes.collect::<Result<BinaryViewArray, _>>().map(|all| Arc::new(all) as _)
        }
        DataType::Utf8View => {
            Ok(Arc::new(StringViewArray::from_iter(texts.map(|numbered| numbered.1))) as _)
        }
        // A field of CSV can give a list, a map or a struct nothing but NULL.
        _ => each(texts, |_| None::<()>).map(|(all, _)| new_null_array(to, all.len())),
    };
    array.map_err(|(at, text)| {
        let (to, value) = (sql_type(to), quoted(text));
        let cause = format!("column `{name}` is {to}, which cannot hold {value}");
        Fault(format!("line {}: {cause}; correct the value", line(at)))
    })
}

/// The first text that is no value, with its index.
type Misfit<'a> = (usize, &'a str);

fn primitive<'a, T: ArrowPrimitiveType>(
    texts: impl Iterator<Item = (usize, Option<&'a str>)>,
    data_type: &DataType,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<ArrayRef, Misfit<'a>> {
    let (values, nulls) = each(texts, parse)?;
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type.clone())))
}

/// Spaces around a value that is not text mean nothing, and spaces alone are NULL.
fn each<'a, T: Default>(
    texts: impl Iterator<Item = (usize, Option<&'a str>)>,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<(Vec<T>, Option<NullBuffer>), Misfit<'a>> {
    let rows = texts.size_hint().0;
    let (mut values, mut nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
    for (at, text) in texts {
        let text = trimmed(text.unwrap_or_default());
        nulls.append(!text.is_empty());
        values.push(if text.is_empty() { T::default() } else { parse(text).ok_or((at, text))? });
    }
    Ok((values, nulls.finish()))
}

/// Few values have any space to trim, which their first and last bytes tell.
#[inline]
pub(crate) fn trimmed(text: &str) -> &str {
    let ends = [text.as_bytes().first(), text.as_bytes().last()];
    if ends.iter().flatten().all(|it| it.is_ascii_graphic()) { text } else { text.trim() }
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    [true, false]
        .into_iter()
        .zip(["true", "false"])
        .find_map(|(value, word)| text.eq_ignore_ascii_case(word).then_some(value))
}

/// Bytes as every output format prints them.
fn hex(text: &str) -> Option<Vec<u8>> {
    let digit = |digit: &u8| char::from(*digit).to_digit(16);
    let byte = |pair: &[u8]| u8::try_from(digit(&pair[0])? * 16 + digit(pair.get(1)?)?).ok();
    text.trim().as_bytes().chunks(2).map(byte).collect()
}

pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(MAX_QUOTED).collect::<String>())
}
