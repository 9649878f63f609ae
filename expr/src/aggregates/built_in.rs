//! The list of the built-in aggregates.

use std::sync::LazyLock;

use super::function::AggregateFunction;
use super::{approx_distinct, array_agg, avg, count, covariance, min_max, percentile, pick};
use super::{bitmaps, higher_moments, histogram, mode, spark_percentiles, sum, variance, vectors};
use crate::registry::Flavor;

/// Each file's entries for a flavor.
const FAMILIES: &[fn(Flavor) -> Vec<AggregateFunction>] = &[
    count::entries,
    sum::entries,
    avg::entries,
    min_max::entries,
    variance::entries,
    covariance::entries,
    percentile::entries,
    approx_distinct::entries,
    pick::entries,
    array_agg::entries,
];

/// Each file's entries that only Spark has.
const SPARKS_FAMILIES: &[fn() -> Vec<AggregateFunction>] = &[
    spark_percentiles::entries,
    mode::entries,
    higher_moments::entries,
    histogram::entries,
    bitmaps::entries,
    vectors::entries,
];

/// The aggregates that `flavor` has, in the order of the manual.
pub fn built_in(flavor: Flavor) -> &'static [AggregateFunction] {
    static BY_FLAVOR: LazyLock<Vec<Vec<AggregateFunction>>> = LazyLock::new(|| {
        let all = |&flavor: &Flavor| {
            let entries = FAMILIES.iter().flat_map(|entries| entries(flavor));
            let sparks = SPARKS_FAMILIES.iter().filter(|_| flavor.is_spark());
            let entries = entries.chain(sparks.flat_map(|entries| entries()));
            entries.map(|entry| entry.of_flavor(flavor)).collect()
        };
        Flavor::ALL.iter().map(all).collect()
    });
    &BY_FLAVOR[Flavor::ALL.iter().position(|known| *known == flavor).expect("all are listed")]
}
