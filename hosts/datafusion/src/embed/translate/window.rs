//! Window functions.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions_window::all_default_window_functions;
use datafusion::logical_expr::expr::{
    AggregateFunctionParams, NullTreatment, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::{
    self, Expr, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, WindowUDF,
};
use photic_expr::{Binder, Dialect, Scalar, TypedExpr, Value, fixed_span, plain};
use photic_plan::{Frame, FrameBound, FrameUnit, Node, Operands, Plan, Window, WindowCall};

use super::aggregate::{function, unaliased};
use super::attempt::{Attempt, decline};
use super::scalar_ops::{cast, repeatable};
use super::translator::Translator;

static BUILT_IN: LazyLock<Vec<Arc<WindowUDF>>> = LazyLock::new(all_default_window_functions);

impl Translator<'_> {
    /// Whether Photic has the window function that `expr` calls.
    pub(crate) fn has_window_function(expr: &Expr) -> bool {
        let Expr::WindowFunction(call) = unaliased(expr) else { return false };
        match &call.fun {
            WindowFunctionDefinition::AggregateUDF(udaf) => function(udaf).is_some(),
            WindowFunctionDefinition::WindowUDF(udwf) => BUILT_IN.contains(udwf),
        }
    }

    pub(super) fn window(&mut self, node: &logical_expr::Window, mut input: Plan) -> Attempt<Plan> {
        let calls = node.window_expr.iter().map(|expr| match unaliased(expr) {
            Expr::WindowFunction(call) => Ok(&**call),
            other => decline(format!("{other} is not a window function")),
        });
        let (calls, schema) = (calls.collect::<Attempt<Vec<_>>>()?, node.input.schema());
        let share_sort = |a: &&WindowFunction, b: &&WindowFunction| {
            a.params.partition_by == b.params.partition_by && a.params.order_by == b.params.order_by
        };
        for calls in calls.chunk_by(share_sort) {
            let (mut operands, mut window) = (Operands::new(input), Window::default());
            let WindowFunctionParams { partition_by, order_by, .. } = &calls[0].params;
            for key in partition_by.iter().filter(|key| key.as_literal().is_none()) {
                window.partition.push(operands.key(self.expr(key, schema)?)?);
            }
            let mut first_key = None;
            for key in order_by {
                let expr = self.expr(&key.expr, schema)?;
                window.order.push(operands.sort_key(expr.clone(), !key.asc, key.nulls_first)?);
                first_key.get_or_insert((expr, key.asc));
            }
            for call in calls {
                let frame = frame(&call.params.window_frame, first_key.as_ref(), &mut operands)?;
                window.calls.push(self.window_call(call, frame, schema, &mut operands)?);
            }
            input = operands.under(|input| Node::Window { input, window })?;
        }
        Ok(input)
    }

    fn window_call(
        &mut self,
        call: &WindowFunction,
        frame: Frame,
        schema: &DFSchema,
        operands: &mut Operands,
    ) -> Attempt<WindowCall> {
        let WindowFunctionParams { args, filter, null_treatment, distinct, .. } =
            call.params.clone();
        let name = match &call.fun {
            WindowFunctionDefinition::AggregateUDF(udaf) => {
                let call = AggregateFunctionParams {
                    args,
                    distinct,
                    filter,
                    order_by: Vec::new(),
                    null_treatment,
                };
                return Ok(WindowCall::Aggregate(
                    operands.aggregate(self.aggregate_call(udaf, &call, schema)?)?,
                    frame,
                ));
            }
            WindowFunctionDefinition::WindowUDF(it)
                if BUILT_IN.contains(it) && filter.is_none() && !distinct =>
            {
                it.name()
            }
            WindowFunctionDefinition::WindowUDF(it) => {
                return decline(format!("Photic has no such {}", it.name()));
            }
        };
        let (args, ignores_nulls) =
            (self.exprs(&args, schema)?, null_treatment == Some(NullTreatment::IgnoreNulls));
        let mut nth = |value: &TypedExpr, n| WindowCall::NthValue {
            value: operands.column(value.clone()),
            n,
            ignores_nulls,
            frame,
        };
        Ok(match (name, &args[..]) {
            ("row_number", _) => WindowCall::RowNumber,
            ("rank", _) => WindowCall::Rank,
            ("dense_rank", _) => WindowCall::DenseRank,
            ("percent_rank", _) => WindowCall::PercentRank,
            ("cume_dist", _) => WindowCall::CumeDist,
            ("ntile", [buckets]) => WindowCall::Ntile(integer(buckets)?.try_into()?),
            ("first_value", [value]) => nth(value, 1),
            ("last_value", [value]) => nth(value, -1),
            ("nth_value", [value, n]) => nth(value, integer(n)?),
            ("lead" | "lag", [value, rest @ ..]) => {
                let rows = rest.first().map_or(Ok(1), integer)?;
                let default =
                    rest.get(1).filter(|it| it.as_literal().is_none_or(|it| !it.is_null()));
                let typed =
                    default.filter(|_| value.data_type().is_null()).unwrap_or(value).data_type();
                WindowCall::Lead {
                    value: operands.column(cast(value.clone(), typed)?),
                    offset: if name == "lag" { rows.saturating_neg() } else { rows },
                    default: default
                        .map(|it| cast(it.clone(), typed))
                        .transpose()?
                        .map(|it| operands.column(it)),
                    ignores_nulls,
                }
            }
            _ => return decline(format!("Photic has no such {name}")),
        })
    }
}

