//! DataFusion's logical plans, as the core's planner of DML builds them.

use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, JoinType, ScalarValue};
use datafusion::logical_expr::utils::{conjunction, disjunction, split_conjunction};
use datafusion::logical_expr::{Case, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, lit};
use photic::JoinKind;
use photic::host::{DmlPlan, PRIVATE_PREFIX, Term};

use crate::embed::rewrite::decorrelate::references::is_subquery;
use crate::embed::rewrite::nodes;
use crate::sql::error::Error;

#[derive(Clone)]
pub(super) struct HostPlan(pub(super) LogicalPlan);

impl DmlPlan for HostPlan {
    type Expr = Expr;
    type Error = Error;

    fn fields(&self) -> &Fields {
        self.0.schema().fields()
    }

    fn join(self, source: Self, kind: JoinKind, on: Expr) -> Result<Self, Error> {
        let kind = if kind == JoinKind::Inner { JoinType::Inner } else { JoinType::Right };
        Ok(Self(LogicalPlan::Join(nodes::join(self.0, source.0, kind, [on])?)))
    }

    fn filter(self, conditions: Vec<Expr>) -> Result<Self, Error> {
        Ok(Self(nodes::filter(self.0, disjunction(conditions))?))
    }

    fn extend(self, value: Expr) -> Result<Self, Error> {
        Ok(Self(nodes::extend(self.0, vec![value.alias(format!("{PRIVATE_PREFIX}clause"))])?))
    }

    fn project(self, values: Vec<Expr>) -> Result<Self, Error> {
        let named = (0..).zip(values).map(|(at, it)| it.alias(format!("{PRIVATE_PREFIX}{at}")));
        Ok(Self(LogicalPlanBuilder::from(self.0).project(named)?.build()?))
    }

    fn expr(&self, term: Term<Expr>) -> Result<Expr, Error> {
        let column = |at| Expr::Column(Column::from(self.0.schema().qualified_field(at)));
        Ok(match term {
            Term::Column(at) => column(at),
            Term::Literal(value) if value.is_null() => lit(ScalarValue::Null),
            Term::Literal(value) => lit(ScalarValue::try_from_array(&value.to_array()?, 0)?),
            Term::IsNull(at) => column(at).is_null(),
            Term::IsNotNull(at) => column(at).is_not_null(),
            Term::Equals(at, value) => column(at).eq(lit(value)),
            Term::Case(branches) => {
                let branches = branches.into_iter().map(|(when, then)| (when.into(), then.into()));
                Expr::Case(Case::new(None, branches.collect(), None))
            }
        })
    }

    fn type_of(&self, value: &Expr) -> DataType {
        value.get_type(self.0.schema()).unwrap_or(DataType::Null)
    }

    fn columns_read(&self, value: &Expr) -> Vec<usize> {
        let columns = value.column_refs().into_iter();
        columns.filter_map(|column| self.0.schema().maybe_index_of_column(column)).collect()
    }

    /// We cast a value before the writer has it, and that must not fail for other rows.
    fn is_harmless(&self, value: &Expr, column: &Field) -> bool {
        let (from, to) = (self.type_of(value), column.data_type());
        let needs_no_cast = from == *to || from.is_string() && to.is_string();
        from == DataType::Null || matches!(value, Expr::Column(_)) && needs_no_cast
    }

    fn repeatable_part(condition: &Expr) -> Option<Expr> {
        let is_unrepeatable = |node: &Expr| Ok(is_subquery(node) || node.is_volatile_node());
        let terms = split_conjunction(condition).into_iter();
        conjunction(terms.take_while(|it| matches!(it.exists(is_unrepeatable), Ok(false))).cloned())
    }
}
