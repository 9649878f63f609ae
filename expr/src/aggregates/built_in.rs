//! The list of the built-in aggregates.

use std::sync::LazyLock;

use super::function::AggregateFunction;
use super::{approx_distinct, array_agg, avg, count, covariance, min_max, percentile, pick};
use super::{sum, variance};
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

/// The aggregates that `flavor` has, in the order of the manual.
pub fn built_in(flavor: Flavor) -> &'static [AggregateFunction] {
    static BY_FLAVOR: LazyLock<Vec<Vec<AggregateFunction>>> = LazyLock::new(|| {
        let all = |&flavor: &Flavor| {
            let entries = FAMILIES.iter().flat_map(|entries| entries(flavor));
            entries.map(|entry| entry.of_flavor(flavor)).collect()
        };
        Flavor::ALL.iter().map(all).collect()
    });
    &BY_FLAVOR[Flavor::ALL.iter().position(|known| *known == flavor).expect("all are listed")]
}
