//! Windows and unnests.

use arrow::datatypes::DataType;
use photic_expr::{Scalar, TypedExpr};
use photic_plan::{
    EmptyLists, Frame, FrameBound, FrameUnit, Node, Operands, Plan, SortColumn, Window, WindowCall,
};
use rand::prelude::*;

use super::{Generator, plain};

impl Generator {
    /// A window over `input`, and at times a condition on its first rank.
    pub(super) fn window(&mut self, input: &Plan, is_last: bool) -> Option<Node> {
        let mut columns: Vec<_> = (0..input.width()).collect();
        columns.retain(|&column| !plain(input.data_type(column)).is_nested());
        columns.shuffle(&mut self.rng);
        // Only then can it matter which of two peers comes first.
        let has_no_ties = columns.len() == input.width() && self.chance(0.5);
        let mut order = columns.split_off(self.pick(&[0, 1, 1, 1, 2]).min(columns.len()));
        if !has_no_ties {
            order.truncate(self.pick(&[0, 1, 1, 1, 2]));
        }
        let key = |column| SortColumn {
            column,
            descending: self.chance(0.5),
            nulls_first: self.chance(0.5),
        };
        let mut window = Window {
            partition: columns,
            order: order.into_iter().map(key).collect(),
            ..Window::default()
        };

        let (mut operands, is_top_k) = (Operands::new(input.clone()), self.chance(0.2));
        for _ in 0..self.pick(&[1, 1, 2, 4]) {
            let choices = if is_top_k { 3 } else { 14 };
            let (choice, frame) = (self.below(choices), self.frame(has_no_ties));
            let (value, ignores_nulls) = (self.below(input.width()), self.chance(0.4));
            window.calls.push(match choice {
                0 if has_no_ties => WindowCall::RowNumber,
                0 | 1 => WindowCall::Rank,
                2 => WindowCall::DenseRank,
                3 => self.pick(&[WindowCall::PercentRank, WindowCall::CumeDist]),
                4 if has_no_ties => WindowCall::Ntile(self.pick(&[1, 2, 3, 10, 1000])),
                5 | 6 if has_no_ties => {
                    let alike: Vec<_> = (0..input.width())
                        .filter(|&it| input.data_type(it) == input.data_type(value))
                        .collect();
                    let (offset, default) =
                        (self.pick(&[-9, -2, -1, -1, 0, 1, 1, 3]), self.pick(&alike));
                    WindowCall::Lead {
                        value,
                        offset,
                        default: self.chance(0.4).then_some(default),
                        ignores_nulls,
                    }
                }
                7 | 8 if has_no_ties => WindowCall::NthValue {
                    value,
                    n: self.pick(&[1, -1, 2, -3]),
                    ignores_nulls,
                    frame,
                },
                _ => WindowCall::Aggregate(
                    operands.aggregate(self.call(input, is_last)?).ok()?,
                    frame,
                ),
            });
        }
        let plan = operands.under(|input| Node::Window { input, window }).ok()?;
        if !is_top_k {
            return Some(plan.node().clone());
        }
        let rank = TypedExpr::literal(Scalar::from(self.pick(&[1_u64, 2, 3, 10])));
        let predicate =
            TypedExpr::call(self.comparison(), vec![plan.column(input.width()), rank]).ok()?;
        Some(Node::Filter { input: plan, predicate })
    }

    fn frame(&mut self, has_no_ties: bool) -> Frame {
        let unit =
            self.pick(&[FrameUnit::Range, FrameUnit::Groups, FrameUnit::Rows, FrameUnit::Rows]);
        let unit = if unit == FrameUnit::Rows && !has_no_ties { FrameUnit::Range } else { unit };
        let mut bound = |sign: i128| match self.below(4) {
            0 => FrameBound::Unbounded,
            1 => FrameBound::Offset(0),
            _ => FrameBound::Offset(sign * self.pick(&[1, 1, 2, 5, 40, 1 << 40, -1, -3])),
        };
        Frame { unit, start: bound(-1), end: bound(1) }
    }

    pub(super) fn unnest(&mut self, input: &Plan) -> Option<Node> {
        let is_list = |&column: &usize| matches!(input.data_type(column), DataType::List(_));
        let all: Vec<_> = (0..input.width()).filter(is_list).collect();
        let lists =
            (0..self.pick(&[1, 1, 2])).map(|_| self.try_pick(&all)).collect::<Option<_>>()?;
        let empty = self.pick(&[EmptyLists::Dropped, EmptyLists::KeptIfNull, EmptyLists::Kept]);
        Some(Node::Unnest { input: input.clone(), lists, empty })
    }
}
