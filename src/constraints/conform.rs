//! Enforces a table's schema on incoming rows.
//!
//! Columns match by name, ignoring case, and a missing one that allows NULL is NULL. A column of
//! another type is accepted only if it is the same kind of thing and every value survives the
//! cast: 7 goes from `Int64` to `Int8`, but 700 does not, and no float becomes an integer.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, ListArray, MapArray, RecordBatch, StructArray,
    new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options, is_null, nullif};
use arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Fields, SchemaRef};
use arrow::error::ArrowError;
use photic_expr::check_variants;
use photic_kernels::is_variant;
use photic_txlog::same_name;

use crate::{Error, Result};

/// Returns the rows of `batch` with exactly the columns and types of `schema`.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = conform_members("", &StructArray::from(batch.clone()), schema.fields())?;
    Ok(RecordBatch::try_new(schema.clone(), columns)?)
}

/// The column that a table takes from some rows' `field`. That these rows have no NULL is no rule
/// for later ones.
pub fn allowing_nulls(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        variant if is_variant(variant) => variant.clone(),
        DataType::Struct(members) => DataType::Struct(members.iter().map(allowing_nulls).collect()),
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::FixedSizeList(element, _) => DataType::List(allowing_nulls(element)),
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            let pair = vec![pair[0].clone(), allowing_nulls(&pair[1])];
            DataType::Map(Field::new_struct(entries.name(), pair, false).into(), false)
        }
        other => other.clone(),
    };
    Arc::new(Field::new(field.name(), data_type, true))
}

fn null_error(column: &str) -> Error {
    Error::invalid(format!("column `{column}` is NOT NULL, but a row has no value; give it one"))
}

fn conform_members(prefix: &str, input: &StructArray, fields: &Fields) -> Result<Vec<ArrayRef>> {
    let mut columns = vec![None; fields.len()];
    for (place, (given, column)) in input.fields().iter().zip(input.columns()).enumerate() {
        let name = format!("{prefix}{}", given.name());
        // Columns mostly come in the table's order, which saves the search.
        let is_it =
            |at: &usize| fields.get(*at).is_some_and(|it| same_name(it.name(), given.name()));
        let Some(at) = std::iter::once(place).chain(0..fields.len()).find(is_it) else {
            let problem =
                format!("the table has no column `{name}`; drop it, or merge the schemas");
            return Err(Error::invalid(problem));
        };
        let column = conform_column(&name, &masked(column, input)?, fields[at].data_type())?;
        if columns[at].replace(column).is_some() {
            return Err(Error::invalid(format!("the input has column `{name}` twice; drop one")));
        }
    }
    let or_nulls = |(column, field): (Option<ArrayRef>, &FieldRef)| match column {
        Some(column) if field.is_nullable() || column.null_count() == input.null_count() => {
            Ok(column)
        }
        None if field.is_nullable() => Ok(new_null_array(field.data_type(), input.len())),
        _ => Err(null_error(&format!("{prefix}{}", field.name()))),
    };
    columns.into_iter().zip(fields).map(or_nulls).collect()
}

/// A member with NULL wherever its struct is NULL. Arrow leaves those slots to hold anything.
pub(crate) fn masked(member: &ArrayRef, parent: &StructArray) -> Result<ArrayRef, ArrowError> {
    Ok(if parent.null_count() == 0 { member.clone() } else { nullif(member, &is_null(parent)?)? })
}

/// The elements of lists, or the keys or values of maps.
fn conform_items(name: &str, items: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let items = conform_column(name, items, field.data_type())?;
    if !field.is_nullable() && items.null_count() > 0 {
        return Err(null_error(name));
    }
    Ok(items)
}

