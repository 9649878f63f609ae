//! `EXISTS`, `IN`, `ANY` and `ALL`, which are all `[NOT] values op ANY (query)`.
//!
//! `x > ALL (q)` is `NOT x <= ANY (q)`, and `EXISTS` compares no values. `ANY` is true if the
//! comparison is true of some row, else NULL if it is NULL of some row, and else false.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{JoinType, Result, ScalarValue};
use datafusion::functions_aggregate::expr_fn::{count, max, min};
use datafusion::logical_expr::expr::SetQuantifier;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, Operator, binary_expr, lit, when,
};

use super::conditions::reads_outer_row;
use super::decorrelator::Decorrelator;
use super::pull_up::PulledUp;
use super::references::query_of;
use crate::embed::rewrite::nodes;

pub(super) struct Quantified<'a> {
    pub(super) is_negated: bool,
    pub(super) values: Vec<Expr>,
    op: Operator,
    pub(super) query: &'a LogicalPlan,
}

impl<'a> Quantified<'a> {
    pub(super) fn of(expr: &'a Expr) -> Option<Self> {
        let (is_negated, value, op) = match expr {
            Expr::Not(inner) => {
                return Self::of(inner).map(|it| Self { is_negated: !it.is_negated, ..it });
            }
            Expr::Exists(it) => (it.negated, None, Operator::Eq),
            Expr::InSubquery(it) => (it.negated, Some(&*it.expr), Operator::Eq),
            Expr::SetComparison(it) => match it.quantifier {
                SetQuantifier::Any => (false, Some(&*it.expr), it.op),
                SetQuantifier::All => (true, Some(&*it.expr), it.op.negate()?),
            },
            _ => return None,
        };
        let query = query_of(expr)?;
        let values = match value {
            Some(Expr::ScalarFunction(row)) if query.schema().fields().len() > 1 => {
                row.args.clone()
            }
            value => value.into_iter().cloned().collect(),
        };
        Some(Self { is_negated, values, op, query })
    }

    fn pairs(&self, columns: &[Expr]) -> Vec<(Expr, Expr)> {
        self.values.iter().cloned().zip(columns.iter().cloned()).collect()
    }

    fn comparison(&self, columns: &[Expr]) -> Option<Expr> {
        conjunction(
            self.pairs(columns).into_iter().map(|(value, it)| binary_expr(value, self.op, it)),
        )
    }

    /// Whether the comparison can be the keys of a null-aware join.
    fn has_keys(&self, rows: &PulledUp) -> bool {
        self.op == Operator::Eq && !rows.columns.iter().take(self.values.len()).any(reads_outer_row)
    }

    /// Whether the least and the greatest of each outer row's `rows` decide the comparison.
    fn has_extremes(&self, rows: &PulledUp, outer: &LogicalPlan) -> Result<bool> {
        if self.op == Operator::Eq
            || !rows.is_equi_correlated()
            || reads_outer_row(&rows.columns[0])
        {
            return Ok(false);
        }
        let types = [
            self.values[0].get_type(outer.schema())?,
            rows.columns[0].get_type(rows.plan.schema())?,
        ];
        // Any cast between the two must keep their order, as one of text to a number would not.
        let kinds: [fn(&DataType) -> bool; 4] =
            [DataType::is_numeric, DataType::is_string, DataType::is_temporal, |it| {
                *it == DataType::Boolean
            }];
        Ok(kinds.into_iter().any(|is_of_kind| types.iter().all(is_of_kind)))
    }
}

impl Decorrelator {
    /// The value of `test`, before any negation.
    pub(super) fn any(
        &mut self,
        test: &Quantified,
        rows: PulledUp,
        outer: &mut LogicalPlan,
    ) -> Result<Expr> {
        if rows.having.is_some() {
            let (holds, columns) = self.single(rows, outer)?;
            return or_false(holds, test.comparison(&columns).unwrap_or(lit(true)));
        }
        if test.has_extremes(&rows, outer)? {
            return self.any_by_extremes(test, rows, outer);
        }
        let mut mark = |rows, keys: bool, wrap: fn(Expr) -> Expr| -> Result<_> {
            let rows = self.requalify(rows)?;
            let (comparison, compared) = match keys {
                true => (None, test.pairs(&rows.columns)),
                false => (test.comparison(&rows.columns).map(wrap), Vec::new()),
            };
            self.attach(outer, JoinType::LeftMark, &rows, comparison, compared)?;
            Ok((nodes::columns(outer).pop().expect("the join added its mark"), rows))
        };
        if test.has_keys(&rows) {
            return Ok(mark(rows, true, std::convert::identity)?.0);
        }
        let (is_true, rows) = mark(rows, false, std::convert::identity)?;
        Ok(is_true.or(null_if(mark(rows, false, Expr::is_null)?.0)))
    }

    fn any_by_extremes(
        &mut self,
        test: &Quantified,
        mut rows: PulledUp,
        outer: &mut LogicalPlan,
    ) -> Result<Expr> {
        self.compute(&mut rows)?;
        let column = rows.columns[0].clone();
        let mut calls = vec![count(lit(1_i64)), count(column.clone())];
        if !matches!(test.op, Operator::Lt | Operator::LtEq) {
            calls.push(min(column.clone()));
        }
        if !matches!(test.op, Operator::Gt | Operator::GtEq) {
            calls.push(max(column));
        }
        let rows = self.group(rows, Vec::new(), calls)?;
        let (_, mut columns) = self.single(rows, outer)?;
        let extremes = columns.split_off(2).into_iter().filter_map(|it| test.comparison(&[it]));
        let (all, values) = (columns[0].clone(), columns[1].clone());
        let answer = extremes.fold(null_if(all.clone().gt(values)), Expr::or);
        or_false(Some(all.gt(lit(0_i64))), answer)
    }

    /// Keeps the rows of `outer` that pass `test`. False, with nothing done, if it takes a value to
    /// tell.
    pub(super) fn keep_matches(
        &mut self,
        test: &Quantified,
        rows: PulledUp,
        outer: &mut LogicalPlan,
    ) -> Result<bool> {
        let needs_value =
            test.has_extremes(&rows, outer)? || test.is_negated && !test.has_keys(&rows);
        if rows.having.is_some() || needs_value {
            return Ok(false);
        }
        let rows = self.requalify(rows)?;
        match test.is_negated {
            true => {
                self.attach(outer, JoinType::LeftAnti, &rows, None, test.pairs(&rows.columns))?
            }
            false => self.attach(
                outer,
                JoinType::LeftSemi,
                &rows,
                test.comparison(&rows.columns),
                Vec::new(),
            )?,
        }
        Ok(true)
    }
}

/// `answer` where the subquery has rows, and else false.
fn or_false(has_rows: Option<Expr>, answer: Expr) -> Result<Expr> {
    match has_rows {
        Some(has_rows) => when(has_rows, answer).otherwise(lit(false)),
        None => Ok(answer),
    }
}

/// NULL where `condition` holds, and else false.
fn null_if(condition: Expr) -> Expr {
    condition.and(lit(ScalarValue::Boolean(None)))
}
