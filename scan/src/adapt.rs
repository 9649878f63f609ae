//! Reads what a file holds as what the table wants.
//!
//! Files outlive changes of schema, and writers spell one type in several ways. A conversion is
//! allowed when it keeps each value's meaning; anything else is refused, never guessed.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, ListArray, MapArray, StructArray, make_array,
    new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Field, FieldRef, Fields, Int64Type, TimeUnit, UInt64Type,
};
use arrow::error::ArrowError;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet_variant_compute::{VariantArray, unshred_variant};
use photic_expr::Value;
use photic_kernels::is_variant;
use photic_kernels::vector::{Layout, int_bounds};

/// A conversion that keeps order, so that it can be applied to bounds instead of to values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Widening {
    /// Values are held in the same way before and after.
    Same,
    /// Integers are multiplied by this, as for a decimal with more places or a finer unit of time.
    Scale(i128),
    /// Integers become doubles.
    ToDouble,
}

impl Widening {
    /// How a cast from one type to the other acts, if it is that simple.
    pub(crate) fn between(from: &DataType, to: &DataType) -> Option<Self> {
        use DataType::*;
        let scale = |factor| if factor == 1 { Self::Same } else { Self::Scale(factor) };
        match (from, to) {
            _ if Layout::of(from) == Layout::Opaque => None,
            _ if from == to => Some(Self::Same),
            (Float32, Float64) => Some(Self::Same),
            (_, Float64) if from.is_integer() => Some(Self::ToDouble),
            _ if is_text(from) && is_text(to) => Some(Self::Same),
            (Date32, Timestamp(unit, None)) => Some(scale(86_400 * per_second(*unit))),
            // Giving a zone to a time that has none moves it.
            (Timestamp(from, from_zone), Timestamp(to, to_zone)) => {
                let factor = per_second(*to) / per_second(*from);
                (factor > 0 && from_zone.is_some() == to_zone.is_some()).then(|| scale(factor))
            }
            _ => {
                let added = places(to)?.checked_sub(places(from)?)?;
                let factor = 10i128.checked_pow(added.try_into().ok()?)?;
                let (from, to) = (int_bounds(from)?, int_bounds(to)?);
                let fits =
                    |end: &i128| end.checked_mul(factor).is_some_and(|end| to.contains(&end));
                (fits(from.start()) && fits(from.end())).then(|| scale(factor))
            }
        }
    }

    /// How [`adapt`] acts on a file's column, if it is that simple.
    pub(crate) fn of_file_column(stored: &DataType, wanted: &DataType) -> Option<Self> {
        if Layout::of(stored) == Layout::Bytes && Layout::of(wanted) == Layout::Bytes {
            return Some(Self::Same);
        }
        Self::between(stored, &in_zone_of(wanted, stored))
    }

    pub(crate) fn apply(self, value: Value) -> Option<Value> {
        match (self, value) {
            (Self::Same, value) => Some(value),
            (Self::Scale(factor), Value::Int(int)) => int.checked_mul(factor).map(Value::Int),
            (Self::ToDouble, Value::Int(int)) => Some(Value::Float(int as f64)),
            _ => None,
        }
    }
}

pub(crate) fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

pub(crate) fn per_second(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// The decimal places of an exact number.
fn places(data_type: &DataType) -> Option<i8> {
    use DataType::*;
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Some(*scale)
        }
        _ => data_type.is_integer().then_some(0),
    }
}

/// `data_type`, with the zone of `other` if both are timestamps. A file's zone is only a label:
/// the table says what the stored counts mean.
pub(crate) fn in_zone_of(data_type: &DataType, other: &DataType) -> DataType {
    match (data_type, other) {
        (DataType::Timestamp(unit, _), DataType::Timestamp(_, zone)) => {
            DataType::Timestamp(*unit, zone.clone())
        }
        _ => data_type.clone(),
    }
}

/// The field called `name`, or failing that, one whose name differs only in case.
pub(crate) fn find_field(fields: &[FieldRef], name: &str) -> Option<usize> {
    let folded = || name.chars().flat_map(char::to_lowercase);
    let is_alike =
        |field: &FieldRef| field.name().chars().flat_map(char::to_lowercase).eq(folded());
    let exact = fields.iter().position(|field| field.name() == name);
    exact.or_else(|| fields.iter().position(is_alike))
}

/// How a table's field is found among a file's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Matching {
    ByName,
    /// By name where there are no ids to go by, as inside a variant.
    ById,
}

impl Matching {
    pub(crate) fn find(self, stored: &[FieldRef], wanted: &Field) -> Option<usize> {
        fn id(field: &Field) -> Option<&str> {
            field.metadata().get(PARQUET_FIELD_ID_META_KEY).map(String::as_str)
        }
        let has_ids = || id(wanted).is_some() && stored.iter().any(|field| id(field).is_some());
        if self == Self::ById && has_ids() {
            return stored.iter().position(|field| id(field) == id(wanted));
        }
        find_field(stored, wanted.name())
    }
}

pub(crate) fn element(list: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match list {
        List(element) | LargeList(element) | FixedSizeList(element, _) => Some(element),
        ListView(element) | LargeListView(element) => Some(element),
        _ => None,
    }
}

/// The type of a list of the values of `field`.
pub(crate) fn list_of(field: &FieldRef) -> DataType {
    DataType::List(Arc::new(field.as_ref().clone().with_nullable(true)))
}

/// The key and value fields of a map's entries.
pub(crate) fn entry_fields(entries: &FieldRef) -> Fields {
    if let DataType::Struct(fields) = entries.data_type() {
        fields.clone()
    } else {
        Fields::empty()
    }
}

