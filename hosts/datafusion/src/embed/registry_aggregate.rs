//! An aggregate of Photic's registry as one of DataFusion's, so that it can plan a call, and run
//! one in an operator of its own.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{DFSchema, Result, ScalarValue, not_impl_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, ExprSchemable, Signature,
};
use parking_lot::Mutex;
use photic_expr::aggregates::{self, BoundAggregate, GroupIds};
use photic_expr::{Dialect, Flavor, Scalar, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Vector};

use super::distinct_rows::DistinctRows;
use super::error::to_host;
use super::registry_function::ANY_ARGUMENTS;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegistryAggregate {
    name: String,
    flavor: Flavor,
    /// Each argument after the first that is a constant. DataFusion tells only their types.
    constants: Vec<Option<ScalarValue>>,
    /// The result for no rows, if this is for one call.
    empty_result: Option<ScalarValue>,
}

impl RegistryAggregate {
    pub(crate) fn udaf(name: &str) -> AggregateUDF {
        Self::new(name, Flavor::DataFusion).into()
    }

    /// Spark's aggregate, for the call with these `arguments` alone.
    pub(crate) fn of_spark(
        name: &str,
        arguments: &[Expr],
        schema: &DFSchema,
    ) -> Result<AggregateUDF> {
        let constants = arguments.iter().skip(1).map(|it| it.as_literal().cloned()).collect();
        let function = Self { constants, ..Self::new(name, Flavor::SparkAnsi) };
        let types = arguments.iter().map(|it| it.get_type(schema)).collect::<Result<Vec<_>>>()?;
        let empty = function.bind(&types)?.empty_result().and_then(|it| it.to_array());
        let empty_result = Some(ScalarValue::try_from_array(&empty.map_err(to_host)?, 0)?);
        Ok(Self { empty_result, ..function }.into())
    }

    fn new(name: &str, flavor: Flavor) -> Self {
        Self { name: name.into(), flavor, constants: Vec::new(), empty_result: None }
    }

    pub(crate) fn dialect(&self) -> Dialect {
        Dialect::of(self.flavor)
    }

    fn bind<'a>(&self, types: impl IntoIterator<Item = &'a DataType>) -> Result<BoundAggregate> {
        let argument = |(at, data_type): (usize, &DataType)| {
            let Some(Some(constant)) = at.checked_sub(1).and_then(|at| self.constants.get(at))
            else {
                return Ok(TypedExpr::column(at, data_type.clone()));
            };
            Scalar::from_array(&constant.to_array()?, 0).map(TypedExpr::literal).map_err(to_host)
        };
        let arguments = types.into_iter().enumerate().map(argument).collect::<Result<Vec<_>>>()?;
        self.dialect().aggregate(&self.name).and_then(|it| it.bind(&arguments)).map_err(to_host)
    }
}

impl AggregateUDFImpl for RegistryAggregate {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(self.bind(arguments)?.result_type().clone())
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        if let Some(known) = &self.empty_result {
            return Ok(known.clone());
        }
        match self.bind([data_type]).map(|it| it.empty_result()?.to_array()) {
            Ok(value) => ScalarValue::try_from_array(&value.map_err(to_host)?, 0),
            Err(_) => data_type.try_into(),
        }
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        if call.is_distinct {
            let list = |(at, it): (usize, &FieldRef)| {
                let item = Field::new_list_field(it.data_type().clone(), true);
                Arc::new(Field::new_list(format!("{}[distinct {at}]", call.name), item, true))
            };
            return Ok(call.input_fields.iter().enumerate().map(list).collect());
        }
        let function = self.bind(call.input_fields.iter().map(|field| field.data_type()))?;
        let fields = function.state_fields().iter();
        Ok(fields
            .map(|it| Arc::new(it.clone().with_name(format!("{}[{}]", call.name, it.name()))))
            .collect())
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if !call.order_bys.is_empty() {
            return not_impl_err!("{} takes no ORDER BY; leave that out", self.name);
        }
        let types = Vec::from_iter(call.expr_fields.iter().map(|field| field.data_type().clone()));
        let function = self.bind(&types)?;
        let start = move || -> Box<dyn Accumulator> {
            let states = function.states().iter().map(|state| state.accumulator()).collect();
            Box::new(OneGroup { function: function.clone(), states: Mutex::new(states) })
        };
        Ok(if call.is_distinct {
            Box::new(DistinctRows::new(types, Box::new(start)))
        } else {
            start()
        })
    }
}

struct OneGroup {
    function: BoundAggregate,
    /// The lock is only because the host asks for `Sync`.
    states: Mutex<Vec<Box<dyn aggregates::Accumulator>>>,
}

impl OneGroup {
    fn merge(&mut self, cx: &Context, mut columns: &[Flat]) -> photic_kernels::Result<()> {
        let groups = GroupIds::single(cx, columns[0].len());
        for (accumulator, state) in self.states.get_mut().iter_mut().zip(self.function.states()) {
            let own;
            (own, columns) = columns.split_at(state.fields().len());
            accumulator.merge(cx, &groups, own)?;
        }
        Ok(())
    }

    /// The columns of the states, which stay as they are.
    fn columns(&mut self, cx: &Context) -> photic_kernels::Result<Vec<Flat>> {
        let mut columns = Vec::new();
        for (accumulator, state) in self.states.get_mut().iter_mut().zip(self.function.states()) {
            std::mem::replace(accumulator, state.accumulator()).into_state(cx, 1, &mut columns)?;
        }
        self.merge(cx, &columns).map(|()| columns)
    }
}

fn scalar(cx: &Context, column: &Flat, data_type: &DataType) -> Result<ScalarValue> {
    ScalarValue::try_from_array(&column.export(cx, data_type).map_err(to_host)?, 0)
}

fn import(cx: &Context, arrays: &[ArrayRef]) -> Result<Vec<Flat>> {
    arrays.iter().map(|array| Flat::import(cx, array).map_err(to_host)).collect()
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let cx = Context::default();
        let (groups, values) = (GroupIds::single(&cx, values[0].len()), import(&cx, values)?);
        let values: Vec<_> = values.into_iter().map(Vector::from).collect();
        self.states
            .get_mut()
            .iter_mut()
            .try_for_each(|state| state.update(&cx, &groups, &values))
            .map_err(to_host)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let cx = Context::default();
        self.merge(&cx, &import(&cx, states)?).map_err(to_host)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let cx = Context::default();
        let columns = self.columns(&cx).map_err(to_host)?;
        columns
            .iter()
            .zip(self.function.state_fields())
            .map(|(column, it)| scalar(&cx, column, it.data_type()))
            .collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let cx = Context::default();
        let result = self.columns(&cx).and_then(|columns| self.function.finish(&cx, &columns));
        scalar(&cx, &result.map_err(to_host)?, self.function.result_type())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.states.lock().iter().map(|state| state.heap_bytes()).sum::<usize>()
    }
}

impl fmt::Debug for OneGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.function.fmt(f)
    }
}
