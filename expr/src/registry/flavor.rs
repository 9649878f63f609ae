//! The engines whose SQL Photic can mean.

/// Whose rules decide result types, casts, rounding and overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flavor {
    /// DataFusion's, except that an overflow is an error.
    DataFusion,
    /// Spark's, with `spark.sql.ansi.enabled`.
    SparkAnsi,
    /// Spark's without it: integers wrap around, and most other faults give NULL.
    SparkLegacy,
}

impl Flavor {
    /// Every flavor.
    pub const ALL: &[Self] = &[Self::DataFusion, Self::SparkAnsi, Self::SparkLegacy];

    /// Spark's two.
    pub const SPARK: &[Self] = &[Self::SparkAnsi, Self::SparkLegacy];

    /// Whether this is one of Spark's.
    pub fn is_spark(self) -> bool {
        self != Self::DataFusion
    }
}