/// Whether [`adapt`] turns the `stored` type into that of `field`.
pub(crate) fn fits(stored: &DataType, field: &Field, matching: Matching) -> bool {
    use DataType::*;
    let part_fits = |from: &FieldRef, to: &FieldRef| fits(from.data_type(), to, matching);
    match (stored, field.data_type()) {
        (stored, wanted) if stored == wanted || is_shredded(stored, wanted) => true,
        (Null, _) | (Timestamp(..), Timestamp(..)) | (Date64, Date32) => true,
        (Dictionary(_, values), _) => fits(values, field, matching),
        (Struct(from), Struct(to)) => {
            to.iter().all(|to| matching.find(from, to).is_none_or(|at| part_fits(&from[at], to)))
        }
        (Map(from, _), Map(to, _)) => {
            entry_fields(from).iter().zip(&entry_fields(to)).all(|(from, to)| part_fits(from, to))
        }
        (_, List(to)) => element(stored).is_some_and(|from| part_fits(from, to)),
        (FixedSizeBinary(_), Binary | BinaryView) | (Float16, Float32 | Float64) => true,
        // A narrower exact type is checked value by value.
        (_, wanted) if places(stored).zip(places(wanted)).is_some_and(|(from, to)| from <= to) => {
            true
        }
        (_, wanted) => Widening::of_file_column(stored, wanted).is_some(),
    }
}

/// Whether a variant is `stored` partly in typed columns.
fn is_shredded(stored: &DataType, wanted: &DataType) -> bool {
    is_variant(wanted) && matches!(stored, DataType::Struct(it) if it.find("typed_value").is_some())
}

/// `array` under the field names of `wanted`, a type of the same shape.
pub(crate) fn rename(array: ArrayRef, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    let fields = match wanted {
        _ if array.data_type() == wanted => return Ok(array),
        DataType::Struct(fields) => &fields[..],
        DataType::List(field) | DataType::Map(field, _) => std::slice::from_ref(field),
        _ => &[],
    };
    let child = |(child, field): (&ArrayData, &FieldRef)| {
        Ok(rename(make_array(child.clone()), field.data_type())?.into_data())
    };
    let data = array.into_data();
    let children: Result<_, ArrowError> = data.child_data().iter().zip(fields).map(child).collect();
    Ok(make_array(data.into_builder().data_type(wanted.clone()).child_data(children?).build()?))
}

/// `array` as the `wanted` type. Fields that a struct lacks are NULL.
pub(crate) fn adapt(
    array: &ArrayRef,
    wanted: &DataType,
    matching: Matching,
) -> Result<ArrayRef, ArrowError> {
    use DataType::*;
    let adapt = |array: &ArrayRef, wanted: &DataType| adapt(array, wanted, matching);
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |to: &DataType| cast_with_options(array, to, &strict);
    let nulls = || array.nulls().cloned();
    Ok(match (array.data_type(), wanted) {
        (stored, _) if stored == wanted => array.clone(),
        (Null, _) => new_null_array(wanted, array.len()),
        (Dictionary(_, values), _) => adapt(&cast(values)?, wanted)?,
        (stored, _) if is_shredded(stored, wanted) => {
            adapt(&unshred_variant(&VariantArray::try_new(array)?)?.into(), wanted)?
        }
        (Struct(from), Struct(to)) => {
            let child = |to: &FieldRef| match matching.find(from, to) {
                Some(at) => adapt(array.as_struct().column(at), to.data_type()),
                None => Ok(new_null_array(to.data_type(), array.len())),
            };
            let children = to.iter().map(child).collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(to.clone(), children, nulls(), array.len())?)
        }
        (Map(..), Map(to, sorted)) => {
            let (map, fields) = (array.as_map(), entry_fields(to));
            let halves = map.entries().columns().iter().zip(&fields);
            let halves = halves.map(|(half, to)| adapt(half, to.data_type()));
            let entries =
                StructArray::try_new(fields.clone(), halves.collect::<Result<_, _>>()?, None)?;
            Arc::new(MapArray::try_new(
                to.clone(),
                map.offsets().clone(),
                entries,
                nulls(),
                *sorted,
            )?)
        }
        (stored, List(to)) if let Some(from) = element(stored) => {
            let list = cast(&List(from.clone()))?;
            let list = list.as_list::<i32>();
            let values = adapt(list.values(), to.data_type())?;
            Arc::new(ListArray::try_new(to.clone(), list.offsets().clone(), values, nulls())?)
        }
        (stored @ Timestamp(..), Timestamp(..)) => {
            let counts = cast(&in_zone_of(wanted, stored))?.into_data();
            make_array(counts.into_builder().data_type(wanted.clone()).build()?)
        }
        (Int64 | UInt64, Float64) => check_doubles(array).and_then(|()| cast(wanted))?,
        _ => cast(wanted)?,
    })
}

/// Fails if a double would round one of `integers`.
fn check_doubles(integers: &ArrayRef) -> Result<(), ArrowError> {
    fn rounded<T: ArrowPrimitiveType<Native: Into<i128>>>(integers: &ArrayRef) -> Option<i128> {
        let values = integers.as_primitive_opt::<T>()?.iter().flatten();
        values.map(Into::<i128>::into).find(|&integer| !is_a_double(integer))
    }
    match rounded::<Int64Type>(integers).or_else(|| rounded::<UInt64Type>(integers)) {
        Some(integer) => Err(ArrowError::CastError(format!("a double would round {integer}"))),
        None => Ok(()),
    }
}

/// A double has every integer up to this size, and only some of those above.
pub(crate) const MAX_EXACT_INTEGER: u128 = 1 << f64::MANTISSA_DIGITS;

fn is_a_double(integer: i128) -> bool {
    integer.unsigned_abs() <= MAX_EXACT_INTEGER || integer as f64 as i128 == integer
}
