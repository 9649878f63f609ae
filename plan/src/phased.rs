//! An aggregation in phases, so that a shuffle can sit between them.
//!
//! ```text
//! rows --partial--> states --(merge--> states)--finish--> results
//! ```
//!
//! A row of states is the keys, then the values of any DISTINCT aggregates, then the state columns of
//! the others. Those values are further keys until the last phase, which takes out their repeats.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use photic_expr::{Expr, Op, Scalar, TypedExpr};

use crate::{Aggregate, AggregateCall, AggregateExpr, Error, Node, Plan, Result};

/// The phases of one aggregation. Each makes a plan, which may run in another process.
///
/// ```
/// use std::sync::Arc;
///
/// use photic_expr::col;
/// use photic_kernels::arrow::datatypes::{DataType, Field, Schema};
/// use photic_plan::{PhasedAggregate, Plan, avg};
///
/// let columns = [("city", DataType::Utf8), ("price", DataType::Float64)];
/// let schema = Schema::new(columns.map(|(name, of)| Field::new(name, of, true)).to_vec());
/// let sales = Plan::from_batches(Arc::new(schema), Vec::new())?;
///
/// let phases = PhasedAggregate::new(&sales, [col("city")], [avg(col("price")).alias("mean")])?;
/// let states = phases.partial(sales)?;
/// let names = states.schema().fields().iter().map(|field| field.name());
/// assert!(names.eq(["city", "mean.count", "mean.sum"]));
/// assert_eq!(phases.finish(states)?.schema().field(1).name(), "mean");
/// # Ok::<(), photic_plan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PhasedAggregate {
    input: SchemaRef,
    state: SchemaRef,
    output: SchemaRef,
    key_count: usize,
    /// Over the input: the keys and DISTINCT values, and the calls that return state columns.
    state_keys: Vec<TypedExpr>,
    partials: Vec<AggregateCall>,
    /// Over rows of states, one an aggregate.
    finals: Vec<AggregateCall>,
}

impl PhasedAggregate {
    /// The phases of [`input.aggregate(keys, aggregates)`](Plan::aggregate). Only the schema and the
    /// dialect of `input` matter.
    pub fn new(
        input: &Plan,
        keys: impl IntoIterator<Item = Expr>,
        aggregates: impl IntoIterator<Item = AggregateExpr>,
    ) -> Result<Self> {
        Self::of(&input.clone().aggregate(keys, aggregates)?)
    }

    /// The phases of the aggregation that is the last step of `plan`.
    pub fn of(plan: &Plan) -> Result<Self> {
        let Node::Aggregate(Aggregate { input, keys, calls }) = plan.node() else {
            let cause = format!("a plan that ends in a {} has no phases", plan.node().name());
            return Err(Error::InvalidPlan(format!("{cause}; give one that ends in an aggregate")));
        };
        let (key_fields, call_fields) = plan.schema().fields().split_at(keys.len());
        let mut fields: Vec<_> = key_fields.iter().map(|field| Field::clone(field)).collect();
        let mut add = |name: String, data_type: &DataType| {
            fields.push(Field::new(name, data_type.clone(), true));
            TypedExpr::column(fields.len() - 1, data_type.clone())
        };
        let (mut state_keys, mut partials, mut finals) = (keys.clone(), Vec::new(), calls.clone());

        let named = finals.iter_mut().zip(call_fields.iter().map(|field| field.name()));
        let (distinct, others): (Vec<_>, Vec<_>) =
            named.partition(|(call, _)| call.needs_deduplication());
        for (call, name) in distinct {
            let values = guarded_exprs(call)?;
            for (at, (expr, value)) in call.exprs_mut().zip(&values).enumerate() {
                *expr = add(format!("{name}.distinct{at}"), value.data_type());
            }
            state_keys.extend(values);
        }
        for (call, name) in others {
            partials.extend(call.partial()?);
            let state = call.function.state_fields().iter();
            let state =
                state.map(|field| add(format!("{name}.{}", field.name()), field.data_type()));
            *call = call.finish(state.collect())?;
        }
        Ok(Self {
            input: input.schema().clone(),
            state: Arc::new(Schema::new(fields)),
            output: plan.schema().clone(),
            key_count: keys.len(),
            state_keys,
            partials,
            finals,
        })
    }

    /// The columns that [`Self::partial`] and [`Self::merge`] return.
    pub fn state_schema(&self) -> &SchemaRef {
        &self.state
    }

    /// How many of the first state columns are the keys. Shuffle by those alone.
    pub fn key_count(&self) -> usize {
        self.key_count
    }

    /// The states of any part of the input's rows. FILTER is applied here.
    pub fn partial(&self, rows: Plan) -> Result<Plan> {
        check_columns(&rows, &self.input)?;
        aggregate(rows, self.state_keys.clone(), self.partials.clone(), &self.state)
    }

    /// Fewer rows of states that stand for the same input as `states`.
    pub fn merge(&self, states: Plan) -> Result<Plan> {
        check_columns(&states, &self.state)?;
        let keys = (0..self.state_keys.len()).map(|at| states.column(at)).collect();
        let mut calls = Vec::new();
        for call in self.finals.iter().filter(|call| call.phase.reads_states()) {
            calls.extend(call.partial()?);
        }
        aggregate(states, keys, calls, &self.state)
    }

    /// The results of the groups in `states`, which must hold every state of those groups.
    pub fn finish(&self, states: Plan) -> Result<Plan> {
        check_columns(&states, &self.state)?;
        let keys = (0..self.key_count).map(|at| states.column(at)).collect();
        aggregate(states, keys, self.finals.clone(), &self.output)
    }
}

/// The arguments and the filter of `call`, as expressions that may run on every row.
fn guarded_exprs(call: &AggregateCall) -> Result<Vec<TypedExpr>> {
    let Some(filter) = &call.filter else { return Ok(call.arguments.clone()) };
    if filter.is_volatile() {
        let cause =
            format!("a partial {} of DISTINCT values cannot have a volatile FILTER", call.name());
        return Err(Error::Unsupported(format!("{cause}; compute that in a projection first")));
    }
    let guarded = call.arguments.iter().map(|argument| {
        let data_type = photic_expr::plain(argument.data_type());
        let null = TypedExpr::literal(Scalar::null(data_type.clone()));
        TypedExpr::call(Op::Case, vec![filter.clone(), argument.clone(), null])?.cast(data_type)
    });
    guarded.chain([Ok(filter.clone())]).collect()
}

fn aggregate(
    input: Plan,
    keys: Vec<TypedExpr>,
    calls: Vec<AggregateCall>,
    schema: &SchemaRef,
) -> Result<Plan> {
    Plan::new(Node::Aggregate(Aggregate { input, keys, calls }))?.with_schema(schema.clone())
}

fn check_columns(plan: &Plan, wanted: &Schema) -> Result<()> {
    if plan.data_types().eq(wanted.fields().iter().map(|field| field.data_type())) {
        return Ok(());
    }
    let types = |schema: &Schema| {
        Vec::from_iter(schema.fields().iter().map(|it| it.data_type().to_string())).join(", ")
    };
    let cause =
        format!("this phase reads ({}) and is given ({})", types(wanted), types(plan.schema()));
    Err(Error::InvalidPlan(format!("{cause}; give it those columns, in that order")))
}
