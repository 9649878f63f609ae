//! Window functions: values for each row that are computed from the rows of its partition.

use arrow::datatypes::{DataType, Field};
use photic_expr::plain;
use photic_kernels::vector::Layout;
use photic_kernels::{Error, Result};

use crate::{AggregateCall, Phase, SortColumn};

/// Window functions that share their partitions and their order, and so one sort.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    /// The columns that the rows of a partition agree on. NULL equals NULL.
    pub partition: Vec<usize>,
    /// The order within a partition. Rows that tie are *peers*, and come in no set order.
    pub order: Vec<SortColumn>,
    /// One a new column.
    pub calls: Vec<WindowCall>,
    /// Set by the optimizer if only rows that rank this well are of use. Then others may be missing.
    pub top: Option<TopRanks>,
}

/// The best ranks of each partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopRanks {
    /// The worst rank that is of use.
    pub ranks: usize,
    /// Whether they are counted as by [`WindowCall::DenseRank`].
    pub is_dense: bool,
}

/// One column that a [`Window`] adds. Ranks count from 1.
#[derive(Clone, Debug, PartialEq)]
pub enum WindowCall {
    /// The row's place in its partition.
    RowNumber,
    /// The place of the first of its peers.
    Rank,
    /// The place of its peers among the sets of peers.
    DenseRank,
    /// The share of the partition's other rows that come before its peers.
    PercentRank,
    /// The share of the partition that comes no later than its peers.
    CumeDist,
    /// Which of this many buckets it is in. Their sizes differ by one at most, the larger first.
    Ntile(usize),
    /// The value of another row of the partition: `lead`, or `lag` if the offset is negative.
    Lead {
        /// The column.
        value: usize,
        /// How many rows further on.
        offset: i64,
        /// A column of the same type, whose value stands in where there is no such row.
        default: Option<usize>,
        /// Whether only rows with a value are counted.
        ignores_nulls: bool,
    },
    /// The value of one row of the frame.
    NthValue {
        /// The column.
        value: usize,
        /// 1 for the first row, and -1 for the last.
        n: i64,
        /// Whether only rows with a value are counted.
        ignores_nulls: bool,
        /// The rows.
        frame: Frame,
    },
    /// An aggregate of the frame. Its arguments and its filter are bare columns or constants.
    Aggregate(AggregateCall, Frame),
}

/// The rows of its partition that a row's value is computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// What offsets count.
    pub unit: FrameUnit,
    /// The first row.
    pub start: FrameBound,
    /// The last row.
    pub end: FrameBound,
}

/// What the offsets of a [`Frame`] count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnit {
    /// Rows.
    Rows,
    /// Sets of peers.
    Groups,
    /// Units of the only sort key, as it is held: days, microseconds, or a decimal's last digit.
    Range,
}

/// One end of a [`Frame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameBound {
    /// That end of the partition.
    Unbounded,
    /// This far after the row, or before it if negative. Zero is `CURRENT ROW`.
    Offset(i128),
    /// In a range, where the sort key reaches this column's value. That is how a float or a month
    /// is an offset.
    Reaches(usize),
}

impl Frame {
    /// SQL's default: from the start of the partition to the last of the row's peers.
    pub const RUNNING: Self =
        Self { unit: FrameUnit::Range, start: FrameBound::Unbounded, end: FrameBound::Offset(0) };

    /// From `before` rows before the row to `after` rows after it. None is unbounded.
    pub fn rows(before: Option<u64>, after: Option<u64>) -> Self {
        let bound = |rows: Option<u64>, sign: i128| {
            rows.map_or(FrameBound::Unbounded, |rows| FrameBound::Offset(sign * i128::from(rows)))
        };
        Self { unit: FrameUnit::Rows, start: bound(before, -1), end: bound(after, 1) }
    }

    /// Whether it is certain to be the whole partition, in a window with this `order`.
    pub fn is_whole(&self, order: &[SortColumn]) -> bool {
        let all_are_peers = order.is_empty() && self.unit != FrameUnit::Rows;
        let is_end = |bound: &FrameBound| {
            *bound == FrameBound::Unbounded || all_are_peers && *bound == FrameBound::Offset(0)
        };
        [self.start, self.end].iter().all(is_end)
    }

