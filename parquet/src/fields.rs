//! How a file's columns are recognized.

use arrow::datatypes::Field;

/// The entry in a field's metadata by which Arrow marks a variant.
pub const VARIANT_MARK: (&str, &str) = ("ARROW:extension:name", "arrow.parquet.variant");

/// Whether a field is a variant, and not just a struct that looks like one.
pub fn is_variant(field: &Field) -> bool {
    field.metadata().get(VARIANT_MARK.0).is_some_and(|name| name == VARIANT_MARK.1)
}

/// Whether two columns' names are the same in any case, as they are to Spark and Delta.
pub fn same_name(a: &str, b: &str) -> bool {
    a == b || a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
