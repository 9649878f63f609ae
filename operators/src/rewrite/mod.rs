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

use photic_kernels::context::{Shortcut, Switches};

use crate::Result;
use crate::plan::Plan;

/// A plan with the same schema and rows as `plan`.
pub fn optimize(plan: &Plan, switches: &Switches) -> Result<Plan> {
    plan.with_stack(|| run_passes(plan, switches))
}

fn run_passes(plan: &Plan, switches: &Switches) -> Result<Plan> {
    let mut query = lift::lift(plan, switches);
    let prune = |query: &mut _| {
        if switches.allows(Shortcut::ColumnPruning) {
            prune::prune(query);
        }
    };
    prune(&mut query);
    for rel in query.trees_mut() {
        if switches.allows(Shortcut::SimplerAggregates) {
            aggregates::drop_dependent_keys(rel);
        }
        if switches.allows(Shortcut::FilterPushdown) {
            outer::narrow_outer_joins(rel, &[]);
            *rel = pushdown::push(rel.take(), Vec::new());
        }
        if switches.allows(Shortcut::StatisticsAnswers) {
            aggregates::answer_counts(rel);
        }
        if switches.allows(Shortcut::LimitPushdown) {
            *rel = limits::push(rel.take(), None);
        }
    }
    prune(&mut query);
    if switches.allows(Shortcut::SharedSubplans) {
        query = share::share_repeats(query, switches)?;
    }
    if query.nodes().any(|rel| matches!(rel, tree::Rel::Join { .. })) {
        planner::plan(&mut query, switches)?;
    }
    lower::lower(&query, switches)?.with_schema(plan.schema().clone())
}
