//! The plan of a DELETE, UPDATE or MERGE, in any host's logical plans.
//!
//! ```text
//! project   address, old columns, clause, each clause's values
//!   filter    clause IS NOT NULL
//!     project   ..., CASE WHEN first clause holds THEN 0 ... END AS clause
//!       join      target, source
//! ```
//!
//! A host binds the statement's expressions, which may then hold whatever its queries may, such as
//! subqueries. It builds each node by [`DmlPlan`].

use arrow::datatypes::{DataType, Field, Fields};
use photic_operators::{JoinKind, Scalar};

use super::clause::{Action, Clause, When};
use super::edit::Edit;
use super::statement::Statement;
use crate::Error;

/// A logical plan of a host's, and the expressions over it that a DML statement needs.
pub trait DmlPlan: Clone {
    /// An expression over a plan's columns.
    type Expr: Clone;
    /// What building a node can fail with.
    type Error: From<Error>;

    /// The plan's columns.
    fn fields(&self) -> &Fields;
    /// The pairs of these rows and those of `source` for which `on` is true.
    fn join(self, source: Self, kind: JoinKind, on: Self::Expr) -> Result<Self, Self::Error>;
    /// The rows for which any of `conditions` is true.
    fn filter(self, conditions: Vec<Self::Expr>) -> Result<Self, Self::Error>;
    /// These rows with one more column. An expression over the others still holds.
    fn extend(self, value: Self::Expr) -> Result<Self, Self::Error>;
    /// These rows as `values`, under any names.
    fn project(self, values: Vec<Self::Expr>) -> Result<Self, Self::Error>;

    /// `term` as an expression over this plan.
    fn expr(&self, term: Term<Self::Expr>) -> Result<Self::Expr, Self::Error>;
    /// The type of `value`.
    fn type_of(&self, value: &Self::Expr) -> DataType;
    /// The positions of the columns that `value` reads.
    fn columns_read(&self, value: &Self::Expr) -> Vec<usize>;
    /// Whether `value` is free to compute and to cast for `column`, even on rows that do not need it.
    fn is_harmless(&self, value: &Self::Expr, column: &Field) -> bool;
    /// The terms of an AND, as far as the first that is volatile or too dear to compute twice.
    fn repeatable_part(condition: &Self::Expr) -> Option<Self::Expr>;
}

/// An expression that the planner makes up.
#[derive(Debug)]
pub enum Term<E> {
    /// The column at this position.
    Column(usize),
    /// A constant.
    Literal(Scalar),
    /// Whether the column at this position is NULL.
    IsNull(usize),
    /// Whether it is not.
    IsNotNull(usize),
    /// Whether it has this value.
    Equals(usize, i64),
    /// The value of the first pair whose condition is true, and else NULL.
    Case(Vec<(E, E)>),
}

/// The rows that a statement's clauses are for. They start with the columns of [`Edit::target`].
pub enum DmlInput<P: DmlPlan> {
    /// Those that the `WHERE` of a DELETE or an UPDATE has chosen.
    Chosen(P),
    /// The sides of a MERGE, and its condition over the columns of both.
    Merge {
        /// The table's rows.
        target: P,
        /// The rows to merge into it.
        source: P,
        /// Whether two rows match.
        on: P::Expr,
    },
}

/// A planned statement, whose queries give the row actions for [`Edit::apply`].
pub struct PlannedDml<P: DmlPlan> {
    /// What the history is to say.
    pub statement: Statement,
    /// The rows that the clauses' expressions are over.
    pub input: P,
    /// The clauses, with each `*` written out.
    pub clauses: Vec<Clause<P::Expr>>,
    /// What the last columns of a row action are values for.
    pub fields: Vec<Field>,
    /// The target's columns that a row action starts with. The first is NULL only in an outer join.
    carried: Vec<usize>,
}

