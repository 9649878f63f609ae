//! From text to typed values, exactly or not at all.

use std::str::FromStr;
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
use photic::expr::{sql_type, variants_of_json};
use photic::kernels::is_variant;

use crate::error::Fault;
use crate::numbers::{decimal, double, float, integer, is_code};
use crate::plain::Number;
use crate::times::{is_dated, iso_date, parse_date, parse_timestamp};

/// The most characters of a value that a message repeats.
const MAX_QUOTED: usize = 40;

/// Whether text can be read as this type of a table's.
pub(crate) fn is_readable(to: &DataType) -> bool {
    to.is_primitive() || matches!(to, DataType::Boolean | DataType::Utf8View | DataType::BinaryView)
}

/// What is known of a column's values before they are read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Typing {
    /// They gave it its type, or a table did.
    Settled,
    /// Earlier ones did. One that would have given another type is an error, though it may fit.
    Guessed,
}

/// Reads `texts` as the values of column `name`. `line` gives the line of the one at an index.
pub(crate) fn typed<'a>(
    texts: impl ExactSizeIterator<Item = Option<&'a str>>,
    name: &str,
    (to, typing): (&DataType, Typing),
    line: impl Fn(usize) -> u64,
) -> Result<ArrayRef, Fault> {
    if is_variant(to) {
        return variants(texts.map(|text| text.filter(|it| !trimmed(it).is_empty())), name, line);
    }
    let (texts, is_settled) = (texts.enumerate(), typing == Typing::Settled);
    let is_time = |text: &str| is_settled || is_dated(text);
    let array = match to {
        DataType::Boolean => each(texts, boolean, boolean)
            .map(|(all, nulls)| Arc::new(BooleanArray::new(all.into(), nulls)) as _),
        DataType::Int8 => integers::<Int8Type>(texts, to, typing),
        DataType::Int16 => integers::<Int16Type>(texts, to, typing),
        DataType::Int32 => integers::<Int32Type>(texts, to, typing),
        DataType::Int64 => integers::<Int64Type>(texts, to, typing),
        DataType::Float32 => primitive::<Float32Type>(texts, to, |_| None, float),
        DataType::Float64 => {
            let any = |text: &str| double(text).filter(|_| is_settled || !is_code(text));
            primitive::<Float64Type>(texts, to, |text| Number::of(text).map(Number::double), any)
        }
        &DataType::Decimal128(precision, scale) => {
            let plain = |text: &str| Number::of(text)?.decimal(precision, scale);
            let any =
                |text: &str| if is_settled { decimal(text, precision, scale) } else { plain(text) };
            primitive::<Decimal128Type>(texts, to, plain, any)
        }
        DataType::Date32 => {
            let any = |text: &str| parse_date(text).filter(|_| is_time(text));
            primitive::<Date32Type>(texts, to, iso_date, any)
        }
        DataType::Timestamp(_, zone) => {
            let any = |text: &str| parse_timestamp(text, zone.is_some()).filter(|_| is_time(text));
            primitive::<TimestampMicrosecondType>(texts, to, |_| None, any)
        }
        DataType::BinaryView => {
            let bytes = texts.map(|(at, text)| text.map(|t| hex(t).ok_or((at, t))).transpose());
            bytes.collect::<Result<BinaryViewArray, _>>().map(|all| Arc::new(all) as _)
        }
        DataType::Utf8View => {
            Ok(Arc::new(StringViewArray::from_iter(texts.map(|numbered| numbered.1))) as _)
        }
        // A field of CSV can give a list, a map or a struct nothing but NULL.
        _ => each(texts, |_| None::<()>, |_| None).map(|(all, _)| new_null_array(to, all.len())),
    };
    array.map_err(|(at, text)| {
        let (to, value) = (sql_type(to), quoted(text));
        let cause = format!("column `{name}` is {to}, which cannot hold {value}");
        Fault(format!("line {}: {cause}; correct the value", line(at)))
    })
}

/// The same for a column of variants, whose `texts` are JSON.
pub(crate) fn variants(
    texts: impl Iterator<Item = Option<impl AsRef<str>>>,
    name: &str,
    line: impl Fn(usize) -> u64,
) -> Result<ArrayRef, Fault> {
    variants_of_json(texts).map_err(|(at, cause)| {
        Fault(format!("line {}: column `{name}` is VARIANT, but {cause}", line(at)))
    })
}

/// The first text that is no value, with its index.
type Misfit<'a> = (usize, &'a str);

fn integers<'a, T: ArrowPrimitiveType<Native: FromStr + TryFrom<i64>>>(
    texts: impl ExactSizeIterator<Item = (usize, Option<&'a str>)>,
    data_type: &DataType,
    typing: Typing,
) -> Result<ArrayRef, Misfit<'a>> {
    let any = |text: &str| match typing {
        Typing::Settled => integer(text),
        Typing::Guessed => text.parse().ok().filter(|_| !is_code(text)),
    };
    primitive::<T>(texts, data_type, |text| Number::of(text)?.integer()?.try_into().ok(), any)
}

fn primitive<'a, T: ArrowPrimitiveType>(
    texts: impl ExactSizeIterator<Item = (usize, Option<&'a str>)>,
    data_type: &DataType,
    plain: impl Fn(&str) -> Option<T::Native>,
    any: impl Fn(&str) -> Option<T::Native>,
) -> Result<ArrayRef, Misfit<'a>> {
    let (values, nulls) = each(texts, plain, any)?;
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type.clone())))
}

/// `plain` reads the usual spelling fast, and `any` all the others. Spaces around a value that is not
/// text mean nothing, and spaces alone are NULL.
#[inline(never)]
fn each<'a, T: Default + Clone>(
    texts: impl ExactSizeIterator<Item = (usize, Option<&'a str>)>,
    plain: impl Fn(&str) -> Option<T>,
    any: impl Fn(&str) -> Option<T>,
) -> Result<(Vec<T>, Option<NullBuffer>), Misfit<'a>> {
    let rows = texts.len();
    let (mut values, mut nulls) = (vec![T::default(); rows], NullBufferBuilder::new(rows));
    for (value, (at, text)) in values.iter_mut().zip(texts) {
        let text = text.unwrap_or_default();
        match plain(text) {
            Some(plain) => *value = plain,
            None if trimmed(text).is_empty() => {
                nulls.append_n_non_nulls(at - nulls.len());
                nulls.append_null();
            }
            None => *value = any(trimmed(text)).ok_or((at, trimmed(text)))?,
        }
    }
    nulls.append_n_non_nulls(rows - nulls.len());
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
