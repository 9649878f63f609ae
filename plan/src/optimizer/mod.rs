//! The optimizer: rewrites a plan into one that gives the same rows sooner.
//!
//! The plan is lifted into a `tree` whose columns keep one number wherever they go, reshaped by
//! one rule after another, each in a file of its own, and lowered again. Every rule keeps two promises:
//!
//! - An expression that can fail never sees a row that it would not have seen as written.
//! - A volatile expression sees exactly the rows that it would have seen, once each.

mod column_pruning;
mod common_subplans;
mod conditions;
mod cost_based;
mod cost_model;
mod count_from_statistics;
mod eager_aggregation;
mod field_pushdown;
mod filter_pushdown;
mod group_key_elimination;
mod join_order;
mod late_top_k;
mod lift;
mod limit_pushdown;
mod lower;
mod outer_join_simplification;
mod top_ranks;
mod tree;
mod window_aggregates;

use photic_kernels::context::{ExecutionOptions, FastPath};

use crate::Plan;
use crate::Result;

/// A plan with the same schema and rows as `plan`.
pub fn optimize(plan: &Plan, options: &ExecutionOptions) -> Result<Plan> {
    plan.with_stack(|| apply_rules(plan, options))
}

fn apply_rules(plan: &Plan, options: &ExecutionOptions) -> Result<Plan> {
    let mut query = lift::lift(plan, options);
    let prune = |query: &mut _| {
        if options.allows(FastPath::ColumnPruning) {
            column_pruning::prune(query);
        }
    };
    prune(&mut query);
    for rel in query.trees_mut() {
        if options.allows(FastPath::SimplerAggregates) {
            group_key_elimination::drop_dependent_keys(rel);
        }
        if options.allows(FastPath::FilterPushdown) {
            outer_join_simplification::narrow_outer_joins(rel, &[]);
            *rel = filter_pushdown::push(rel.take(), Vec::new());
        }
        if options.allows(FastPath::StatisticsAnswers) {
            count_from_statistics::answer_counts(rel);
        }
        if options.allows(FastPath::LimitPushdown) {
            *rel = limit_pushdown::push(rel.take(), None);
        }
    }
    prune(&mut query);
    if options.allows(FastPath::SharedSubplans) {
        query = common_subplans::share_repeats(query, options)?;
    }
    if options.allows(FastPath::HashedWindows) {
        window_aggregates::hash_whole_partitions(&mut query);
        prune(&mut query);
    }
    if query.nodes().any(|rel| matches!(rel, tree::Rel::Join { .. })) {
        cost_based::plan(&mut query, options)?;
    }
    if options.allows(FastPath::LateTopK) {
        late_top_k::find_winners_first(&mut query);
    }
    lower::lower(&query, options)?
        .with_dialect(plan.dialect().clone())
        .with_schema(plan.schema().clone())
}
