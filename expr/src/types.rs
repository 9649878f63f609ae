//! Facts about SQL types, and which casts between them cost nothing or cannot fail.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit;
use photic_kernels::vector::{Layout, int_bounds};
use photic_kernels::{Error, Result, sql_type};

/// The type of the values, without any dictionary encoding.
pub fn plain(data_type: &DataType) -> &DataType {
    if let Dictionary(_, values) = data_type { plain(values) } else { data_type }
}

/// The type of the items of any kind of list.
pub(crate) fn item_of(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}

/// The precision and scale of an integer or decimal type that fits 128 bits.
pub(crate) fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    Some(match plain(data_type) {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 | UInt64 => (20, 0),
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) => (i32::from(*p), i32::from(*s)),
        _ => return None,
    })
}

/// Ten to the power of `exponent`, if that is a whole number that fits.
pub(crate) fn power_of_ten(exponent: i32) -> Option<i128> {
    10i128.checked_pow(exponent.try_into().ok()?)
}

/// How many of a date's or timestamp's units make a day.
pub(crate) fn units_per_day(data_type: &DataType) -> Option<i64> {
    Some(match plain(data_type) {
        Date32 => 1,
        Timestamp(TimeUnit::Second, _) => 86_400,
        Date64 | Timestamp(TimeUnit::Millisecond, _) => 86_400_000,
        Timestamp(TimeUnit::Microsecond, _) => 86_400_000_000,
        Timestamp(TimeUnit::Nanosecond, _) => 86_400_000_000_000,
        _ => return None,
    })
}

/// Whether the type's clock reads the same as its stored value: it has no time zone, or UTC.
pub(crate) fn is_unshifted(data_type: &DataType) -> bool {
    !matches!(plain(data_type), Timestamp(_, Some(zone)) if !matches!(&**zone, "UTC" | "+00:00"))
}

/// What a cast multiplies by, if it does nothing else to the integers that hold its values.
pub(crate) fn cast_factor(from: &DataType, to: &DataType) -> Option<i128> {
    if let (Some((_, from)), Some((_, to))) = (digits(from), digits(to)) {
        return power_of_ten(to - from);
    }
    let both_zoned = matches!((from, to), (Timestamp(_, Some(_)), Timestamp(_, Some(_))));
    let (coarse, fine) = (units_per_day(from)?, units_per_day(to)?);
    let same_clock = both_zoned || is_unshifted(from) && is_unshifted(to);
    (same_clock && matches!(plain(to), Timestamp(..)) && fine >= coarse)
        .then(|| i128::from(fine / coarse))
}

/// Whether `outer` holds all of `inner`.
pub(crate) fn covers(outer: &RangeInclusive<i128>, inner: &RangeInclusive<i128>) -> bool {
    outer.start() <= inner.start() && inner.end() <= outer.end()
}

/// Whether every value of `from` is held in memory just as the same value of `to` is.
pub fn is_free_cast(from: &DataType, to: &DataType) -> bool {
    let (from, to) = (plain(from), plain(to));
    match (Layout::of(from), Layout::of(to)) {
        (Layout::Bytes, Layout::Bytes) => from.is_string() || !to.is_string(),
        (Layout::Float, Layout::Float) => from == to || *to == Float64,
        (Layout::Int, Layout::Int) if from != to => {
            let bounds = int_bounds(to).zip(int_bounds(from));
            cast_factor(from, to) == Some(1) && bounds.is_some_and(|(to, from)| covers(&to, &from))
        }
        (Layout::Opaque, _) => false,
        _ => from == to,
    }
}

/// Whether every value of `from` has a cast to `to`, whatever its size.
pub(crate) fn always_casts(from: &DataType, to: &DataType) -> bool {
    let (from, to) = (plain(from), plain(to));
    let is_number = |data_type: &DataType| data_type.is_floating() || digits(data_type).is_some();
    is_free_cast(from, to)
        || from.is_null()
        || is_number(from) && (to.is_floating() || to.is_string() || *to == Boolean)
        || *from == Boolean && (to.is_integer() || to.is_floating() || to.is_string())
}

/// Refuses a type that Arrow, which walks types by recursion, could overflow a worker's stack on.
pub fn check_nesting(data_type: &DataType) -> Result<()> {
    fn is_within(data_type: &DataType, levels: usize) -> bool {
        let fits = |inner: &DataType| levels > 0 && is_within(inner, levels - 1);
        match data_type {
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
                fits(item.data_type())
            }
            FixedSizeList(item, _) | Map(item, _) | RunEndEncoded(_, item) => {
                fits(item.data_type())
            }
            Struct(fields) => fields.iter().all(|field| fits(field.data_type())),
            Union(fields, _) => fields.iter().all(|(_, field)| fits(field.data_type())),
            Dictionary(_, values) => fits(values),
            _ => true,
        }
    }
    const MAX_NESTING: usize = 100;
    if is_within(data_type, MAX_NESTING) {
        return Ok(());
    }
    Err(Error::Unsupported(format!("a type is nested over {MAX_NESTING} deep; flatten it")))
}

/// The error for `what`, a plural, of a type that Photic carries and cannot compute with.
pub(crate) fn unsupported(what: &str, data_type: &DataType) -> Error {
    Error::Unsupported(format!(
        "{what} of {} are not supported; cast to a simpler type",
        sql_type(data_type)
    ))
}

/// The error for an argument that is not the `wanted` kind.
pub(crate) fn mismatch(wanted: &str, found: &DataType) -> Error {
    Error::InvalidPlan(format!("expected {wanted} but found {}; cast it", sql_type(found)))
}