fn conform_column(name: &str, column: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::{Dictionary, FixedSizeList, LargeList, List, Map, Null, Struct};
    let from = column.data_type();
    let mismatch = |detail: &str| {
        let [from, to] =
            [from, to].map(|it| if is_variant(it) { "VARIANT".into() } else { it.to_string() });
        let types = format!("is {from} in the input but {to} in the table");
        Error::invalid(format!("column `{name}` {types}{detail}; cast it before writing"))
    };
    let misfit = |cause: ArrowError| mismatch(&format!(", and a value does not fit ({cause})"));
    let through = |via: &DataType| conform_column(name, &cast(column, via).map_err(misfit)?, to);
    Ok(match (from, to) {
        (Null, _) => new_null_array(to, column.len()),
        (Dictionary(_, values), _) => through(values)?,
        (LargeList(element) | FixedSizeList(element, _), List(_)) => {
            through(&List(element.clone()))?
        }
        (List(_), List(element)) => {
            let list = column.as_list::<i32>();
            let (offsets, values) = used_part(list.offsets(), list.values());
            let values = conform_items(&format!("{name}[]"), &values, element)?;
            let list = ListArray::try_new(element.clone(), offsets, values, list.nulls().cloned());
            Arc::new(list.map_err(misfit)?)
        }
        (Map(..), Map(entries, _)) if let Struct(pair) = entries.data_type() => {
            let map = column.as_map();
            let (offsets, keys) = used_part(map.offsets(), map.keys());
            let (_, values) = used_part(map.offsets(), map.values());
            let side = |given, field: &Field| {
                conform_items(&format!("{name}.{}", field.name()), given, field)
            };
            let sides = vec![side(&keys, &pair[0])?, side(&values, &pair[1])?];
            let pairs = StructArray::try_new(pair.clone(), sides, None).map_err(misfit)?;
            let map =
                MapArray::try_new(entries.clone(), offsets, pairs, map.nulls().cloned(), false);
            Arc::new(map.map_err(misfit)?)
        }
        _ if is_variant(from) && is_variant(to) => column.clone(),
        (Struct(_), Struct(fields)) => {
            let members = conform_members(&format!("{name}."), column.as_struct(), fields)?;
            let rows = StructArray::try_new(fields.clone(), members, column.nulls().cloned());
            let rows = rows.map_err(misfit)?;
            if is_variant(to) {
                check_variants(&rows).map_err(|_| mismatch(", and its bytes are no variant"))?;
            }
            Arc::new(rows)
        }
        _ if from == to => {
            // Arrow does not hold a decimal to its precision, and Parquet would cut the excess.
            if let Some(decimals) = column.as_primitive_opt::<Decimal128Type>()
                && !all_fit(decimals)
            {
                decimals.validate_decimal_precision(decimals.precision()).map_err(misfit)?;
            }
            column.clone()
        }
        _ if is_text(from) && is_text(to) || is_bytes(from) && is_bytes(to) => {
            cast(column, to).map_err(misfit)?
        }
        _ if same_kind(from, to) => {
            let converted = cast(column, to).map_err(misfit)?;
            if cast(&converted, from).map_err(misfit)?.as_ref() != column.as_ref() {
                return Err(mismatch(", and the cast would change a value"));
            }
            conform_column(name, &converted, to)?
        }
        _ => return Err(mismatch("")),
    })
}

/// Whether every slot, even of a NULL, is within the precision: a quick test that names no value.
fn all_fit(decimals: &Decimal128Array) -> bool {
    let limit = 10_i128.pow(decimals.precision().into());
    decimals.values().iter().all(|value| (1 - limit..limit).contains(value))
}

/// A slice of lists shares all the values of the whole. This keeps only those that it uses.
fn used_part(offsets: &OffsetBuffer<i32>, values: &ArrayRef) -> (OffsetBuffer<i32>, ArrayRef) {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), values.slice(start, end - start))
}

/// Casts, and fails where Arrow's default would give NULL.
fn cast(column: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(column, to, &CastOptions { safe: false, ..CastOptions::default() })
}

fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

fn is_bytes(data_type: &DataType) -> bool {
    use DataType::{Binary, BinaryView, FixedSizeBinary, LargeBinary};
    matches!(data_type, Binary | LargeBinary | BinaryView | FixedSizeBinary(_))
}

/// Whether a value that survives the cast from `from` to `to` also keeps its meaning.
fn same_kind(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Date64, DataType::Date32) => true,
        (DataType::Timestamp(_, from), DataType::Timestamp(_, to)) => {
            from.is_some() == to.is_some()
        }
        _ if from.is_integer() => to.is_numeric(),
        _ if from.is_floating() => to.is_floating(),
        _ => from.is_decimal() && to.is_decimal(),
    }
}
