//! Calls of aggregate functions in a plan, whole or in phases.

use arrow::datatypes::{DataType, Field};
use photic_expr::aggregates::{AggregateFunction, BoundAggregate};
use photic_expr::{TypedExpr, plain};
use photic_kernels::vector::Layout;
use photic_kernels::{Error, Result};

/// One column of an aggregation, with its types checked.
#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    /// What it computes.
    pub function: BoundAggregate,
    /// Which part of that it does.
    pub phase: Phase,
    /// The function's arguments or, in a phase that reads states, all its state columns.
    pub arguments: Vec<TypedExpr>,
    /// Whether rows with equal arguments count once in a group.
    pub distinct: bool,
    /// Only rows where this is true count, and `arguments` run on no others.
    pub filter: Option<TypedExpr>,
}

/// What an [`AggregateCall`] reads and returns. The calls of one node may differ in it.
///
/// A state of several columns takes a call for each, which together compute it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// From rows to the result.
    Complete,
    /// From rows to this column of the state.
    Partial(usize),
    /// From states to this column of the merged state.
    Merge(usize),
    /// From states to the result.
    Final,
}

impl Phase {
    /// Whether the call's arguments are state columns.
    pub fn reads_states(self) -> bool {
        matches!(self, Self::Merge(_) | Self::Final)
    }

    /// The column of the state that the call returns, unless it returns the result.
    pub fn state_column(self) -> Option<usize> {
        if let Self::Partial(column) | Self::Merge(column) = self { Some(column) } else { None }
    }
}

impl AggregateCall {
    /// A [complete](Phase::Complete) call. Checks that the function can take the arguments.
    pub fn new(
        function: &AggregateFunction,
        arguments: Vec<TypedExpr>,
        distinct: bool,
        filter: Option<TypedExpr>,
    ) -> Result<Self> {
        // A count only tells its arguments apart, which their keys do for any type.
        let arguments = match distinct && function.properties().counts_rows {
            true => arguments.into_iter().map(|it| it.as_key(false)).collect::<Result<_>>()?,
            false => arguments,
        };
        let function = function.bind(&arguments)?;
        let call = Self { function, phase: Phase::Complete, arguments, distinct, filter };
        call.check().map(|()| call)
    }

    /// The calls that return each column of this call's state, in place of its result.
    pub fn partial(&self) -> Result<Vec<Self>> {
        self.each_column(if self.phase.reads_states() { Phase::Merge } else { Phase::Partial })
    }

    /// The calls that merge rows of this call's state, whose columns are `state`.
    pub fn merge(&self, state: Vec<TypedExpr>) -> Result<Vec<Self>> {
        self.finish(state)?.partial()
    }

    /// The call that gives this call's result from rows of its state, whose columns are `state`.
    pub fn finish(&self, state: Vec<TypedExpr>) -> Result<Self> {
        let (function, phase) = (self.function.clone(), Phase::Final);
        let call = Self { function, phase, arguments: state, distinct: false, filter: None };
        call.check().map(|()| call)
    }

    fn each_column(&self, phase: fn(usize) -> Phase) -> Result<Vec<Self>> {
        let calls = (0..self.function.state_fields().len()).map(|column| {
            let call = Self { phase: phase(column), ..self.clone() };
            call.check().map(|()| call)
        });
        calls.collect()
    }

    /// The name of its function.
    pub fn name(&self) -> &str {
        self.function.function().name()
    }

    /// The column of the state that it returns, if it returns one.
    pub fn state_field(&self) -> Option<&Field> {
        self.function.state_fields().get(self.phase.state_column()?)
    }

    /// The type of the column that it makes.
    pub fn data_type(&self) -> &DataType {
        self.state_field().map_or(self.function.result_type(), Field::data_type)
    }

    /// Whether repeated rows must be taken out before the function sees them.
    pub fn needs_deduplication(&self) -> bool {
        self.distinct && !self.function.function().properties().ignores_duplicates
    }

    /// Whether what it keeps of a group grows with the group's rows.
    pub fn is_holistic(&self) -> bool {
        self.needs_deduplication() || self.function.is_holistic()
    }

    /// Its arguments, and then its filter.
    pub fn exprs(&self) -> impl Iterator<Item = &TypedExpr> {
        self.arguments.iter().chain(&self.filter)
    }

    /// The same, to replace them.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut TypedExpr> {
        self.arguments.iter_mut().chain(&mut self.filter)
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.check_types()?;
        let (name, columns) = (self.name(), self.function.state_fields().len());
        let opaque = self.arguments.iter().find(|it| Layout::of(it.data_type()) == Layout::Opaque);
        Err(match self.phase.state_column() {
            _ if self.distinct && self.arguments.is_empty() => Error::InvalidPlan(format!(
                "{name} of DISTINCT values has no argument; give it one"
            )),
            _ if self.distinct
                && let Some(opaque) = opaque =>
            {
                let cause =
                    format!("{name} cannot tell distinct values of {} apart", opaque.data_type());
                Error::Unsupported(format!("{cause}; use one of its fields"))
            }
            _ if self.needs_deduplication() && self.phase != Phase::Complete => {
                let cause =
                    format!("the states of {name} do not say which DISTINCT values they have seen");
                Error::Unsupported(format!(
                    "{cause}; use a `PhasedAggregate`, which groups by those too"
                ))
            }
            Some(column) if column >= columns => Error::InvalidPlan(format!(
                "the state of {name} has no column {column}; choose one below {columns}"
            )),
            // Each column's call would compute it for itself.
            Some(_) if columns > 1 && self.exprs().any(TypedExpr::is_volatile) => {
                let cause = format!("a partial {name} cannot call a volatile function");
                Error::Unsupported(format!("{cause}; compute that in a projection first"))
            }
            _ => return Ok(()),
        })
    }

    fn check_types(&self) -> Result<()> {
        let wanted: Vec<_> = match self.phase.reads_states() {
            true => self.function.state_fields().iter().map(|it| plain(it.data_type())).collect(),
            false => self.function.argument_types().iter().map(plain).collect(),
        };
        let given: Vec<_> = self.arguments.iter().map(|it| plain(it.data_type())).collect();
        if given == wanted {
            return Ok(());
        }
        let list = |types: Vec<&DataType>| {
            Vec::from_iter(types.iter().map(|it| it.to_string())).join(", ")
        };
        let cause =
            format!("this {} reads ({}) and is given ({})", self.name(), list(wanted), list(given));
        Err(Error::InvalidPlan(format!("{cause}; cast its input to those types")))
    }
}
