//! Selectivity estimation: the share of rows that pass a condition.
//!
//! Values are taken to be spread evenly, and columns to be independent. The constants are the
//! customary guesses, in the manner of System R's, for when statistics say nothing.

use hashbrown::HashMap;
use photic_expr::{Comparison, Op, TypedExpr, Value};

use super::estimate::{ColumnEstimate, Estimate, Origin, weight};
use super::statistics::number;
use crate::optimizer::tree::Id;

/// The share that equals a constant.
const MATCH: f64 = 0.1;
/// The share on one side of a bound.
const ONE_SIDE: f64 = 1.0 / 3.0;
/// The share of groups beyond a bound on their aggregate, which is usually set to find outliers.
const OUTLIERS: f64 = 0.1;
/// The share that passes any other test.
const EVEN: f64 = 0.5;
/// The most rows in a table whose every column is taken to name its row, as in a list of countries.
const LOOKUP_TABLE_ROWS: f64 = 1000.0;

impl Estimate {
    /// The result of keeping the rows that pass `terms`.
    pub(in crate::optimizer) fn filter(mut self, terms: &[TypedExpr]) -> Self {
        let rows = self.rows * self.selectivity(terms);
        let mut by_column = HashMap::<Id, Vec<TypedExpr>>::new();
        for term in terms {
            if let [id] = term.columns()[..] {
                by_column.entry(id).or_default().push(term.clone());
            }
            self.cost += self.rows * term.args().first().map_or(1.0, |arg| weight(arg.data_type()));
        }
        for (id, terms) in by_column {
            let share = self.selectivity(&terms);
            if let Some(values) = self.columns.get_mut(&id) {
                values.share = (values.share * share).max(1.0 / values.domain);
                values.distinct = (values.distinct * share).max(1.0);
            }
        }
        self.with_rows(rows)
    }

    /// The share of rows that pass all of `terms`. Bounds on one column are taken together.
    pub(in crate::optimizer) fn selectivity(&self, terms: &[TypedExpr]) -> f64 {
        let mut share = 1.0;
        let mut windows: Vec<(&TypedExpr, f64, f64)> = Vec::new();
        for term in terms {
            match self.window(term) {
                None => share *= self.share_passing(term).clamp(0.0, 1.0),
                Some((value, from, to)) => match windows.iter_mut().find(|w| w.0 == value) {
                    Some((_, start, end)) => (*start, *end) = (start.max(from), end.min(to)),
                    None => windows.push((value, from, to)),
                },
            }
        }
        let passing = windows.iter().map(|(value, from, to)| {
            let values = self.values(value);
            (to - from).max(1.0 / values.domain) * (1.0 - values.nulls)
        });
        share * passing.product::<f64>()
    }

    /// The value that `term` bounds by a constant, and the part of its range, from 0 to 1, to pass.
    fn window<'a>(&self, term: &'a TypedExpr) -> Option<(&'a TypedExpr, f64, f64)> {
        use Comparison::*;
        let (Op::Compare(comparison @ (Lt | LtEq | Gt | GtEq)), [a, b]) = (term.op(), term.args())
        else {
            return None;
        };
        let is_flipped = a.as_literal().is_some();
        let (value, bound) = if is_flipped { (b, a) } else { (a, b) };
        let (bound, (min, max)) = (bound.as_literal()?.value(), self.values(value).range?);
        let is_upper = matches!(comparison, Lt | LtEq) != is_flipped;
        // A whole number takes up the room from itself to the next.
        let step = if matches!(bound, Value::Int(_)) { 1.0 } else { f64::MIN_POSITIVE };
        let is_past_bound = matches!(comparison, LtEq | GtEq) == is_upper;
        let cut = number(bound)? + if is_past_bound { step } else { 0.0 };
        let cut =
            Some((cut - min) / (max - min + step)).filter(|cut| !cut.is_nan())?.clamp(0.0, 1.0);
        Some(if is_upper { (value, 0.0, cut) } else { (value, cut, 1.0) })
    }

    fn share_passing(&self, term: &TypedExpr) -> f64 {
        let passing = |term: &TypedExpr| self.selectivity(&term.conjuncts());
        match (term.op(), term.args()) {
            (Op::Literal(constant), _) => f64::from(*constant.value() == Value::Bool(true)),
            (Op::Or, parts) => 1.0 - parts.iter().map(|part| 1.0 - passing(part)).product::<f64>(),
            (Op::Not, [test]) => 1.0 - passing(test),
            (Op::IsNull, [value]) => match self.values(value) {
                ColumnEstimate { origin: Origin::Scan, nulls, .. } => nulls,
                _ => MATCH,
            },
            (Op::InList(list), [value]) => {
                let each = share_of_one(self.values(value));
                if each == MATCH {
                    1.0 - (1.0 - each).powf(list.len() as f64)
                } else {
                    each * list.len() as f64
                }
            }
            (Op::Call(function), _) => function.pass_rate().unwrap_or(EVEN),
            (Op::MayHold, [condition]) => passing(condition),
            (Op::Compare(Comparison::Eq) | Op::NotDistinct, [a, b]) => self.share_equal(a, b),
            (Op::Compare(Comparison::NotEq), [a, b]) => 1.0 - self.share_equal(a, b),
            (Op::Compare(_), [a, b]) => match (a.columns().is_empty(), b.columns().is_empty()) {
                (false, false) => EVEN,
                _ if [a, b].iter().any(|x| self.values(x).origin == Origin::Aggregate) => OUTLIERS,
                _ => ONE_SIDE,
            },
            _ => EVEN,
        }
    }

    fn share_equal(&self, a: &TypedExpr, b: &TypedExpr) -> f64 {
        match (a.columns().is_empty(), b.columns().is_empty()) {
            (false, true) => share_of_one(self.values(a)),
            (true, false) => share_of_one(self.values(b)),
            _ => share_of_one(self.values(a)).min(share_of_one(self.values(b))),
        }
    }
}

/// The share of rows that hold any one value.
fn share_of_one(values: ColumnEstimate) -> f64 {
    let is_known = values.is_counted || values.range.is_some();
    if is_known || values.table_rows <= LOOKUP_TABLE_ROWS {
        (1.0 - values.nulls) / values.distinct
    } else {
        // Earlier conditions on the column may have left little else.
        (MATCH / values.share).min(1.0)
    }
}
