//! Values of any type as Spark's cast to a string prints them: `[1, 2]`, `{a -> 1}`, `{1, null}`.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use photic_kernels::vector::Value;
use photic_kernels::{Error, Result, is_variant};

use super::interval_text;
use super::java::{write_big_decimal, write_date, write_decimal, write_float, write_timestamp};
use super::spelling::{as_text, enclosed};
use super::variant_format::decoding::Variant;
use crate::compute::nested::{Item, Nested};
use crate::compute::zone::Zone;
use crate::function::{CallSite, Kernel, TextWriter};
use crate::interval_fields::{IntervalFields, microseconds_in};
use crate::registry::Binder;
use crate::scalar::Scalar;
use crate::type_names::{DAYS, MONTHS};
use crate::typed::TypedExpr;
use crate::types::digits;

/// What printing needs to know beyond the type of a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub zone: Zone,

    /// Whether a small decimal is written as `1E-8`.
    pub has_exponents: bool,
}

impl Style {
    /// Adds the session's zone and the fields of the first argument as the second and the third.
    pub(super) fn add_arguments(binder: &dyn Binder, args: &mut Vec<TypedExpr>) {
        let codes: Vec<_> =
            args[0].labels().iter().flat_map(|all| all.iter().map(|it| it.code())).collect();
        args.splice(1..1, [session_zone(binder), TypedExpr::literal(codes.as_slice().into())]);
    }

    /// That of a call which has those arguments.
    pub(super) fn of(site: &CallSite<'_>) -> Result<Self> {
        Ok(Self { zone: Zone::named(site.args[1].required_text("a zone")?)?, has_exponents: false })
    }
}

/// The fields of each interval in the first argument of a call that has those of a [`Style`].
pub(super) fn labels(site: &CallSite<'_>) -> Result<Vec<IntervalFields>> {
    let is_implied = |leaf: &DataType| *leaf == DAYS || !matches!(leaf, Duration(_) | Interval(_));
    match site.args[2].constant.map(Scalar::value) {
        Some(Value::Bytes(codes)) if !codes.is_empty() => {
            Ok(codes.iter().filter_map(|it| IntervalFields::of_code(*it)).collect())
        }
        _ => Nested::takes(site.args[0].data_type, is_implied)
            .then(Vec::new)
            .ok_or_else(unknown_fields),
    }
}

/// The name of the session's time zone, for a kernel whose arguments' types do not tell it.
pub(super) fn session_zone(binder: &dyn Binder) -> TypedExpr {
    let Timestamp(_, Some(zone)) = binder.timestamp_type() else {
        unreachable!("an instant has a zone")
    };
    TypedExpr::literal((&*zone).into())
}

pub(super) fn unknown_fields() -> Error {
    let cause =
        "this depends on the fields of an interval, which a column or a lambda does not keep";
    Error::Unsupported(format!("{cause}; cast it to a type such as INTERVAL DAY TO SECOND first"))
}

/// The kernel that prints its first argument, if that has a type that is printed as in Spark.
pub(super) fn kernel(
    data_type: &DataType,
    style: Style,
    labels: Vec<IntervalFields>,
) -> Option<Kernel> {
    let data_type = Some(data_type.clone()).filter(|it| Nested::takes(it, is_printed))?;
    Some(Kernel::new(move |call| {
        let values = Nested::new(call.cx, call.column(0)?, &data_type)?.labelled(&labels);
        TextWriter::each_row(call, |out, row| print(out, &values, row, style))
    }))
}

pub(super) fn is_printed(leaf: &DataType) -> bool {
    matches!(leaf, Boolean | Float32 | Float64 | Date32 | Timestamp(Microsecond, _))
        || matches!(leaf, Duration(unit) if *unit != Nanosecond)
        || *leaf == MONTHS
        || leaf.is_string()
        || matches!(leaf, Binary | LargeBinary | BinaryView)
        || digits(leaf).is_some_and(|(_, places)| places >= 0)
}

pub(super) fn print(out: &mut TextWriter, values: &Nested, row: usize, style: Style) -> Result<()> {
    let child = |out: &mut TextWriter, at: usize, row| print(out, &values.children[at], row, style);
    match (values.item(row), &values.data_type) {
        (Item::List(items), _) => {
            enclosed(out, ["[", ", ", "]"], items, |out, item| child(out, 0, item))?
        }
        (Item::Map(entries), _) => enclosed(out, ["{", ", ", "}"], entries, |out, entry| {
            enclosed(out, ["", " -> ", ""], [0, 1], |out, half| child(out, half, entry))
        })?,
        (Item::Struct, data_type) if is_variant(data_type) => {
            Variant::of(values, row)?.write_json(out, style.zone)?
        }
        (Item::Struct, _) => {
            enclosed(out, ["{", ", ", "}"], 0..values.children.len(), |out, at| {
                child(out, at, row)
            })?
        }
        (Item::Null, _) => out.push("null"),
        (Item::Bool(bit), _) => write!(out, "{bit}"),
        (Item::Bytes(text), string) if string.is_string() => out.push(text),
        (Item::Bytes(bytes), _) => out.push(as_text(bytes)?),
        (Item::Float(float), Float32) => write_float(out, float as f32),
        (Item::Float(float), _) => write_float(out, float),
        (Item::Int(days), Date32) => write_date(out, days as i64)?,
        (Item::Int(time), Timestamp(_, own)) => {
            write_timestamp(
                out,
                time as i64,
                if own.is_some() { style.zone } else { Zone::default() },
            )?;
        }

        (Item::Int(length), duration @ Duration(_)) => {
            let fields = values.fields.unwrap_or(IntervalFields::DAY);
            interval_text::write(out, length * i128::from(microseconds_in(duration)), fields);
        }
        (Item::Interval(interval), _) => match values.fields.filter(|it| it.is_year_month()) {
            Some(fields) => interval_text::write(out, interval.months.into(), fields),
            None => interval_text::write_calendar(out, interval),
        },
        (Item::Int(unscaled), number) => {
            let write = if style.has_exponents { write_big_decimal } else { write_decimal };
            write(out, unscaled, digits(number).map_or(0, |(_, places)| places as usize));
        }
    }
    Ok(())
}
