//! One entry of the registry of aggregates, and that entry bound to its arguments.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Layout};
use photic_kernels::{Error, Result, sql_type};

use super::implementation::{AggregateState, Implementation, Rollup};
use crate::registry::Flavor;
use crate::scalar::Scalar;
use crate::typed::TypedExpr;

type Implement = dyn Fn(&[TypedExpr]) -> Result<Option<Implementation>> + Send + Sync;

/// An aggregate function. Clones are cheap, and equal to each other and to nothing else.
#[derive(Clone)]
pub struct AggregateFunction(Arc<Entry>);

#[derive(Clone)]
struct Entry {
    names: Vec<String>,
    parameters: String,
    summary: String,
    flavor: Option<Flavor>,
    properties: AggregateProperties,
    implement: Arc<Implement>,
}

/// What an aggregate promises. The default promises nothing, which is always safe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AggregateProperties {
    /// A row with a NULL argument has no effect.
    pub skips_nulls: bool,
    /// A repeated row has no effect, so DISTINCT has none.
    pub ignores_duplicates: bool,
    /// Rows in another order give the same result, floats' rounding aside, so ORDER BY has no effect.
    pub ignores_order: bool,
    /// The result is the number of rows in which no argument is NULL.
    pub counts_rows: bool,
}

impl AggregateFunction {
    /// An aggregate that is called as `name(parameters)`, and that `summary` describes in a line.
    ///
    /// `implement` says how to compute it, or None if it cannot take those arguments. Its result may
    /// depend on their types, and on the values of those that are literals.
    pub fn new(
        name: &str,
        parameters: &str,
        summary: &str,
        implement: impl Fn(&[TypedExpr]) -> Result<Option<Implementation>> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Entry {
            names: vec![name.into()],
            parameters: parameters.into(),
            summary: summary.into(),
            flavor: None,
            properties: AggregateProperties::default(),
            implement: Arc::new(implement),
        }))
    }

    fn changed(mut self, change: impl FnOnce(&mut Entry)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Gives it other names as well.
    #[must_use]
    pub fn aliases(self, names: &[&str]) -> Self {
        self.changed(|entry| entry.names.extend(names.iter().map(|&name| name.into())))
    }

    /// Promises [`AggregateProperties::skips_nulls`].
    #[must_use]
    pub fn skips_nulls(self) -> Self {
        self.changed(|entry| entry.properties.skips_nulls = true)
    }

    /// Promises [`AggregateProperties::ignores_duplicates`].
    #[must_use]
    pub fn ignores_duplicates(self) -> Self {
        self.changed(|entry| entry.properties.ignores_duplicates = true)
    }

    /// Promises [`AggregateProperties::ignores_order`].
    #[must_use]
    pub fn ignores_order(self) -> Self {
        self.changed(|entry| entry.properties.ignores_order = true)
    }

    /// Promises [`AggregateProperties::counts_rows`].
    #[must_use]
    pub fn counts_rows(self) -> Self {
        self.changed(|entry| entry.properties.counts_rows = true)
    }

    pub(super) fn of_flavor(self, flavor: Flavor) -> Self {
        self.changed(|entry| entry.flavor = Some(flavor))
    }

    /// What `EXPLAIN` and errors call it.
    pub fn name(&self) -> &str {
        &self.0.names[0]
    }

    /// Its name, and then its aliases.
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// How a call is written, as `sum(number)`.
    pub fn usage(&self) -> String {
        format!("{}({})", self.name(), self.0.parameters)
    }

    /// What it gives, in a line.
    pub fn summary(&self) -> &str {
        &self.0.summary
    }

    /// Whose entry it is, if it is built in.
    pub fn flavor(&self) -> Option<Flavor> {
        self.0.flavor
    }

    /// What it promises.
    pub fn properties(&self) -> AggregateProperties {
        self.0.properties
    }

    /// Checks that it takes `arguments`, and chooses its result type, states and kernels.
    pub fn bind(&self, arguments: &[TypedExpr]) -> Result<BoundAggregate> {
        let argument_types: Vec<_> = arguments.iter().map(|it| it.data_type().clone()).collect();
        let Some(implementation) = (self.0.implement)(arguments)? else {
            let types: Vec<_> = argument_types.iter().map(sql_type).collect();
            let given = if types.is_empty() { "no argument".into() } else { types.join(", ") };
            let cause = format!("{} cannot take {given}", self.name());
            return Err(Error::InvalidPlan(format!("{cause}; call it as {}", self.usage())));
        };
        let fields = implementation.states.iter().flat_map(AggregateState::fields);
        let state_fields: Vec<_> = fields.cloned().collect();
        if state_fields.is_empty() {
            let cause = format!("{} has no state", self.name());
            return Err(Error::InvalidPlan(format!("{cause}; give it at least one column")));
        }
        Ok(BoundAggregate(Arc::new(Bound {
            function: self.clone(),
            literals: arguments.iter().map(|it| it.as_literal().cloned()).collect(),
            argument_types,
            state_fields,
            implementation,
        })))
    }
}

