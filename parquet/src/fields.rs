//! How a file's columns are recognized.

/// Whether two columns' names are the same in any case, as they are to Spark and Delta.
pub fn same_name(a: &str, b: &str) -> bool {
    a == b || a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
