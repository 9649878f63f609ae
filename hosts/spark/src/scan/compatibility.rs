//! Whether Spark's reader and Photic's are certain to agree on a file.
//!
//! Photic takes some files that Spark refuses, and each guesses in its own way at others. Only the
//! cases that are known to agree pass here.

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};

use crate::wire::types::{FIELD_ID, parts};

/// Whether each of the `wanted` fields is either read alike from `stored`, or missing there.
pub(super) fn has_fields(stored: &Fields, wanted: &[&Field], is_case_sensitive: bool) -> bool {
    wanted.iter().all(|wanted| match find(stored, wanted, is_case_sensitive) {
        Found::One(field) => {
            is_read_alike(field.data_type(), wanted.data_type(), is_case_sensitive)
        }
        Found::None => true,
        Found::Unclear => false,
    })
}

/// Spark rebases old ones in the JVM's zone, if their file names none.
pub(super) fn has_instants(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
        || parts(data_type).iter().any(|part| has_instants(part.data_type()))
}

enum Found<'a> {
    One(&'a Field),
    None,
    Unclear,
}

fn find<'a>(stored: &'a Fields, wanted: &Field, is_case_sensitive: bool) -> Found<'a> {
    let id = |field: &Field| field.metadata().get(FIELD_ID).cloned();
    let by_id = id(wanted).is_some();
    let is_it = |field: &&Field| match by_id {
        true => id(field) == id(wanted),
        false => field.name().to_lowercase() == wanted.name().to_lowercase(),
    };
    match stored.iter().map(AsRef::as_ref).filter(is_it).collect::<Vec<_>>()[..] {
        [] if by_id && stored.iter().all(|field| id(field).is_none()) => Found::Unclear,
        [] => Found::None,
        [only] if by_id || !is_case_sensitive || only.name() == wanted.name() => Found::One(only),
        _ => Found::Unclear,
    }
}

fn is_read_alike(stored: &DataType, wanted: &DataType, is_case_sensitive: bool) -> bool {
    use DataType::*;
    match (stored, wanted) {
        (Utf8 | LargeUtf8 | Utf8View, Utf8) | (Binary | LargeBinary | BinaryView, Binary) => true,
        (Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, from), Timestamp(_, to)) => {
            from.is_some() == to.is_some()
        }
        // These are Delta's widenings.
        (Int8, Int16) | (Int8 | Int16, Int32) | (Int8 | Int16 | Int32, Int64 | Float64) => true,
        (Float32, Float64) | (Date32, Timestamp(_, None)) => true,
        (Int8 | Int16 | Int32, &Decimal128(digits, places)) => {
            i16::from(digits) - i16::from(places) >= 10
        }
        (Int64, &Decimal128(digits, places)) => i16::from(digits) - i16::from(places) >= 20,
        (&Decimal128(from, from_places), &Decimal128(to, to_places)) => (0..=i16::from(to)
            - i16::from(from))
            .contains(&(i16::from(to_places) - i16::from(from_places))),
        (List(_) | LargeList(_), List(_)) | (Map(..), Map(..)) => {
            let mut pairs = parts(stored).into_iter().zip(parts(wanted));
            pairs.all(|(a, b)| is_read_alike(a.data_type(), b.data_type(), is_case_sensitive))
        }
        // Whether a struct with none of the wanted fields is NULL depends on Spark's settings.
        (Struct(fields), Struct(_)) => {
            let wanted = parts(wanted);
            wanted.iter().any(|it| matches!(find(fields, it, is_case_sensitive), Found::One(_)))
                && has_fields(fields, &wanted, is_case_sensitive)
        }
        _ => stored == wanted,
    }
}