impl PartialEq for AggregateFunction {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for AggregateFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.usage())
    }
}

/// An aggregate function for arguments of known types. Clones are cheap.
#[derive(Clone)]
pub struct BoundAggregate(Arc<Bound>);

struct Bound {
    function: AggregateFunction,
    argument_types: Vec<DataType>,
    literals: Vec<Option<Scalar>>,
    state_fields: Vec<Field>,
    implementation: Implementation,
}

impl BoundAggregate {
    /// The entry that was bound.
    pub fn function(&self) -> &AggregateFunction {
        &self.0.function
    }

    /// The types of the arguments that it was bound to.
    pub fn argument_types(&self) -> &[DataType] {
        &self.0.argument_types
    }

    /// The type of the result.
    pub fn result_type(&self) -> &DataType {
        &self.0.implementation.result_type
    }

    /// What it keeps for each group.
    pub fn states(&self) -> &[AggregateState] {
        &self.0.implementation.states
    }

    /// The columns of all its states, one state after another.
    pub fn state_fields(&self) -> &[Field] {
        &self.0.state_fields
    }

    /// How its results for parts of a group combine into the group's, if they do.
    pub fn rollup(&self) -> Option<Rollup> {
        self.0.implementation.rollup
    }

    /// The result of each group, from the state columns that its accumulators gave.
    pub fn finish(&self, cx: &Context, state: &[Flat]) -> Result<Flat> {
        (self.0.implementation.finish)(cx, state)
    }

    /// Whether its state is a list or the like, which grows with its group's rows.
    pub fn is_holistic(&self) -> bool {
        self.state_fields().iter().any(|field| Layout::of(field.data_type()) == Layout::Opaque)
    }

    /// The result for each of `frames` of `values`, its first argument, if it has a better way than
    /// to take each frame as a group. Neither their starts nor their ends may go down.
    pub fn of_frames(
        &self,
        cx: &Context,
        values: &Flat,
        frames: &[Range<u32>],
    ) -> Option<Result<Flat>> {
        Some(self.0.implementation.of_frames.as_ref()?(cx, values, frames))
    }

    /// The result for no rows, such as zero for a count.
    pub fn empty_result(&self) -> Result<Scalar> {
        let (cx, mut columns) = (Context::default(), Vec::new());
        for state in self.states() {
            state.accumulator().into_state(&cx, 1, &mut columns)?;
        }
        Ok(Scalar::new(self.result_type().clone(), self.finish(&cx, &columns)?.value(0)))
    }
}

impl PartialEq for BoundAggregate {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        a.function == b.function && a.argument_types == b.argument_types && a.literals == b.literals
    }
}

impl fmt::Debug for BoundAggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.function().name(), self.argument_types())
    }
}
