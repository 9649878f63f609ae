//! An expression that the host evaluates for us, on just the rows that need it.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{
    DataType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType, Field,
    Schema, SchemaRef,
};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DataFusionError, plan_datafusion_err};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use photic_expr::{Op, ScalarFunction, TypedExpr};
use photic_kernels::{Error, Result};

use super::arguments::{argument, with_plain_nans};
use super::attempt::Attempt;
use super::photic_call::PhoticCall;
use crate::embed::host_input::conformed;

/// A DataFusion expression over columns that are the call's arguments.
#[derive(Debug)]
pub(super) struct HostCall {
    name: String,
    expr: Arc<dyn PhysicalExpr>,
    arguments: SchemaRef,
    data_type: DataType,
    is_volatile: bool,
}

/// The arguments of a call in the making.
#[derive(Default)]
struct Arguments {
    fields: Vec<Field>,
    values: Vec<TypedExpr>,
}

impl Arguments {
    /// The column that stands in for `expr`, which we compute as `value`.
    fn add(
        &mut self,
        expr: &Expr,
        value: TypedExpr,
        schema: &DFSchema,
    ) -> datafusion::common::Result<Expr> {
        // The field's metadata may name an extension type that the function looks for.
        let metadata = expr.to_field(schema)?.1.metadata().clone();
        Ok(self.push(value, |field| field.with_metadata(metadata)))
    }

    /// A call back to us for `expr`, which the host makes on just the rows that need its `value`.
    fn add_lazily(
        &mut self,
        expr: &Expr,
        value: &TypedExpr,
        schema: &DFSchema,
    ) -> datafusion::common::Result<Expr> {
        let mut leaves = Vec::new();
        let value = value.replace(&mut |node| {
            matches!(node.op(), Op::Column(_) | Op::Parameter(_)).then(|| {
                let at = leaves.iter().position(|leaf| leaf == node).unwrap_or(leaves.len());
                leaves.resize(leaves.len().max(at + 1), node.clone());
                TypedExpr::column(at, node.data_type().clone())
            })
        });
        let args = leaves.into_iter().map(|leaf| self.push(leaf, |field| field)).collect();
        Ok(PhoticCall::of(value, expr, args, expr.to_field(schema)?.1))
    }

    fn push(&mut self, value: TypedExpr, describe: impl FnOnce(Field) -> Field) -> Expr {
        let column = argument(self.fields.len());
        self.fields.push(describe(Field::new(&column.name, value.data_type().clone(), true)));
        self.values.push(value);
        column.into()
    }
}

impl HostCall {
    /// A call for the root of `expr` alone, over its translated `children`. Constants stay in the
    /// host's expression, since many functions require or exploit them.
    pub(super) fn of_root(
        expr: &Expr,
        children: Vec<TypedExpr>,
        schema: &DFSchema,
        props: &ExecutionProps,
    ) -> Attempt<TypedExpr> {
        let (mut arguments, mut children) = (Arguments::default(), children.into_iter());
        let body = expr.clone().map_children(|child| match (children.next(), &child) {
            (None, _) | (_, Expr::Literal(..)) => Ok(Transformed::no(child)),
            // Computing the arguments first would run a branch on rows that do not take it.
            (Some(value), _) if expr.short_circuits() => {
                arguments.add_lazily(&child, &value, schema).map(Transformed::yes)
            }
            (Some(value), _) => arguments.add(&child, value, schema).map(Transformed::yes),
        })?;
        Self::call(&body.data, arguments, expr.get_type(schema)?, props)
    }

    /// A call for all of `expr`, over its columns and subqueries as `translate` gives them.
    pub(super) fn of_tree(
        expr: &Expr,
        translate: &mut dyn FnMut(&Expr) -> Attempt<TypedExpr>,
        schema: &DFSchema,
        props: &ExecutionProps,
    ) -> Attempt<TypedExpr> {
        let mut arguments = Arguments::default();
        let body = expr.clone().transform_down(|node| {
            if !matches!(node, Expr::Column(_) | Expr::ScalarSubquery(_)) {
                return Ok(Transformed::no(node));
            }
            let value = translate(&node).map_err(|why| plan_datafusion_err!("{}", why.0))?;
            Ok(Transformed::new(
                arguments.add(&node, value, schema)?,
                true,
                TreeNodeRecursion::Jump,
            ))
        })?;
        Self::call(&body.data, arguments, expr.get_type(schema)?, props)
    }

    fn call(
        body: &Expr,
        Arguments { fields, values }: Arguments,
        data_type: DataType,
        props: &ExecutionProps,
    ) -> Attempt<TypedExpr> {
        let name = match body {
            Expr::ScalarFunction(call) => call.name().to_owned(),
            Expr::BinaryExpr(binary) => binary.op.to_string(),
            other => other.variant_name().to_lowercase(),
        };
        let arguments = Arc::new(Schema::new(fields));
        let schema = DFSchema::try_from(arguments.clone())?;
        let expr = create_physical_expr(body, &schema, props, &Default::default())?;
        let (name, is_volatile) = (format!("host:{name}"), body.is_volatile());
        let call = Self { name, expr, arguments, data_type, is_volatile };
        Ok(TypedExpr::udf(Arc::new(call), values)?)
    }
}

impl ScalarFunction for HostCall {
    fn name(&self) -> &str {
        &self.name
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.data_type.clone())
    }

    fn invoke(&self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(
            self.arguments.clone(),
            arguments.iter().map(with_plain_nans).collect::<Result<_>>()?,
            &options,
        )?;
        let result = self.expr.evaluate(&batch).and_then(|value| value.into_array(rows));
        let result = conformed(&result.map_err(from_host)?, &self.data_type)?;
        if !fits_its_type(&result) {
            return Err(Error::Overflow {
                operation: "a function",
                data_type: self.data_type.clone(),
            });
        }
        Ok(result)
    }

    fn is_volatile(&self) -> bool {
        self.is_volatile
    }
}

/// Our own errors come back as they were, since the evaluator acts on a lack of memory.
fn from_host(error: DataFusionError) -> Error {
    match error {
        DataFusionError::External(cause) => match cause.downcast::<Error>() {
            Ok(ours) => *ours,
            Err(other) => Error::external(DataFusionError::External(other)),
        },
        other => Error::external(other),
    }
}

/// The host lets a decimal have more digits than its type.
fn fits_its_type(values: &ArrayRef) -> bool {
    fn fits<T: DecimalType>(values: &ArrayRef, precision: u8) -> bool {
        values.as_primitive::<T>().validate_decimal_precision(precision).is_ok()
    }
    match *values.data_type() {
        DataType::Decimal32(precision, _) => fits::<Decimal32Type>(values, precision),
        DataType::Decimal64(precision, _) => fits::<Decimal64Type>(values, precision),
        DataType::Decimal128(precision, _) => fits::<Decimal128Type>(values, precision),
        DataType::Decimal256(precision, _) => fits::<Decimal256Type>(values, precision),
        _ => true,
    }
}
