//! Rewrites a plan into one that gives the same rows sooner.
//!
//! The plan is lifted into a `tree` whose columns keep one number wherever they go, reshaped by
//! one pass after another, and lowered again. Every pass keeps two promises:
//!
//! - An expression that can fail never sees a row that it would not have seen as written.
//! - A volatile expression sees exactly the rows that it would have seen, once each.

mod aggregates;
mod conditions;
mod cost;
mod eager;
mod joins;
mod lift;
mod limits;
mod lower;
mod outer;
mod planner;
mod prune;
mod pushdown;
mod share;
mod tree;

use photic_kernels::context::{ExecutionOptions, FastPath};

use crate::Plan;
use crate::Result;

/// A plan with the same schema and rows as `plan`.
pub fn optimize(plan: &Plan, options: &ExecutionOptions) -> Result<Plan> {
    plan.with_stack(|| run_passes(plan, options))
}

fn run_passes(plan: &Plan, options: &ExecutionOptions) -> Result<Plan> {
    let mut query = lift::lift(plan, options);
    let prune = |query: &mut _| {
        if options.allows(FastPath::ColumnPruning) {
            prune::prune(query);
        }
    };
    prune(&mut query);
    for rel in query.trees_mut() {
        if options.allows(FastPath::SimplerAggregates) {
            aggregates::drop_dependent_keys(rel);
        }
        if options.allows(FastPath::FilterPushdown) {
            outer::narrow_outer_joins(rel, &[]);
            *rel = pushdown::push(rel.take(), Vec::new());
        }
        if options.allows(FastPath::StatisticsAnswers) {
            aggregates::answer_counts(rel);
        }
        if options.allows(FastPath::LimitPushdown) {
            *rel = limits::push(rel.take(), None);
        }
    }
    prune(&mut query);
    if options.allows(FastPath::SharedSubplans) {
        query = share::share_repeats(query, options)?;
    }
    if query.nodes().any(|rel| matches!(rel, tree::Rel::Join { .. })) {
        planner::plan(&mut query, options)?;
    }
    lower::lower(&query, options)?.with_schema(plan.schema().clone())
}
