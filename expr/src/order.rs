//! Expressions to sort by.

use crate::Expr;

/// An expression and the order of its values. A bare [`Expr`] converts to its ascending key.
///
/// NULL sorts as if it were the greatest value, unless the key says otherwise.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SortKey {
    /// What is sorted by.
    pub expr: Expr,
    /// Whether the greatest value comes first.
    pub descending: bool,
    /// Whether NULLs come before all values.
    pub nulls_first: bool,
}

impl Expr {
    /// Sorts by this expression, least first.
    pub fn asc(self) -> SortKey {
        SortKey { expr: self, descending: false, nulls_first: false }
    }

    /// Sorts by this expression, greatest first.
    pub fn desc(self) -> SortKey {
        SortKey { expr: self, descending: true, nulls_first: true }
    }
}

impl SortKey {
    /// Puts NULLs before all values.
    #[must_use]
    pub fn nulls_first(self) -> Self {
        Self { nulls_first: true, ..self }
    }

    /// Puts NULLs after all values.
    #[must_use]
    pub fn nulls_last(self) -> Self {
        Self { nulls_first: false, ..self }
    }
}

impl From<Expr> for SortKey {
    fn from(expr: Expr) -> Self {
        expr.asc()
    }
}
