//! User-defined aggregates (UDAFs) over Arrow arrays.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Vector};
use photic_kernels::{Error, Result};

use super::accumulator::{Accumulator, GroupIds};
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use crate::typed::TypedExpr;
use crate::types::plain;

/// An aggregate that keeps a Rust value for each group, for [`AggregateFunction::from_arrow`].
///
/// Photic does the grouping, DISTINCT, FILTER, threads, spilling and phases. Arguments arrive with
/// their NULLs and without dictionary encoding, in no set order.
pub trait ArrowAggregate: Send + Sync + 'static {
    /// What is kept for one group. The default stands for no rows.
    type State: Default + Send;

    /// What `EXPLAIN` and errors call the aggregate.
    fn name(&self) -> &str;

    /// The type of the result for these arguments, or why they will not do.
    fn return_type(&self, arguments: &[DataType]) -> Result<DataType>;

    /// The columns that states are written as, for arguments of these types.
    fn state_fields(&self, arguments: &[DataType]) -> Vec<Field>;

    /// Adds each `row` of `arguments` to `states[groups[row]]`.
    fn update(
        &self,
        states: &mut [Self::State],
        groups: &[usize],
        arguments: &[ArrayRef],
    ) -> Result<()>;

    /// Adds each `row` of the state `columns` to `states[groups[row]]`.
    fn merge(
        &self,
        states: &mut [Self::State],
        groups: &[usize],
        columns: &[ArrayRef],
    ) -> Result<()>;

    /// Writes states as the columns that `fields` describe, a row for each.
    fn to_columns(&self, states: Vec<Self::State>, fields: &[Field]) -> Result<Vec<ArrayRef>>;

    /// The result for each row of the state `columns`.
    fn finish(&self, columns: &[ArrayRef]) -> Result<ArrayRef>;

    /// The bytes that a state owns on the heap, so that they count against the memory limit. It is
    /// asked often, and should not walk the state.
    fn heap_bytes(&self, _state: &Self::State) -> usize {
        0
    }
}

impl AggregateFunction {
    /// The entry for `aggregate`. It promises nothing until it is told to.
    pub fn from_arrow(aggregate: impl ArrowAggregate) -> Self {
        let (name, aggregate) = (aggregate.name().to_owned(), Arc::new(aggregate));
        Self::new(&name, "...", "A user-defined aggregate.", move |arguments| {
            implement(aggregate.clone(), arguments).map(Some)
        })
    }
}

/// How `aggregate` is computed for these arguments.
pub(super) fn implement<A: ArrowAggregate>(
    aggregate: Arc<A>,
    arguments: &[TypedExpr],
) -> Result<Implementation> {
    let arguments: Vec<_> = arguments.iter().map(|it| plain(it.data_type()).clone()).collect();
    let result = Field::new("result", aggregate.return_type(&arguments)?, true);
    let fields = aggregate.state_fields(&arguments);
    let call = Arc::new(Call { aggregate, arguments, fields, result });
    let shared = call.clone();
    let state = AggregateState::new(call.fields.clone(), move || {
        Box::new(Adapter { call: shared.clone(), states: Vec::new(), heap_bytes: 0 })
    });
    Ok(Implementation::new(call.result.data_type().clone(), [state], move |cx, state| {
        let results = call.aggregate.finish(&call.export(cx, state)?)?;
        call.import(cx, &results, &call.result, state[0].len())
    }))
}

/// The aggregate, for arguments of known types.
struct Call<A> {
    aggregate: Arc<A>,
    arguments: Vec<DataType>,
    fields: Vec<Field>,
    result: Field,
}

impl<A: ArrowAggregate> Call<A> {
    fn export(&self, cx: &Context, state: &[Flat]) -> Result<Vec<ArrayRef>> {
        state.iter().zip(&self.fields).map(|(it, field)| it.export(cx, field.data_type())).collect()
    }

    /// Kernels trust a plan's types, so an aggregate that breaks its word is stopped here.
    fn import(&self, cx: &Context, array: &ArrayRef, field: &Field, rows: usize) -> Result<Flat> {
        let (given, wanted, name) = (array.data_type(), field.data_type(), field.name());
        if given != wanted || array.len() != rows {
            return Err(self.broke_its_word(format!(
                "{} of {given} for {rows} of {wanted} in `{name}`",
                array.len()
            )));
        } else if !field.is_nullable() && array.logical_null_count() > 0 {
            return Err(self.broke_its_word(format!("a NULL in `{name}`")));
        }
        Flat::import(cx, array)
    }

    fn broke_its_word(&self, gave: String) -> Error {
        let cause = format!("aggregate `{}` gave {gave}", self.aggregate.name());
        Error::InvalidValue(format!("{cause}; make its arrays match the types that it declares"))
    }
}

struct Adapter<A: ArrowAggregate> {
    call: Arc<Call<A>>,
    states: Vec<A::State>,
    /// How much the states have grown on the heap.
    heap_bytes: usize,
}

impl<A: ArrowAggregate> Adapter<A> {
    /// Lets `change` add rows to `groups`, and measures how their states grow.
    fn add(
        &mut self,
        groups: &GroupIds,
        change: impl FnOnce(&A, &mut [A::State], &[usize]) -> Result<()>,
    ) -> Result<()> {
        self.states.resize_with(groups.count(), Default::default);
        let (aggregate, mut touched) = (&*self.call.aggregate, Vec::new());
        let groups: Vec<_> = groups.ids().iter().map(|&id| id as usize).collect();
        if std::mem::needs_drop::<A::State>() {
            touched.clone_from(&groups);
            touched.sort_unstable();
            touched.dedup();
        }
        let bytes = |states: &[A::State]| -> usize {
            touched.iter().map(|&group| aggregate.heap_bytes(&states[group])).sum()
        };
        let before = bytes(&self.states);
        change(aggregate, &mut self.states, &groups)?;
        self.heap_bytes = (self.heap_bytes + bytes(&self.states)).saturating_sub(before);
        Ok(())
    }
}

impl<A: ArrowAggregate> Accumulator for Adapter<A> {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let arrays = arguments.iter().zip(&self.call.arguments);
        let arrays = arrays.map(|(values, data_type)| values.flatten(cx)?.export(cx, data_type));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        self.add(groups, |aggregate, states, groups| aggregate.update(states, groups, &arrays))
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        let columns = self.call.export(cx, state)?;
        self.add(groups, |aggregate, states, groups| aggregate.merge(states, groups, &columns))
    }

    fn into_state(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        let Self { call, mut states, .. } = *self;
        states.resize_with(groups, Default::default);
        let columns = call.aggregate.to_columns(states, &call.fields)?;
        if columns.len() != call.fields.len() {
            return Err(call.broke_its_word(format!(
                "{} columns for {}",
                columns.len(),
                call.fields.len()
            )));
        }
        for (column, field) in columns.iter().zip(&call.fields) {
            out.push(call.import(cx, column, field, groups)?);
        }
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        // Writing the states as columns copies them.
        2 * (self.heap_bytes + size_of_val(&self.states[..]))
    }
}
