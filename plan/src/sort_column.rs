//! A column to sort by.

/// A column to sort by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortColumn {
    /// Its position in the input.
    pub column: usize,
    /// Whether the greatest value comes first.
    pub descending: bool,
    /// Whether NULLs come before all values, in either direction.
    pub nulls_first: bool,
}

impl SortColumn {
    /// The least value first, and NULLs last.
    pub fn ascending(column: usize) -> Self {
        Self { column, descending: false, nulls_first: false }
    }
}
