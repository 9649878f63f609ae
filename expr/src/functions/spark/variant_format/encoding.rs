//! Makes variants: of JSON text, of SQL's values, and of parts of others.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, StructArray};
use arrow::datatypes::DataType;
use chrono::DateTime;
use parquet_variant::{
    ObjectFieldBuilder, Variant as Scalar, VariantBuilder, VariantBuilderExt, VariantDecimal4,
    VariantDecimal8, VariantDecimal16,
};
use photic_kernels::{Error, Result, is_variant, variant_type};

use super::decoding::Variant;
use crate::compute::nested::{Item, Nested};
use crate::compute::zone::{date_of, out_of_range};
use crate::functions::spark::decimals::parse_scaled;
use crate::functions::spark::json_tree::{Json, Leniency, MAX_DEPTH};
use crate::functions::spark::spelling::as_text;
use crate::types::digits;

/// An array of variants in the making.
#[derive(Default)]
pub(in crate::functions::spark) struct Variants {
    halves: [BinaryBuilder; 2],
    valid: Vec<bool>,
}

impl Variants {
    pub(in crate::functions::spark) fn push(&mut self, halves: Option<[&[u8]; 2]>) -> Result<()> {
        for (builder, bytes) in self.halves.iter_mut().zip(halves.unwrap_or_default()) {
            if i32::try_from(builder.values_slice().len() + bytes.len()).is_err() {
                let cause = "a batch of variants would pass 2 GiB";
                return Err(Error::Unsupported(format!("{cause}; use batches of fewer rows")));
            }
            builder.append_value(bytes);
        }
        self.valid.push(halves.is_some());
        Ok(())
    }

    pub(in crate::functions::spark) fn push_part(
        &mut self,
        part: Option<Variant<'_>>,
    ) -> Result<()> {
        self.push(part.map(|it| it.bytes().map(|bytes| [it.metadata, bytes])).transpose()?)
    }

    pub(in crate::functions::spark) fn finish(mut self) -> Result<ArrayRef> {
        let DataType::Struct(fields) = variant_type() else { unreachable!("it is a struct") };
        let halves = self.halves.iter_mut().map(|it| Arc::new(it.finish()) as ArrayRef).collect();
        Ok(Arc::new(StructArray::try_new(fields, halves, Some(self.valid.into()))?))
    }
}

/// The metadata and the value of one variant.
pub(in crate::functions::spark) type Encoded = (Vec<u8>, Vec<u8>);

fn encode(append: impl FnOnce(&mut VariantBuilder) -> Result<()>) -> Result<Encoded> {
    let mut builder = VariantBuilder::new().with_validate_unique_fields(true);
    append(&mut builder)?;
    Ok(builder.try_finish()?)
}

pub(in crate::functions::spark) fn of_json(text: &str) -> Result<Encoded> {
    let json = Json::parse_with(text, Leniency { is_strict: true, ..Leniency::default() });
    let json = json.ok_or_else(|| {
        let start: String = text.chars().take(100).collect();
        let cause = format!("'{start}' is no JSON, or nests more than {MAX_DEPTH} deep");
        Error::InvalidValue(format!("{cause}; use try_parse_json to get NULL for it"))
    })?;
    encode(|builder| append_json(builder, &json))
}

/// Spark's `parse_json` stops after the first value. Here nothing may follow it.
pub(in crate::functions::spark) fn of_whole_json(text: &str) -> Result<Encoded> {
    let whole = serde_json::from_str::<&serde_json::value::RawValue>(text);
    whole.map_err(|cause| {
        Error::InvalidValue(format!("its value is no JSON ({cause}); correct it"))
    })?;
    of_json(text)
}

