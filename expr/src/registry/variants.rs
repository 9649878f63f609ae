//! Keeps variants from the functions that compare or hash their arguments. Equal variants can differ in their bytes.

use arrow::datatypes::DataType;
use photic_kernels::{Error, Result, holds_variant};

use crate::typed::TypedExpr;

pub(super) fn check(name: &str, args: &[TypedExpr]) -> Result<()> {
    let has_variant = |arg: &TypedExpr| holds_variant(arg.data_type());
    let is_compared = match &*name.to_ascii_lowercase() {
        "array_contains" | "array_distinct" | "array_except" | "array_intersect" | "array_max" | "array_min"
        | "array_position" | "array_remove" | "array_union" | "arrays_overlap" | "equal_null" | "greatest"
        | "hash" | "least" | "sort_array" | "xxhash64" => args.iter().any(has_variant),
        "array_sort" => matches!(args, [list] if has_variant(list)),
        "map" => args.iter().step_by(2).any(has_variant),
        "map_from_arrays" => args.first().is_some_and(has_variant),
        "map_from_entries" => args.first().is_some_and(|entries| {
            matches!(entries.data_type(), DataType::List(entry) if matches!(entry.data_type(),
                DataType::Struct(pair) if pair.first().is_some_and(|key| holds_variant(key.data_type()))))
        }),
        _ => false,
    };
    match is_compared {
        true => {
            Err(Error::InvalidPlan(format!("`{name}` would compare variants; cast them first")))
        }
        false => Ok(()),
    }
}