    fn check(&self, order: &[SortColumn], input: &[Field]) -> Result<()> {
        let key = match order {
            [key] if self.unit == FrameUnit::Range => Some(plain(input[key.column].data_type())),
            _ => None,
        };
        let fits = |bound: FrameBound| match (bound, key.map(Layout::of)) {
            (FrameBound::Unbounded | FrameBound::Offset(0), _) => true,
            (FrameBound::Offset(_), key) => {
                self.unit != FrameUnit::Range || key == Some(Layout::Int)
            }
            (FrameBound::Reaches(column), Some(Layout::Int | Layout::Float)) => {
                key == Some(plain(input[column].data_type()))
            }
            (FrameBound::Reaches(_), _) => false,
        };
        if fits(self.start) && fits(self.end) {
            return Ok(());
        }
        let cause = "a RANGE frame has an offset that does not suit its ORDER BY";
        Err(Error::InvalidPlan(format!("{cause}; order by one number, date or timestamp")))
    }
}

impl WindowCall {
    /// What SQL calls the function.
    pub fn name(&self) -> &str {
        match self {
            Self::RowNumber => "row_number",
            Self::Rank => "rank",
            Self::DenseRank => "dense_rank",
            Self::PercentRank => "percent_rank",
            Self::CumeDist => "cume_dist",
            Self::Ntile(_) => "ntile",
            Self::Lead { offset: ..0, .. } => "lag",
            Self::Lead { .. } => "lead",
            Self::NthValue { .. } => "nth_value",
            Self::Aggregate(call, _) => call.name(),
        }
    }

    /// Its frame, if it has one.
    pub fn frame(&self) -> Option<&Frame> {
        match self {
            Self::NthValue { frame, .. } | Self::Aggregate(_, frame) => Some(frame),
            _ => None,
        }
    }

    /// Replaces each column that it reads by `moved` of that.
    fn remap(&mut self, moved: &mut impl FnMut(usize) -> usize) {
        let frame = match self {
            Self::Lead { value, default, .. } => {
                *value = moved(*value);
                *default = default.map(&mut *moved);
                return;
            }
            Self::NthValue { value, frame, .. } => {
                *value = moved(*value);
                frame
            }
            Self::Aggregate(call, frame) => {
                for expr in call.exprs_mut() {
                    if let Some(column) = expr.as_column().map(&mut *moved) {
                        *expr = expr.remap(|_| column);
                    }
                }
                frame
            }
            _ => return,
        };
        for bound in [&mut frame.start, &mut frame.end] {
            if let FrameBound::Reaches(column) = bound {
                *column = moved(*column);
            }
        }
    }

    /// Checks the call, and gives the type of its column.
    fn data_type(&self, order: &[SortColumn], input: &[Field]) -> Result<DataType> {
        self.frame().map_or(Ok(()), |frame| frame.check(order, input))?;
        let refuse = |what: &str| Err(Error::InvalidPlan(format!("{} {what}", self.name())));
        let type_of = |column: usize| input[column].data_type();
        Ok(match self {
            Self::Ntile(0) | Self::NthValue { n: 0, .. } => {
                return refuse("is given 0; count from 1");
            }
            Self::RowNumber | Self::Rank | Self::DenseRank | Self::Ntile(_) => DataType::UInt64,
            Self::PercentRank | Self::CumeDist => DataType::Float64,
            Self::Lead { value, default: Some(default), .. }
                if plain(type_of(*value)) != plain(type_of(*default)) =>
            {
                return refuse("has a default of another type than its value; cast it");
            }
            Self::Lead { value, .. } | Self::NthValue { value, .. } => type_of(*value).clone(),
            Self::Aggregate(call, _) => {
                call.check()?;
                let is_bare =
                    call.exprs().all(|it| it.as_column().is_some() || it.as_literal().is_some());
                if !is_bare || call.phase != Phase::Complete {
                    return refuse("over a window takes bare columns; compute them first");
                }
                call.data_type().clone()
            }
        })
    }
}

impl Window {
    /// The same window over an input whose column `i` has moved to `moved(i)`.
    #[must_use]
    pub fn remap(&self, mut moved: impl FnMut(usize) -> usize) -> Self {
        let mut window = self.clone();
        let sorted = window.order.iter_mut().map(|key| &mut key.column);
        window.partition.iter_mut().chain(sorted).for_each(|column| *column = moved(*column));
        window.calls.iter_mut().for_each(|call| call.remap(&mut moved));
        window
    }

    /// The columns that it reads, some maybe twice.
    pub fn columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        let _ = self.remap(|column| {
            columns.push(column);
            column
        });
        columns
    }

    /// The columns that it adds to `input`.
    pub(crate) fn fields(&self, input: &[Field]) -> Result<Vec<Field>> {
        let field = |call: &WindowCall| {
            Ok(Field::new(call.name(), call.data_type(&self.order, input)?, true))
        };
        self.calls.iter().map(field).collect()
    }
}
