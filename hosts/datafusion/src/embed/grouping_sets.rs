//! The sets that `ROLLUP` and `CUBE` stand for.

use datafusion::logical_expr::{Expr, GroupingSet};

/// The most keys of a `CUBE`, which has a set for each choice of them.
const MAX_CUBE_KEYS: usize = 12;

/// The keys of each set, unless the sets are too many.
pub(super) fn each_set(sets: &GroupingSet) -> Option<Vec<Vec<&Expr>>> {
    Some(match sets {
        GroupingSet::GroupingSets(sets) => sets.iter().map(|set| set.iter().collect()).collect(),
        GroupingSet::Rollup(all) => {
            (0..=all.len()).rev().map(|len| all[..len].iter().collect()).collect()
        }
        GroupingSet::Cube(all) if all.len() > MAX_CUBE_KEYS => return None,
        GroupingSet::Cube(all) => {
            let chosen = |bits: usize| {
                (0..all.len()).filter(|at| bits >> at & 1 == 1).map(|at| &all[at]).collect()
            };
            (0..1 << all.len()).rev().map(chosen).collect()
        }
    })
}
