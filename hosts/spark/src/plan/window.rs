//! Window functions.

use photic_expr::TypedExpr;
use photic_kernels::Result;
use photic_plan::{
    Frame, FrameBound, FrameUnit, Node, Operands, Plan, TopRanks, Window, WindowCall,
};

use super::builder::Builder;
use crate::expression::as_sparks;
use crate::wire::steps::{self, Root, WindowFunction};

impl Builder {
    pub(super) fn window(&mut self, step: &steps::Window) -> Result<Plan> {
        let input = self.input()?;
        let (columns, mut operands) = (input.columns(), Operands::new(input.clone()));
        let mut window = Window::default();
        for key in self.expressions.bind_all(&step.partition, &columns)? {
            window.partition.push(operands.key(key)?);
        }
        window.order = self.sort_keys(&step.order, &input, &mut operands)?;
        for (function, _) in &step.functions {
            window.calls.push(self.window_call(function, &columns, &mut operands)?);
        }
        let is_dense = window.calls == [WindowCall::DenseRank];
        window.top = step.top.map(|ranks| TopRanks { ranks, is_dense });
        let plan = operands.under(|input| Node::Window { input, window })?;

        let mut exprs = plan.columns();
        for (expr, (_, of)) in exprs[input.width()..].iter_mut().zip(&step.functions) {
            let is_rank = expr.data_type().is_unsigned_integer();
            *expr = if is_rank {
                expr.clone().cast(&of.arrow())?
            } else {
                as_sparks(expr.clone(), &of.arrow())?
            };
        }
        self.select(plan, exprs)
    }

    fn window_call(
        &self,
        function: &WindowFunction,
        columns: &[TypedExpr],
        operands: &mut Operands,
    ) -> Result<WindowCall> {
        let mut column =
            |root: &Root| self.expressions.bind(root, columns).map(|it| operands.column(it));
        Ok(match *function {
            WindowFunction::RowNumber => WindowCall::RowNumber,
            WindowFunction::Rank => WindowCall::Rank,
            WindowFunction::DenseRank => WindowCall::DenseRank,
            WindowFunction::PercentRank => WindowCall::PercentRank,
            WindowFunction::CumeDist => WindowCall::CumeDist,
            WindowFunction::Ntile(buckets) => WindowCall::Ntile(buckets),
            WindowFunction::Lead { ref value, offset, ref default, ignores_nulls } => {
                let (value, default) = (column(value)?, Some(column(default)?));
                WindowCall::Lead { value, offset, default, ignores_nulls }
            }
            WindowFunction::NthValue { ref value, n, ignores_nulls, frame } => {
                WindowCall::NthValue {
                    value: column(value)?,
                    n,
                    ignores_nulls,
                    frame: frame.into(),
                }
            }
            WindowFunction::Aggregate(ref call, frame) => WindowCall::Aggregate(
                operands.aggregate(self.bind_call(call, columns)?)?,
                frame.into(),
            ),
        })
    }
}

impl From<steps::Frame> for Frame {
    fn from(frame: steps::Frame) -> Self {
        let bound = |offset: Option<i64>| {
            offset.map_or(FrameBound::Unbounded, |it| FrameBound::Offset(it.into()))
        };
        let unit = if frame.is_range { FrameUnit::Range } else { FrameUnit::Rows };
        Self { unit, start: bound(frame.start), end: bound(frame.end) }
    }
}
