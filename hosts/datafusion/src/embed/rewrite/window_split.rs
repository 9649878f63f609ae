//! Keeps a window function that falls back from taking its neighbours with it.
//!
//! The host slides a frame by subtracting the rows that leave it, so its sum of floats stays NaN.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{LogicalPlan, Window};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::embed::translate::Translator;

#[derive(Debug)]
pub(super) struct SplitWindows;

impl OptimizerRule for SplitWindows {
    fn name(&self) -> &str {
        "split_windows"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Window(window) = &plan else { return Ok(Transformed::no(plan)) };
        let is_ours = Translator::has_window_function;
        let runs: Vec<_> = window.window_expr.chunk_by(|a, b| is_ours(a) == is_ours(b)).collect();
        if runs.len() < 2 {
            return Ok(Transformed::no(plan));
        }
        let split = runs.into_iter().try_fold(LogicalPlan::clone(&window.input), |input, calls| {
            Window::try_new(calls.to_vec(), input.into()).map(LogicalPlan::Window)
        });
        split.map(Transformed::yes)
    }
}
