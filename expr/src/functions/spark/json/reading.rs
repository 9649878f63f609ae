//! `from_json`. A field that does not suit its type is NULL, and so is an array or a map with such an item.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, StringArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType::{self, *};
use base64::Engine;

use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values, int_bounds};
use photic_kernels::{Error, Result, is_variant};

use super::options::Options;
use crate::compute::collections::{Collections, column_types};
use crate::compute::nested::Nested;
use crate::compute::zone::SECOND;
use crate::function::{CallSite, Kernel, TextWriter};
use crate::functions::spark::decimals::parse_scaled;
use crate::functions::spark::encodings::BASE64;
use crate::functions::spark::json_tree::{Json, is_whole};
use crate::functions::spark::parsing;
use crate::functions::spark::variant_format::encoding::of_trees;
use crate::types::unsupported;

type Cell<'a> = Option<&'a Json<'a>>;

pub(super) fn kernel(site: &CallSite<'_>) -> Result<Kernel> {
    let (options, result) = (Options::of(site)?, site.result.clone());
    if !result.is_nested()
        || !Nested::takes(&result, |leaf| !matches!(leaf, Duration(_) | Interval(_) | Time64(_)))
    {
        return Err(unsupported("JSON values", &result));
    }
    let keeps_corrupt =
        matches!(&result, Struct(fields) if fields.find(&options.corrupt_record).is_some());
    Ok(Kernel::new(move |call| {
        let mut values: Vec<_> = (0..call.len).map(|_| None).collect();
        for row in call.valid_rows() {
            let text = call.row(row).text(0)?;
            let value =
                Json::parse_with(text, options.leniency).map(|value| match (&result, value) {
                    (List(item), one @ Json::Object(_))
                        if matches!(item.data_type(), Struct(_)) =>
                    {
                        Json::Array(vec![one])
                    }
                    (_, value) => value,
                });
            let is_blank = text.trim().is_empty();
            let is_corrupt = (options.fails_fast || keeps_corrupt)
                && !is_blank
                && !value.as_ref().is_some_and(|it| options.suits(it, &result, true));
            if is_corrupt && options.fails_fast {
                call.fail(row, Error::InvalidValue(format!("'{text}' is no JSON of the given type; use the mode PERMISSIVE to get NULLs")))?;
            }
            // Text that is no object is a struct all of whose fields are NULL.
            let is_struct = matches!(result, Struct(_)) && !is_variant(&result) && !is_blank;
            values[row] = value
                .filter(|it| matches!(it, Json::Object(_)) || !is_struct)
                .or(is_struct.then(|| Json::Object(Vec::new())));
            if keeps_corrupt && let Some(Json::Object(members)) = &mut values[row] {
                let kept = if is_corrupt { Json::Text(text.into()) } else { Json::Null };
                members.push((options.corrupt_record.as_str().into(), kept));
            }
        }
        Flat::import(
            call.cx,
            &options.column(call.cx, values.iter().map(Option::as_ref).collect(), &result)?,
        )
    }))
}

impl Options {
    /// Unless `in_full`, any object suits a struct.
    fn suits(&self, value: &Json<'_>, to: &DataType, in_full: bool) -> bool {
        let last = || column_types(to).pop().unwrap_or(&Null);
        match (value, to) {
            (Json::Null, _) | (_, Utf8) => true,
            _ if is_variant(to) => !value.repeats_a_key(),
            (Json::Array(items), List(_)) => {
                items.iter().all(|item| self.suits(item, last(), in_full))
            }
            (Json::Object(members), Map(..)) => {
                members.iter().all(|(_, value)| self.suits(value, last(), in_full))
            }
            (Json::Object(_), Struct(fields)) => {
                !in_full
                    || fields.iter().all(|it| {
                        value
                            .member(it.name())
                            .is_none_or(|own| self.suits(own, it.data_type(), true))
                    })
            }
            (Json::Bool(_), Boolean) => true,
            (Json::Text(text), Binary) => BASE64.decode(&**text).is_ok(),
            (_, Float32 | Float64) => float(value, to).is_some(),
            _ => self.exact(value, to).is_some(),
        }
    }

