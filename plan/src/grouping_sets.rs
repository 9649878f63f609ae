//! Grouping sets: `ROLLUP`, `CUBE`, and any other list of sets of keys.
//!
//! The rows are aggregated once, by all the keys. Each coarser *level* then merges the states of the
//! smallest level that has its keys, and the result is the union of the levels:
//!
//! ```text
//! rows -> (country, city) -> (country) -> ()
//! ```
//!
//! States do not say which DISTINCT values they have seen. So with such a call, the first aggregate
//! also groups by those values, and every level starts from it.

use std::cmp::Reverse;

use photic_expr::{Scalar, TypedExpr};

use crate::{Aggregate, AggregateCall, Node, Operands, Plan, Result};

/// One set of keys to group by.
#[derive(Clone, Debug)]
pub struct GroupingSet {
    /// Positions among the aggregate's keys.
    pub keys: Vec<usize>,
    /// What tells its rows from those of other sets. All have one type.
    pub label: Scalar,
}

/// The groups of some of the keys.
struct Level {
    /// Its first columns. In the first level, those that DISTINCT calls read come next.
    keys: Vec<usize>,
    /// The level whose states it merges, unless it is the first.
    parent: Option<usize>,
    /// The sets and other levels that read it.
    readers: usize,
}

impl Aggregate {
    /// For each group of each set: the keys, with NULL for those that the set lacks, its label,
    /// and the calls. Shared subplans are numbered from `next_id`, which is advanced.
    pub fn over_sets(self, sets: &[GroupingSet], next_id: &mut usize) -> Result<Plan> {
        let Self { input, keys, mut calls } = self.with_arguments_computed()?;
        let distinct = calls.iter().filter(|call| call.needs_deduplication());
        let mut carried: Vec<_> =
            distinct.flat_map(AggregateCall::exprs).flat_map(TypedExpr::columns).collect();
        carried.sort_unstable();
        carried.dedup();
        let chains = !calls.iter().any(AggregateCall::needs_deduplication);
        let (levels, level_of_set) = levels(keys.len(), sets, chains);

        let first_keys = keys.iter().cloned().chain(carried.iter().map(|&at| input.column(at)));
        // Without any key, an empty input would make a group, which a DISTINCT call would count.
        let constant = (!chains && keys.is_empty() && carried.is_empty())
            .then(|| TypedExpr::literal(true.into()));
        let mut first =
            Some(Self { keys: first_keys.chain(constant).collect(), input, calls: calls.clone() });
        for call in calls.iter_mut().filter(|call| call.needs_deduplication()) {
            let moved = |column| keys.len() + carried.partition_point(|&other| other < column);
            call.exprs_mut().for_each(|expr| *expr = expr.remap(moved));
        }
        let mut plans: Vec<Plan> = Vec::new();
        for level in &levels {
            let mut node = match level.parent {
                None => first.take().expect("one level has no parent"),
                Some(parent) => merging(&plans[parent], &levels[parent], level, &calls)?,
            };
            let mergeable = node.calls.iter().filter(|call| !call.needs_deduplication());
            let states = mergeable.map(AggregateCall::partial).collect::<Result<Vec<_>>>()?;
            if level.parent.is_none() && !chains {
                node.calls.clear();
            }
            node.calls.extend(states.into_iter().flatten());
            let mut plan = node.into_plan()?;
            if level.readers > 1 {
                plan = Plan::new(Node::Shared { id: *next_id, input: plan })?;
                *next_id += 1;
            }
            plans.push(plan);
        }

        let rows = sets.iter().zip(level_of_set).map(|(set, at)| {
            let (input, own) = (plans[at].clone(), &levels[at].keys);
            let key = |(key, expr): (usize, &TypedExpr)| match own.binary_search(&key) {
                Ok(column) => input.column(column),
                Err(_) => TypedExpr::literal(Scalar::null(expr.data_type().clone())),
            };
            let mut exprs: Vec<_> = keys.iter().enumerate().map(key).collect();
            exprs.push(TypedExpr::literal(set.label.clone()));
            exprs.extend((own.len()..own.len() + calls.len()).map(|column| input.column(column)));
            Plan::new(Node::Project { input, exprs })
        });
        Plan::new(Node::Union(rows.collect::<Result<_>>()?))
    }

    /// Computes volatile arguments, which the call for each column of a state would compute again, and
    /// DISTINCT ones, which may differ where the columns that they read are equal as keys.
    fn with_arguments_computed(self) -> Result<Self> {
        let Self { input, keys, mut calls } = self;
        let mut operands = Operands::new(input);
        let is_early = |call: &AggregateCall| {
            call.needs_deduplication() || call.exprs().any(TypedExpr::is_volatile)
        };
        for call in calls.iter_mut().filter(|call| is_early(call)) {
            *call = operands.aggregate(call.clone())?;
        }
        Ok(Self { input: operands.into_plan()?, keys, calls })
    }
}

/// The levels, each after its parent, and the level of each set. Unless it `chains`, the first
/// level is no set's and the parent of all.
fn levels(keys: usize, sets: &[GroupingSet], chains: bool) -> (Vec<Level>, Vec<usize>) {
    let mut levels = vec![Level { keys: (0..keys).collect(), parent: None, readers: 0 }];
    let mut by_size: Vec<_> = sets.iter().map(|set| set.keys.clone()).enumerate().collect();
    for (_, keys) in &mut by_size {
        keys.sort_unstable();
        keys.dedup();
    }
    by_size.sort_by_key(|(_, keys)| Reverse(keys.len()));

    let mut level_of_set = vec![0; sets.len()];
    for (set, keys) in by_size {
        let covers = |level: &Level| keys.iter().all(|key| level.keys.contains(key));
        let mut at = levels.iter().rposition(covers).filter(|_| chains).unwrap_or(0);
        if levels[at].keys != keys || !chains {
            levels[at].readers += 1;
            levels.push(Level { keys, parent: Some(at), readers: 0 });
            at = levels.len() - 1;
        }
        levels[at].readers += 1;
        level_of_set[set] = at;
    }
    (levels, level_of_set)
}

/// The results of `level`, from the states that are the last columns of `input`, its `parent`.
fn merging(
    input: &Plan,
    parent: &Level,
    level: &Level,
    calls: &[AggregateCall],
) -> Result<Aggregate> {
    let mergeable = calls.iter().filter(|call| !call.needs_deduplication());
    let width: usize = mergeable.map(|call| call.function.state_fields().len()).sum();
    let mut states = input.columns().into_iter().skip(input.width() - width);
    let calls = calls.iter().map(|call| match call.needs_deduplication() {
        true => Ok(call.clone()),
        false => call.finish(states.by_ref().take(call.function.state_fields().len()).collect()),
    });
    let key = |key: &usize| input.column(parent.keys.partition_point(|other| other < key));
    let keys = level.keys.iter().map(key).collect();
    Ok(Aggregate { input: input.clone(), keys, calls: calls.collect::<Result<_>>()? })
}
