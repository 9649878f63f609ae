//! An expression that the host evaluates for us, on just the rows that need it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, plan_datafusion_err};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use photic_kernels::expr::{Op, ScalarFunction, TypedExpr};
use photic_kernels::{Error, Result};

use super::Attempt;
use crate::host_input::conformed;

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
        let name = format!("argument{}", self.fields.len());
        let metadata = expr.to_field(schema)?.1.metadata().clone();
        self.fields
            .push(Field::new(&name, value.data_type().clone(), true).with_metadata(metadata));
        self.values.push(value);
        Ok(Expr::Column(Column::new_unqualified(name)))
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
        Ok(TypedExpr::call(Op::Function(Arc::new(call)), values)?)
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
            arguments.to_vec(),
            &options,
        )?;
        let result = self.expr.evaluate(&batch).and_then(|value| value.into_array(rows));
        conformed(&result.map_err(Error::external)?, &self.data_type)
    }

    fn is_volatile(&self) -> bool {
        self.is_volatile
    }
}