    fn column(&self, cx: &Context, mut cells: Vec<Cell<'_>>, to: &DataType) -> Result<ArrayRef> {
        if is_variant(to) {
            cells.iter_mut().for_each(|cell| *cell = cell.filter(|it| !it.repeats_a_key()));
            return of_trees(&cells);
        }
        // A number finds out by itself.
        let is_kept =
            |it: &&Json<'_>| **it != Json::Null && (to.is_primitive() || self.suits(it, to, false));
        cells.iter_mut().for_each(|cell| *cell = cell.filter(is_kept));
        let nulls = Some(NullBuffer::from_iter(cells.iter().map(Option::is_some)));
        let texts = || {
            cells.iter().map(|cell| {
                cell.map(|it| {
                    TextWriter::text_of(|out| {
                        it.write_bare(out);
                        Ok(())
                    })
                })
                .transpose()
            })
        };
        let values = match to {
            Struct(fields) => {
                let columns = fields.iter().map(|it| {
                    self.column(
                        cx,
                        cells.iter().map(|cell| (*cell)?.member(it.name())).collect(),
                        it.data_type(),
                    )
                });
                return Ok(Arc::new(StructArray::try_new(
                    fields.clone(),
                    columns.collect::<Result<_>>()?,
                    nulls,
                )?));
            }
            List(_) | Map(..) => {
                let (mut names, mut items, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
                for cell in &cells {
                    let start = items.len();
                    match cell {
                        Some(Json::Array(own)) => items.extend(own.iter().map(Some)),
                        Some(Json::Object(members)) => {
                            names.extend(members.iter().map(|(name, _)| &**name));
                            items.extend(members.iter().map(|(_, value)| Some(value)));
                        }
                        _ => {}
                    }
                    lengths.push(items.len() - start);
                }
                let keys =
                    matches!(to, Map(..)).then(|| Arc::new(StringArray::from(names)) as ArrayRef);
                let columns = keys
                    .into_iter()
                    .chain([self.column(cx, items, column_types(to).pop().unwrap_or(&Null))?])
                    .collect();
                return Collections { offsets: OffsetBuffer::from_lengths(lengths), columns }
                    .into_array(to, nulls);
            }
            Null => return Ok(new_null_array(to, cells.len())),
            Utf8 => return Ok(Arc::new(texts().collect::<Result<StringArray>>()?)),
            Binary => {
                return Ok(Arc::new(
                    texts()
                        .map(|text| Ok(text?.and_then(|it| BASE64.decode(it).ok())))
                        .collect::<Result<BinaryArray>>()?,
                ));
            }
            Boolean => {
                return Ok(Arc::new(BooleanArray::from_iter(
                    cells.iter().map(|cell| cell.map(|it| *it == Json::Bool(true))),
                )));
            }
            Float32 | Float64 => flat(cx, cells.iter().map(|cell| float((*cell)?, to)), |all| {
                Values::F64(all.into())
            }),
            _ => flat(cx, cells.iter().map(|cell| self.exact((*cell)?, to)), |all| {
                Values::I128(all.into()).narrowed(cx)
            }),
        };
        values.export(cx, to)
    }

    /// An integer, a decimal, a date or a timestamp.
    fn exact(&self, value: &Json<'_>, to: &DataType) -> Option<i128> {
        let int = match (value, to) {
            (Json::Number(digits), &Decimal128(_, places)) => parse_scaled(digits, places.into())??,
            (Json::Text(text), &Decimal128(_, places)) => {
                parse_scaled(&text.replace(',', ""), places.into())??
            }
            (Json::Number(digits), Timestamp(_, Some(_))) if is_whole(digits) => {
                digits.parse::<i128>().ok()?.checked_mul(SECOND.into())?
            }
            (Json::Number(digits), _) if to.is_integer() => digits.parse().ok()?,
            (Json::Text(text), Date32 | Timestamp(..)) => self.times.read(text, to)?.into(),
            _ => return None,
        };
        int_bounds(to)?.contains(&int).then_some(int)
    }
}

fn float(value: &Json<'_>, to: &DataType) -> Option<f64> {
    match value {
        Json::Number(digits) => parsing::float(digits, *to == Float32),
        Json::Text(text)
            if matches!(
                &**text,
                "NaN" | "Infinity" | "+Infinity" | "-Infinity" | "+INF" | "-INF"
            ) =>
        {
            text.parse().ok()
        }
        _ => None,
    }
}

fn flat<T: Default>(
    cx: &Context,
    cells: impl Iterator<Item = Option<T>>,
    values: impl FnOnce(Vec<T>) -> Values,
) -> Flat {
    let (valid, all): (Vec<_>, Vec<_>) =
        cells.map(|cell| (cell.is_some(), cell.unwrap_or_default())).unzip();
    Flat { values: values(all), validity: Some(Bitmap::mark(cx, &valid, |is| is)) }
}
