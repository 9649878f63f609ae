//! How an aggregate is computed for some arguments: its states, and the step from them to a result.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::Flat;

use super::accumulator::Accumulator;

type Finish = dyn Fn(&Context, &[Flat]) -> Result<Flat> + Send + Sync;
type OfFrames = dyn Fn(&Context, &Flat, &[Range<u32>]) -> Result<Flat> + Send + Sync;

/// A quicker [`AggregateState::of_frames`], unless it gives None.
pub(super) type Slide = fn(&Context, &[Flat], &[Range<u32>]) -> Option<Vec<Flat>>;

/// What an [`AggregateFunction`](super::AggregateFunction) gives for arguments that it takes.
pub struct Implementation {
    pub(super) result_type: DataType,
    pub(super) states: Vec<AggregateState>,
    pub(super) finish: Box<Finish>,
    pub(super) rollup: Option<Rollup>,
    pub(super) of_frames: Option<Box<OfFrames>>,
}

/// The aggregate that combines the results for parts of a group. Eager aggregation needs one.
///
/// Declaring one also promises that no part's result can fail where the whole would not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollup {
    /// The same aggregate, as the least of some minima is the minimum. It must skip NULLs.
    Itself,
    /// A sum, as for counts.
    Sum,
}

impl Implementation {
    /// `finish` gets the columns of all the `states` for some groups, and gives their results.
    pub fn new(
        result_type: DataType,
        states: impl Into<Vec<AggregateState>>,
        finish: impl Fn(&Context, &[Flat]) -> Result<Flat> + Send + Sync + 'static,
    ) -> Self {
        Self {
            result_type,
            states: states.into(),
            finish: Box::new(finish),
            rollup: None,
            of_frames: None,
        }
    }

    /// An aggregate whose result is the first column of its one state.
    ///
    /// # Panics
    ///
    /// If the state has no column.
    pub fn of_state(state: AggregateState) -> Self {
        Self::new(state.fields[0].data_type().clone(), [state], |_, state| Ok(state[0].clone()))
    }

    /// Gives it a way to [its results for frames](super::BoundAggregate::of_frames).
    #[must_use]
    pub(super) fn with_frames(
        self,
        of_frames: impl Fn(&Context, &Flat, &[Range<u32>]) -> Result<Flat> + Send + Sync + 'static,
    ) -> Self {
        Self { of_frames: Some(Box::new(of_frames)), ..self }
    }

    /// Declares how results combine, if they do.
    #[must_use]
    pub fn with_rollup(self, rollup: impl Into<Option<Rollup>>) -> Self {
        Self { rollup: rollup.into(), ..self }
    }
}

impl fmt::Debug for Implementation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {:?}", self.result_type, self.states)
    }
}

/// Something that is kept for each group: its columns, and the accumulator that computes them.
///
/// Aggregates that keep equal states of the same arguments share one, as `avg(x)` does with `sum(x)`
/// and `count(x)`. An embedder's state equals only its clones.
#[derive(Clone)]
pub struct AggregateState {
    fields: Vec<Field>,
    accumulator: Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>,
    /// Whether it is the only state there is whose columns have these names.
    is_built_in: bool,
    pub(super) slide: Option<Slide>,
}

impl AggregateState {
    /// A state that leaves `accumulator` as columns that are described by `fields`.
    pub fn new(
        fields: impl Into<Vec<Field>>,
        accumulator: impl Fn() -> Box<dyn Accumulator> + Send + Sync + 'static,
    ) -> Self {
        Self {
            fields: fields.into(),
            accumulator: Arc::new(accumulator),
            is_built_in: false,
            slide: None,
        }
    }

    /// A state that is known by its fields alone, so no other built-in may have the same.
    pub(super) fn shared(
        fields: impl Into<Vec<Field>>,
        accumulator: impl Fn() -> Box<dyn Accumulator> + Send + Sync + 'static,
    ) -> Self {
        Self { is_built_in: true, ..Self::new(fields, accumulator) }
    }

    pub(super) fn sliding(self, slide: Slide) -> Self {
        Self { slide: Some(slide), ..self }
    }

    /// Its columns. Merging refuses a NULL in one that is not nullable.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// An accumulator that has no groups yet.
    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        (self.accumulator)()
    }
}

impl PartialEq for AggregateState {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.accumulator, &other.accumulator)
            || self.is_built_in && other.is_built_in && self.fields == other.fields
    }
}

impl fmt::Debug for AggregateState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.fields.iter().map(Field::name)).finish()
    }
}
