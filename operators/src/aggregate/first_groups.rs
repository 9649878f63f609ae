//! `SELECT DISTINCT` under a limit, which passes each group on as it appears and so can stop early.

use std::sync::Arc;

use parking_lot::Mutex;
use photic_expr::{Evaluator, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap};
use photic_plan::Aggregate;

use crate::Result;
use crate::groups::Grouper;
use crate::runtime::{NodeContext, Operator, Order, Pipeline, RuntimeFilters, Step};

/// The most groups that are found in this way. They are kept outside the budget, and cannot spill.
const MOST_GROUPS: usize = 1 << 12;

/// Whether [`open_first`] can give the first `groups` of `plan`.
pub(crate) fn can_stop_at(plan: &Aggregate, groups: usize) -> bool {
    plan.calls.is_empty() && !plan.keys.is_empty() && groups <= MOST_GROUPS
}

/// The groups of `plan`, for a limit that stops the input once it has enough.
pub(crate) async fn open_first(node: &NodeContext, plan: &Aggregate) -> Result<Pipeline> {
    let keys: Vec<_> = plan.keys.iter().map(|key| node.query.resolve(key)).collect();
    let types: Vec<_> = keys.iter().map(TypedExpr::data_type).cloned().collect();
    let all = Arc::new(Mutex::new(Grouper::new(&types)));
    let input = node.input(0).open(RuntimeFilters::default()).await?.reorder(Order::Any);
    Ok(input.then(&node.profile, move || {
        Ok(FirstGroups {
            keys: Evaluator::new(&keys)?,
            own: Grouper::new(&types),
            all: all.clone(),
        })
    }))
}

struct FirstGroups {
    keys: Evaluator,
    /// Those that this worker has met, so that it seldom takes the lock.
    own: Grouper,
    all: Arc<Mutex<Grouper>>,
}

impl Operator for FirstGroups {
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        input.compact(cx)?;
        self.keys.evaluate(cx, input, &mut output.columns)?;
        output.len = input.len;
        keep_new(cx, &mut self.own, output)?;
        if output.len > 0 {
            keep_new(cx, &mut self.all.lock(), output)?;
        }
        Ok(Step::NeedInput)
    }
}

/// Keeps one row of each group that `grouper` did not have.
fn keep_new(cx: &Context, grouper: &mut Grouper, keys: &mut Batch) -> Result<()> {
    let known = grouper.len();
    let groups = grouper.assign(cx, &keys.columns, keys.len)?;
    let mut is_due = vec![true; grouper.len() - known];
    let is_first = |group: u32| {
        is_due.get_mut((group as usize).wrapping_sub(known)).is_some_and(std::mem::take)
    };
    keys.selection = Some(groups.iter().copied().map(is_first).collect::<Bitmap>());
    keys.compact(cx)
}