/// JSON that has been parsed, as an array of variants.
pub(in crate::functions::spark) fn of_trees(trees: &[Option<&Json<'_>>]) -> Result<ArrayRef> {
    let mut variants = Variants::default();
    for tree in trees {
        let encoded = tree.map(|it| encode(|builder| append_json(builder, it))).transpose()?;
        variants.push(encoded.as_ref().map(|(metadata, value)| [&metadata[..], value]))?;
    }
    variants.finish()
}

pub(in crate::functions::spark) fn of_value(values: &Nested, row: usize) -> Result<Encoded> {
    encode(|builder| append_value(builder, values, row))
}

fn append_json(out: &mut impl VariantBuilderExt, json: &Json<'_>) -> Result<()> {
    match json {
        Json::Null => out.append_value(Scalar::Null),
        Json::Bool(bit) => out.append_value(*bit),
        Json::Number(text) => out.append_value(number(text)),
        Json::Text(text) => out.append_value(&**text),
        Json::Array(items) => {
            let mut list = out.try_new_list()?;
            items.iter().try_for_each(|item| append_json(&mut list, item))?;
            list.finish();
        }
        Json::Object(members) => {
            check_distinct(members.iter().map(|(name, _)| &**name))?;
            let mut object = out.try_new_object()?;
            for (name, value) in members {
                append_json(&mut ObjectFieldBuilder::new(name, &mut object), value)?;
            }
            object.finish();
        }
    }
    Ok(())
}

fn append_value(out: &mut impl VariantBuilderExt, values: &Nested, row: usize) -> Result<()> {
    let time = |micros| DateTime::from_timestamp_micros(micros as i64).ok_or_else(out_of_range);
    let members: Vec<_> = match (values.item(row), &values.data_type) {
        (Item::Struct, DataType::Struct(fields)) if !is_variant(&values.data_type) => fields
            .iter()
            .zip(&values.children)
            .map(|(it, child)| (&**it.name(), child, row))
            .collect(),
        (Item::Map(entries), _) => {
            let member = |at| match values.children[0].item(at) {
                Item::Bytes(name) => Ok((as_text(name)?, &values.children[1], at)),
                _ => unreachable!("the keys are strings"),
            };
            entries.map(member).collect::<Result<_>>()?
        }
        (Item::List(items), _) => {
            let mut list = out.try_new_list()?;
            items
                .into_iter()
                .try_for_each(|at| append_value(&mut list, &values.children[0], at))?;
            list.finish();
            return Ok(());
        }
        (item, data_type) => {
            out.append_value(match (item, data_type) {
                (Item::Struct, _) => {
                    let inner = Variant::of(values, row)?;
                    Scalar::try_new(inner.metadata, inner.bytes()?)?
                }
                (Item::Bool(bit), _) => bit.into(),
                (Item::Float(float), DataType::Float32) => (float as f32).into(),
                (Item::Float(float), _) => float.into(),
                (Item::Bytes(text), string) if string.is_string() => as_text(text)?.into(),
                (Item::Bytes(bytes), _) => bytes.into(),
                (Item::Int(days), DataType::Date32) => date_of(days as i64)?.into(),
                (Item::Int(micros), DataType::Timestamp(_, Some(_))) => {
                    Scalar::TimestampMicros(time(micros)?)
                }
                (Item::Int(micros), DataType::Timestamp(_, None)) => {
                    Scalar::TimestampNtzMicros(time(micros)?.naive_utc())
                }
                (Item::Int(int), whole) if whole.is_integer() && i64::try_from(int).is_ok() => {
                    integer(int as i64)
                }
                (Item::Int(unscaled), number) => {
                    decimal(unscaled, digits(number).map_or(0, |(_, places)| places as u8))?
                }
                _ => Scalar::Null,
            });
            return Ok(());
        }
    };
    check_distinct(members.iter().map(|(name, ..)| *name))?;
    let mut object = out.try_new_object()?;
    for (name, child, row) in members {
        append_value(&mut ObjectFieldBuilder::new(name, &mut object), child, row)?;
    }
    object.finish();
    Ok(())
}

fn check_distinct<'a>(names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.windows(2).find(|pair| pair[0] == pair[1]).map_or(Ok(()), |pair| {
        Err(Error::InvalidValue(format!(
            "a variant cannot have the key '{}' twice; drop one",
            pair[0]
        )))
    })
}

/// As in Spark, it keeps its digits unless it has an exponent or more than 38 of them.
fn number(text: &str) -> Scalar<'static, 'static> {
    let exact = || {
        let places = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let places =
            u8::try_from(places).ok().filter(|&it| it <= 38 && !text.contains(['e', 'E']))?;
        decimal(parse_scaled(text, places.into())??, places).ok()
    };
    text.parse()
        .ok()
        .map(integer)
        .or_else(exact)
        .unwrap_or_else(|| text.parse().unwrap_or(f64::NAN).into())
}

fn integer(int: i64) -> Scalar<'static, 'static> {
    let narrow =
        i8::try_from(int).map(Scalar::from).or_else(|_| i16::try_from(int).map(Scalar::from));
    narrow.or_else(|_| i32::try_from(int).map(Scalar::from)).unwrap_or(int.into())
}

fn decimal(unscaled: i128, places: u8) -> Result<Scalar<'static, 'static>> {
    let short = || Some(VariantDecimal4::try_new(unscaled.try_into().ok()?, places).ok()?.into());
    let long = || Some(VariantDecimal8::try_new(unscaled.try_into().ok()?, places).ok()?.into());
    short()
        .or_else(long)
        .map_or_else(|| Ok(VariantDecimal16::try_new(unscaled, places)?.into()), Ok)
}