impl Edit {
    /// Plans the statement. `text` is its `WHERE` or its `ON`, for the table's history.
    pub fn plan<P: DmlPlan>(
        &mut self,
        input: DmlInput<P>,
        mut clauses: Vec<Clause<P::Expr>>,
        text: String,
    ) -> Result<PlannedDml<P>, P::Error> {
        let (statement, input) = match input {
            DmlInput::Chosen(rows) if clauses.iter().all(|it| it.action == Action::Delete) => {
                (Statement::Delete(text), rows)
            }
            DmlInput::Chosen(rows) => (Statement::Update(text), rows),
            DmlInput::Merge { target, source, on } => {
                // Rows that no source row matches are left out, so the source's keys can rule out
                // files.
                let inserts = clauses.iter().any(|clause| clause.when == When::NotMatched);
                let kind = if inserts { JoinKind::Right } else { JoinKind::Inner };
                let (width, given) = (target.fields().len(), source.fields().clone());
                let pairs = target.join(source, kind, on.clone())?;
                for clause in clauses.iter_mut().filter(|clause| clause.is_star) {
                    for at in self.star(&given)? {
                        let value = pairs.expr(Term::Column(width + at))?;
                        clause.assignments.push((vec![given[at].name().clone()], value));
                    }
                }
                let mut keys = pairs.columns_read(&on);
                keys.retain(|&at| at < self.width());
                keys.sort_unstable();
                (Statement::Merge(text, keys), pairs)
            }
        };
        let (carried, fields) = self.prepare(&mut clauses, |value| input.type_of(value))?;
        Ok(PlannedDml { statement, input, clauses, fields, carried })
    }
}

impl<P: DmlPlan> PlannedDml<P> {
    /// The query of row actions for all but `NOT MATCHED BY SOURCE`.
    pub fn row_actions(&self) -> Result<P, P::Error> {
        let is_merge = matches!(self.statement, Statement::Merge(..));
        self.query(self.input.clone(), |when| match when {
            _ if !is_merge => Some(Term::Literal(true.into())),
            When::Matched => Some(Term::IsNotNull(self.carried[0])),
            When::NotMatched => Some(Term::IsNull(self.carried[0])),
            When::NotMatchedBySource => None,
        })
    }

    /// The query of row actions for the target's `unmatched` rows. None if no clause is for those.
    pub fn row_actions_by_source(&self, mut unmatched: P) -> Result<Option<P>, P::Error> {
        let own = self.clauses.iter().filter(|clause| clause.when == When::NotMatchedBySource);
        let necessary = own.map(|clause| P::repeatable_part(clause.condition.as_ref()?));
        match necessary.collect::<Option<Vec<_>>>() {
            Some(none) if none.is_empty() => return Ok(None),
            // As a filter of their own, the conditions rule out files.
            Some(conditions) => unmatched = unmatched.filter(conditions)?,
            None => {}
        }
        let is_for = |when| (when == When::NotMatchedBySource).then(|| Term::Literal(true.into()));
        self.query(unmatched, is_for).map(Some)
    }

    /// `is_for` tells which of `rows` a kind of clause is for, if any can be.
    fn query(
        &self,
        rows: P,
        is_for: impl Fn(When) -> Option<Term<P::Expr>>,
    ) -> Result<P, P::Error> {
        let mut branches = Vec::new();
        for (number, clause) in (0_i64..).zip(&self.clauses) {
            let Some(is_own) = is_for(clause.when) else { continue };
            let mut holds = rows.expr(is_own)?;
            if let Some(condition) = &clause.condition {
                // AND would let the condition fail on a row that is not its own.
                holds = rows.expr(Term::Case(vec![(holds, condition.clone())]))?;
            }
            branches.push((holds, rows.expr(Term::Literal(number.into()))?));
        }
        let (taken, number) = (rows.fields().len(), rows.expr(Term::Case(branches))?);
        let rows = rows.extend(number)?;

        let columns = self.carried.iter().chain([&taken]).map(|&at| rows.expr(Term::Column(at)));
        let (mut action, mut fields) =
            (columns.collect::<Result<Vec<_>, _>>()?, self.fields.iter());
        for (number, clause) in (0_i64..).zip(&self.clauses) {
            for ((_, value), field) in clause.assignments.iter().zip(&mut fields) {
                action.push(if is_for(clause.when).is_none() {
                    rows.expr(Term::Literal(Scalar::null(self.input.type_of(value))))?
                } else if rows.is_harmless(value, field) {
                    value.clone()
                } else {
                    let is_taken = rows.expr(Term::Equals(taken, number))?;
                    rows.expr(Term::Case(vec![(is_taken, value.clone())]))?
                });
            }
        }
        let has_clause = rows.expr(Term::IsNotNull(taken))?;
        rows.filter(vec![has_clause])?.project(action)
    }
}
