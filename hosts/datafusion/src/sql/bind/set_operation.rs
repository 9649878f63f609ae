//! `UNION`, `INTERSECT` and `EXCEPT`.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::{JoinType, NullEquality, Result, ScalarValue};
use datafusion::logical_expr::{
    Expr, ExprSchemable, Join, LogicalPlan, LogicalPlanBuilder, Projection, Union, lit,
};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion::sql::sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};
use photic_expr::Dialect;

use super::binder::Binder;
use super::scope::{Binding, Outer, Relation, only};
use super::spark::formula::{cast, common_type};
use crate::embed::error::invalid;
use crate::embed::rewrite::nodes;
use crate::sql::coercion::coerce;

impl Binder<'_> {
    /// A chain of them, in a loop, since it may be thousands long. A run of unions is one node.
    pub(super) fn set_operations(&mut self, mut first: SetExpr, outer: Outer) -> Result<Relation> {
        let mut steps = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            steps.push(((op, set_quantifier), *right));
            first = *left;
        }
        let mut rows = self.body(first, outer)?;
        while let Some((kind, right)) = steps.pop() {
            let mut inputs = vec![rows, self.body(right, outer)?];
            while let Some((_, next)) =
                steps.pop_if(|it| it.0 == kind && kind.0 == SetOperator::Union)
            {
                inputs.push(self.body(next, outer)?);
            }
            rows = self.set_operation(kind.0, kind.1, inputs)?;
        }
        Ok(rows)
    }

    pub(super) fn set_operation(
        &mut self,
        op: SetOperator,
        quantifier: SetQuantifier,
        mut inputs: Vec<Relation>,
    ) -> Result<Relation> {
        use SetQuantifier::{All, AllByName, ByName, DistinctByName};
        inputs.iter_mut().for_each(|input| input.columns.retain(|column| !column.is_merged));
        if matches!(quantifier, ByName | AllByName | DistinctByName) {
            align_by_name(&mut inputs)?;
        }
        let names: Vec<_> = inputs[0].columns.iter().map(|column| column.name.clone()).collect();
        if let Some(other) = inputs.iter().find(|input| input.columns.len() != names.len()) {
            let cause = format!(
                "the sides of {op} have {} and {} columns",
                names.len(),
                other.columns.len()
            );
            return Err(invalid(format!("{cause}; select as many in each")));
        }

        if let Some(dialect) = &self.spark {
            in_sparks_types(dialect, &mut inputs)?;
        }
        let keeps_duplicates = matches!(quantifier, All | AllByName);
        let union = in_common_types(inputs, &names)?;
        let mut plan = match op {
            SetOperator::Union => self.requalified(LogicalPlan::Union(union))?,
            SetOperator::Intersect => self.matched(union, JoinType::LeftSemi, keeps_duplicates)?,
            SetOperator::Except | SetOperator::Minus => {
                self.matched(union, JoinType::LeftAnti, keeps_duplicates)?
            }
        };
        if op == SetOperator::Union && !keeps_duplicates {
            plan = LogicalPlanBuilder::from(plan).distinct()?.build()?;
        }
        let columns =
            names.into_iter().zip(nodes::columns(&plan)).map(|(name, it)| Binding::new(name, it));
        Ok(Relation { columns: columns.collect(), plan })
    }

    /// The rows of the first of `sides` that the second has, or lacks.
    fn matched(
        &mut self,
        sides: Union,
        kind: JoinType,
        keeps_duplicates: bool,
    ) -> Result<LogicalPlan> {
        let [left, right] = [0, 1].map(|at| {
            let side = self.requalified(LogicalPlan::clone(&sides.inputs[at]))?;
            match at == 0 && !keeps_duplicates {
                true => LogicalPlanBuilder::from(side).distinct()?.build(),
                false => Ok(side),
            }
        });
        let (left, right) = (left?, right?);
        let on = nodes::columns(&left).into_iter().zip(nodes::columns(&right)).collect();
        let join = nodes::join(left, right, kind, [])?;
        let join = Join { on, null_equality: NullEquality::NullEqualsNull, ..join };
        if keeps_duplicates { nodes::pair_duplicates(join) } else { Ok(LogicalPlan::Join(join)) }
    }

    fn requalified(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        LogicalPlanBuilder::from(plan).alias(self.qualifier("query"))?.build()
    }
}

/// Gives each input the columns of them all, in one order, with NULL for those that it lacks.
fn align_by_name(inputs: &mut [Relation]) -> Result<()> {
    let mut seen = HashSet::new();
    let all = inputs.iter().flat_map(|input| &input.columns).map(|column| column.name.clone());
    let names: Vec<_> = all.filter(|name| seen.insert(name.clone())).collect();
    for input in inputs {
        let column = |name: &String| {
            let found = only(&input.columns, name)?.cloned();
            Ok(found.unwrap_or_else(|| Binding::new(name, lit(ScalarValue::Null))))
        };
        input.columns = names.iter().map(column).collect::<Result<_>>()?;
    }
    Ok(())
}

fn in_sparks_types(dialect: &Dialect, inputs: &mut [Relation]) -> Result<()> {
    for at in 0..inputs[0].columns.len() {
        let types = inputs.iter().map(|it| it.columns[at].value.get_type(it.plan.schema()));
        let common = common_type(dialect, types.collect::<Result<Vec<_>>>()?)?;
        for Relation { plan, columns } in &mut *inputs {
            columns[at].value =
                cast(dialect, std::mem::take(&mut columns[at].value), &common, plan.schema())?;
        }
    }
    Ok(())
}

fn in_common_types(inputs: Vec<Relation>, names: &[String]) -> Result<Union> {
    let mut seen = HashSet::new();
    let unique = |name: &String| {
        let mut name = name.clone();
        while !seen.insert(name.clone()) {
            name.push('#');
        }
        name
    };
    let names: Vec<_> = names.iter().map(unique).collect();
    let inputs = inputs.into_iter().map(|Relation { plan, columns }| {
        let exprs: Vec<Expr> =
            columns.into_iter().zip(&names).map(|(it, name)| it.value.alias(name)).collect();
        Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(exprs, plan.into())?)))
    });
    let union =
        LogicalPlan::Union(Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?)?);
    let as_union = |plan| match plan {
        LogicalPlan::Union(union) => union,
        _ => unreachable!("casts leave a union a union"),
    };
    TypeCoercionRewriter::coerce_union(as_union(coerce(union)?.data)).map(as_union)
}
