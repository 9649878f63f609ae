//! Values of any type as Spark's cast to a string prints them: `[1, 2]`, `{a -> 1}`, `{1, null}`.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::{Microsecond, Second};
use photic_kernels::Result;

use super::java::{write_date, write_decimal, write_float, write_timestamp};
use crate::compute::nested::{Item, Nested};
use crate::compute::zone::{DAY, SECOND, Zone, date_of};
use crate::function::{Kernel, TextWriter};
use crate::types::digits;

/// The kernel that prints its first argument, if that has a type that is printed as in Spark.
pub(super) fn kernel(data_type: &DataType, zone: Zone) -> Option<Kernel> {
    let data_type = Some(data_type.clone()).filter(|it| Nested::takes(it, is_printed))?;
    Some(Kernel::new(move |call| {
        let values = Nested::new(call.cx, call.column(0)?, &data_type)?;
        TextWriter::each_row(call, |out, row| print(out, &values, row, zone))
    }))
}

/// Spark prints any other interval by its first and last fields, which Arrow's types do not have.
pub(super) fn is_printed(leaf: &DataType) -> bool {
    matches!(
        leaf,
        Boolean | Float32 | Float64 | Date32 | Timestamp(Microsecond, _) | Duration(Second)
    ) || leaf.is_string()
        || digits(leaf).is_some_and(|(_, places)| places >= 0)
}

/// Writes what `one` writes for each of `count` parts, with `between` between them.
pub(super) fn enclosed(
    out: &mut TextWriter,
    [open, between, close]: [&str; 3],
    parts: impl IntoIterator<Item = usize>,
    mut one: impl FnMut(&mut TextWriter, usize) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (at, part) in parts.into_iter().enumerate() {
        out.push(if at == 0 { "" } else { between });
        one(out, part)?;
    }
    out.push(close);
    Ok(())
}

pub(super) fn print(out: &mut TextWriter, values: &Nested, row: usize, zone: Zone) -> Result<()> {
    let child = |out: &mut TextWriter, at: usize, row| print(out, &values.children[at], row, zone);
    match (values.item(row), &values.data_type) {
        (Item::List(items), _) => {
            enclosed(out, ["[", ", ", "]"], items, |out, item| child(out, 0, item))?
        }
        (Item::Map(entries), _) => enclosed(out, ["{", ", ", "}"], entries, |out, entry| {
            enclosed(out, ["", " -> ", ""], [0, 1], |out, half| child(out, half, entry))
        })?,
        (Item::Struct, _) => {
            enclosed(out, ["{", ", ", "}"], 0..values.children.len(), |out, at| {
                child(out, at, row)
            })?
        }
        (Item::Null, _) => out.push("null"),
        (Item::Bool(bit), _) => write!(out, "{bit}"),
        (Item::Bytes(text), _) => out.push(text),
        (Item::Float(float), Float32) => write_float(out, float as f32),
        (Item::Float(float), _) => write_float(out, float),
        (Item::Int(days), Date32) => write_date(out, date_of(days as i64)?),
        (Item::Int(time), Timestamp(_, own)) => {
            let zone = if own.is_some() { zone } else { Zone::default() };
            write_timestamp(out, zone.clock(time as i64)?);
        }
        (Item::Int(seconds), Duration(_)) => {
            write!(out, "INTERVAL '{}' DAY", seconds as i64 / (DAY / SECOND))
        }
        (Item::Int(unscaled), number) => {
            write_decimal(out, unscaled, digits(number).map_or(0, |(_, places)| places as usize))
        }
    }
    Ok(())
}
