//! Struct fields, named regardless of case.
//!
//! Which spelling is right depends on the struct's type, so this happens as DataFusion plans.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, Result, ScalarValue, TableReference};
use datafusion::functions::core::get_field;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawFieldAccessExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess, lit};
use photic::txlog::same_name;

/// Goes ahead of DataFusion's own planners.
#[derive(Debug)]
pub(super) struct StructFields;

impl ExprPlanner for StructFields {
    fn plan_compound_identifier(
        &self,
        column: &Field,
        qualifier: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let mut expr = Expr::Column(Column::new(qualifier.cloned(), column.name()));
        let mut parent = Some(column);
        for name in names {
            parent = parent.and_then(|parent| field(parent.data_type(), name));
            expr = get_field().call(vec![expr, lit(parent.map_or(name, Field::name))]);
        }
        Ok(PlannerResult::Planned(expr))
    }

    fn plan_field_access(
        &self,
        mut access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        if let GetFieldAccess::NamedStructField { name } = &mut access.field_access
            && let Ok(parent) = access.expr.get_type(schema)
            && let Some(found) = name.try_as_str().flatten().and_then(|name| field(&parent, name))
        {
            *name = ScalarValue::from(found.name().as_str());
        }
        Ok(PlannerResult::Original(access))
    }
}

/// The field with exactly this name, or else with this name in another case.
fn field<'a>(parent: &'a DataType, name: &str) -> Option<&'a Field> {
    let DataType::Struct(fields) = parent else { return None };
    let exact = fields.iter().find(|field| field.name() == name);
    exact.or_else(|| fields.iter().find(|field| same_name(field.name(), name))).map(|it| &**it)
}
