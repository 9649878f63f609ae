//! Joins, and the columns that `USING` and `NATURAL` merge.

use datafusion::common::{DFSchema, JoinType, Result};
use datafusion::functions::core::coalesce;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::binder::Binder;
use super::from::Surroundings;
use super::scope::{Binding, Relation, Scope, only};
use super::spark::formula::formula;
use super::template::typed;
use crate::embed::error::{invalid, unsupported};
use crate::embed::rewrite::nodes;

impl Binder<'_> {
    pub(super) fn join(
        &mut self,
        mut left: Relation,
        join: ast::Join,
        around: Surroundings,
    ) -> Result<Relation> {
        let ast::Join { relation, global: _, join_operator } = join;
        let lateral = left.scope(around.lateral);
        let mut right =
            self.table(relation, Surroundings { outer: around.outer, lateral: Some(&lateral) })?;

        use JoinOperator::*;
        let mut nearest = None;
        let (kind, constraint) = match join_operator {
            Join(on) | Inner(on) | CrossJoin(on) => (JoinType::Inner, on),
            Left(on) | LeftOuter(on) => (JoinType::Left, on),
            Right(on) | RightOuter(on) => (JoinType::Right, on),
            FullOuter(on) => (JoinType::Full, on),
            Semi(on) | LeftSemi(on) => (JoinType::LeftSemi, on),
            Anti(on) | LeftAnti(on) => (JoinType::LeftAnti, on),
            RightSemi(on) => (JoinType::RightSemi, on),
            RightAnti(on) => (JoinType::RightAnti, on),
            AsOf { match_condition, constraint } => {
                nearest = Some(match_condition);
                (JoinType::Left, constraint)
            }
            CrossApply | OuterApply => return Err(unsupported("APPLY")),
            StraightJoin(_) => return Err(unsupported("STRAIGHT_JOIN")),
            ArrayJoin | LeftArrayJoin | InnerArrayJoin => return Err(unsupported("ARRAY JOIN")),
        };

        let schema = left.plan.schema().join(right.plan.schema())?;
        let both = [&left.columns[..], &right.columns].concat();
        let scope = Scope::new(&both, &schema, around.outer);
        let nearest = nearest.map(|it| self.scalar(it, scope, "MATCH_CONDITION")).transpose()?;
        let (mut terms, mut merged) = (Vec::new(), Vec::new());
        for name in self.shared_names(&constraint, &left, &right)? {
            let keys = [merge(&mut left, &name, "left")?, merge(&mut right, &name, "right")?];
            terms.push(match &self.spark {
                Some(dialect) => formula(dialect, "x = y", &keys, &schema)?,
                None => typed(keys[0].clone().eq(keys[1].clone()), &schema)?,
            });
            merged.push(Binding::new(name, merged_key(keys, kind, &schema)?));
        }
        if let JoinConstraint::On(condition) = constraint {
            terms.push(self.scalar(condition, scope, "ON")?);
        }

        for (side, outer) in [(&mut left, JoinType::Right), (&mut right, JoinType::Left)] {
            let pads = kind == outer || kind == JoinType::Full;
            side.columns.iter_mut().for_each(|column| column.is_padded |= pads);
        }
        let columns = match kind {
            JoinType::LeftSemi | JoinType::LeftAnti => [merged, left.columns].concat(),
            JoinType::RightSemi | JoinType::RightAnti => [merged, right.columns].concat(),
            _ => [merged, left.columns, right.columns].concat(),
        };
        let plan = match nearest {
            Some(nearest) => LogicalPlanBuilder::from(left.plan)
                .asof_join_on(right.plan, conjunction(terms), nearest)?
                .build()?,
            None => LogicalPlan::Join(nodes::join(left.plan, right.plan, kind, terms)?),
        };
        Ok(Relation { plan, columns })
    }

    fn shared_names(
        &self,
        constraint: &JoinConstraint,
        left: &Relation,
        right: &Relation,
    ) -> Result<Vec<String>> {
        let names = |rows: &Relation| -> Vec<_> {
            rows.columns
                .iter()
                .filter(|it| !it.is_merged && !it.is_hidden)
                .map(|it| it.name.clone())
                .collect()
        };
        match constraint {
            JoinConstraint::On(_) | JoinConstraint::None => Ok(Vec::new()),
            JoinConstraint::Natural => {
                let on_the_right = names(right);
                Ok(names(left).into_iter().filter(|name| on_the_right.contains(name)).collect())
            }
            JoinConstraint::Using(columns) => columns
                .iter()
                .map(|column| match &column.0[..] {
                    [name] if let Some(name) = name.as_ident() => Ok(self.name(name.clone())),
                    _ => Err(invalid(format!(
                        "USING cannot take `{column}`; give the column's name alone"
                    ))),
                })
                .collect(),
        }
    }
}

/// Marks the column `name` of one side as merged, and gives its value.
fn merge(rows: &mut Relation, name: &str, side: &str) -> Result<Expr> {
    let Some(key) = only(rows.columns.iter().filter(|it| !it.is_merged), name)? else {
        let cause = format!("the {side} side of a join has no column `{name}` for USING");
        return Err(invalid(format!("{cause}; list each column that both sides have once")));
    };
    let key = key.value.clone();
    rows.columns.iter_mut().filter(|it| it.name == name).for_each(|it| it.is_merged = true);
    Ok(key)
}

/// The key of the side that every row has, or else of the side that each row has.
fn merged_key([left, right]: [Expr; 2], kind: JoinType, schema: &DFSchema) -> Result<Expr> {
    Ok(match kind {
        JoinType::Full => typed(coalesce().call(vec![left, right]), schema)?,
        JoinType::Right | JoinType::RightSemi | JoinType::RightAnti => right,
        _ => left,
    })
}