fn integer(expr: &TypedExpr) -> Attempt<i64> {
    match expr.as_literal().map(Scalar::value) {
        Some(&Value::Int(int)) if expr.data_type().is_integer() => Ok(int.try_into()?),
        _ => decline("a count of rows is not a constant integer"),
    }
}

/// `key` is the window's first sort key, and whether that ascends.
fn frame(
    frame: &logical_expr::WindowFrame,
    key: Option<&(TypedExpr, bool)>,
    operands: &mut Operands,
) -> Attempt<Frame> {
    let unit = match frame.units {
        WindowFrameUnits::Rows => FrameUnit::Rows,
        WindowFrameUnits::Range => FrameUnit::Range,
        WindowFrameUnits::Groups => FrameUnit::Groups,
    };
    let mut bound = |bound: &WindowFrameBound| -> Attempt<_> {
        let (offset, follows): (&ScalarValue, _) = match bound {
            WindowFrameBound::CurrentRow => return Ok(FrameBound::Offset(0)),
            WindowFrameBound::Preceding(offset) => (offset, false),
            WindowFrameBound::Following(offset) => (offset, true),
        };
        let offset = Scalar::from_array(&offset.to_array()?, 0)?;
        let signed = |units: i128| FrameBound::Offset(if follows { units } else { -units });
        Ok(match (offset.value(), key.filter(|_| unit == FrameUnit::Range)) {
            (Value::Null, _) => FrameBound::Unbounded,
            (&Value::Int(units), key)
                if key.is_none_or(|(key, _)| in_one_unit(key.data_type(), offset.data_type())) =>
            {
                signed(units)
            }
            (_, Some((key, _))) if let Some(units) = fixed_span(key.data_type(), &offset) => {
                signed(units)
            }
            (_, Some((key, ascends))) => {
                let terms = vec![repeatable(key)?.clone(), TypedExpr::literal(offset)];
                let limit = Dialect::datafusion()
                    .call(if follows == *ascends { "+" } else { "-" }, terms)?;
                FrameBound::Reaches(operands.column(cast(limit, key.data_type())?))
            }
            _ => return decline("a frame's offset is not a number"),
        })
    };
    Ok(Frame { unit, start: bound(&frame.start_bound)?, end: bound(&frame.end_bound)? })
}

fn in_one_unit(key: &DataType, offset: &DataType) -> bool {
    plain(key) == offset || plain(key).is_integer() && offset.is_integer()
}
