//! The kinds of join, and their two sides.

/// Which rows a join returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// Every matching pair.
    Inner,
    /// Every matching pair, and each other left row beside NULLs.
    Left,
    /// Every matching pair, and each other right row beside NULLs.
    Right,
    /// Every matching pair, and each other row of either side beside NULLs.
    Full,
    /// The left rows that have a match, as for `EXISTS`.
    Semi,
    /// The left rows that have no match, as for `NOT EXISTS`.
    Anti,
    /// The left rows whose one key is `NOT IN` the right's: none if the right holds a NULL, and
    /// those with a NULL key only if the right is empty. It takes no residual filter.
    NullAwareAnti,
    /// Every left row, followed by a boolean `mark` that says whether it has a match.
    Mark,
}

impl JoinKind {
    /// Whether the result has the right input's columns.
    pub fn returns_pairs(self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Right | Self::Full)
    }
}

/// One of a join's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The left.
    Left,
    /// The right.
    Right,
}
