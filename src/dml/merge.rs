//! The Rust front end: turns a [`Merge`], or an update, into a plan of decisions.

use std::ops::Range;

use arrow::datatypes::{DataType, Field, Schema};
use photic_expr::{Op, TypedExpr};
use photic_operators::{Comparison, Expr, JoinOn, Plan, Scalar, lit};

use super::clause::{Action, Clause, When, join_kind};
use super::edit::{Edit, with_types_first};
use super::statement::Statement;
use crate::read::columns_of;
use crate::{Result, Table, WriteOptions, Written};

/// Rows to merge into a table, and what to do with each.
///
/// Expressions call the two sides' columns `target.x` and `source.x`, or just `x` if that is clear.
/// A row takes the first clause whose condition is true. A condition is an [`Expr`] or `None`.
///
/// ```
/// # use photic::{Merge, Plan, col, lit};
/// # fn upsert(changes: Plan) -> Merge {
/// Merge::new(changes, col("target.id").eq(col("source.id")))
///     .when_matched_delete(col("source.is_gone"))
///     .when_matched_update(None, [("visits", col("target.visits") + lit(1))])
///     .when_not_matched_insert_all(!col("is_gone"))
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Merge {
    source: Plan,
    on: Expr,
    /// Each with whether it assigns `*`.
    clauses: Vec<(Clause<Expr>, bool)>,
}

const NO_VALUES: [(&str, Expr); 0] = [];

impl Merge {
    /// Merges the rows of `source`. One matches a row of the table where `on` is true.
    pub fn new(source: Plan, on: Expr) -> Self {
        Self { source, on, clauses: Vec::new() }
    }

    /// Sets columns of a matched row. A dotted name that is no column's is a field of a struct.
    pub fn when_matched_update(
        self,
        condition: impl Into<Option<Expr>>,
        values: impl IntoIterator<Item = (impl Into<String>, Expr)>,
    ) -> Self {
        self.with(clause(When::Matched, condition, Action::Update, values), false)
    }

    /// Sets every column of a matched row to its namesake in the source.
    pub fn when_matched_update_all(self, condition: impl Into<Option<Expr>>) -> Self {
        self.with(clause(When::Matched, condition, Action::Update, NO_VALUES), true)
    }

    /// Deletes a matched row.
    pub fn when_matched_delete(self, condition: impl Into<Option<Expr>>) -> Self {
        self.with(clause(When::Matched, condition, Action::Delete, NO_VALUES), false)
    }

    /// Inserts a row for a source row that matches none.
    pub fn when_not_matched_insert(
        self,
        condition: impl Into<Option<Expr>>,
        values: impl IntoIterator<Item = (impl Into<String>, Expr)>,
    ) -> Self {
        self.with(clause(When::NotMatched, condition, Action::Insert, values), false)
    }

    /// Inserts a source row that matches none.
    pub fn when_not_matched_insert_all(self, condition: impl Into<Option<Expr>>) -> Self {
        self.with(clause(When::NotMatched, condition, Action::Insert, NO_VALUES), true)
    }

    /// Sets columns of a row that no source row matches.
    pub fn when_not_matched_by_source_update(
        self,
        condition: impl Into<Option<Expr>>,
        values: impl IntoIterator<Item = (impl Into<String>, Expr)>,
    ) -> Self {
        self.with(clause(When::NotMatchedBySource, condition, Action::Update, values), false)
    }

    /// Deletes a row that no source row matches.
    pub fn when_not_matched_by_source_delete(self, condition: impl Into<Option<Expr>>) -> Self {
        self.with(clause(When::NotMatchedBySource, condition, Action::Delete, NO_VALUES), false)
    }

    fn with(mut self, clause: Clause<Expr>, is_star: bool) -> Self {
        self.clauses.push((clause, is_star));
        self
    }
}

fn clause(
    when: When,
    condition: impl Into<Option<Expr>>,
    action: Action,
    values: impl IntoIterator<Item = (impl Into<String>, Expr)>,
) -> Clause<Expr> {
    let assignments = values.into_iter().map(|(name, value)| (vec![name.into()], value)).collect();
    Clause { assignments, ..Clause::new(when, condition.into(), action) }
}

pub(crate) async fn update(
    table: &Table,
    predicate: &Expr,
    values: Vec<(String, Expr)>,
    options: &WriteOptions,
) -> Result<Written> {
    let edit = Edit::begin(table, options).await?;
    let scope = Scope::new(edit.target(), &[("target", 0..table.schema().fields().len())]);
    let clause = scope.clause(&clause(When::Matched, None, Action::Update, values), table)?;
    let rows = edit.target().clone().filter(scope.bind(predicate)?.into())?;
    carry_out(edit, Statement::Update(predicate.name()), rows, vec![clause], options).await
}

pub(crate) async fn merge(table: &Table, merge: &Merge, options: &WriteOptions) -> Result<Written> {
    let edit = Edit::begin(table, options).await?;
    let (target, width) = (edit.target().clone(), table.schema().fields().len());
    let source = merge.source.clone();
    let pairs = target.clone().cross_join(source.clone())?;
    let sides = [("target", 0..width), ("source", target.width()..pairs.width())];

    let mut clauses = Vec::new();
    for (clause, is_star) in &merge.clauses {
        let sides = match clause.when {
            When::Matched => &sides[..],
            When::NotMatchedBySource => &sides[..1],
            When::NotMatched => &sides[1..],
        };
        let mut clause = Scope::new(&pairs, sides).clause(clause, table)?;
        if *is_star {
            let columns = merge.source.schema().fields();
            let assign =
                |at: usize| (vec![columns[at].name().clone()], pairs.column(target.width() + at));
            clause.assignments = edit.star(columns)?.into_iter().map(assign).collect();
        }
        clauses.push(clause);
    }
    let on = Scope::new(&pairs, &sides).bind(&merge.on)?;
    let keys = on.columns().into_iter().filter(|&at| at < width).collect();
    let join_on = join_on(&on, target.width());
    let rows = target.join(source, join_kind(&clauses), join_on)?;
    carry_out(edit, Statement::Merge(merge.on.name(), keys), rows, clauses, options).await
}

/// Runs the clauses over `rows`, whose first columns are the target's.
async fn carry_out(
    mut edit: Edit,
    statement: Statement,
    rows: Plan,
    mut clauses: Vec<Clause<TypedExpr>>,
    options: &WriteOptions,
) -> Result<Written> {
    let (carried, _) = edit.prepare(&mut clauses, |value| value.data_type().clone())?;
    let in_target = Expr::from(rows.column(carried[0]));
    let decisions = decide(rows, &clauses, &carried, |when| match when {
        When::Matched => Some(in_target.clone().is_not_null()),
        When::NotMatched => Some(in_target.clone().is_null()),
        When::NotMatchedBySource => None,
    })?;
    let run = |decisions: Plan| {
        Result::<_>::Ok(with_types_first(decisions.schema(), options.executor.run(&decisions)?))
    };
    let by_source = |mut rows: Plan| {
        let own = clauses.iter().filter(|clause| clause.when == When::NotMatchedBySource);
        let conditions: Option<Vec<_>> = own.map(|clause| clause.condition.clone()).collect();
        if let Some(any) = conditions.and_then(TypedExpr::any).filter(|it| !it.is_volatile()) {
            rows = rows.filter(any.into())?;
        }
        let is_for = |when| (when == When::NotMatchedBySource).then(|| lit(true));
        run(decide(rows, &clauses, &carried, is_for)?)
    };
    edit.apply(statement, run(decisions)?, by_source, false).await
}

/// The decisions on `rows`. `is_for` tells which of them a kind of clause is for, if any can be.
fn decide(
    rows: Plan,
    clauses: &[Clause<TypedExpr>],
    carried: &[usize],
    is_for: impl Fn(When) -> Option<Expr>,
) -> Result<Plan> {
    let null = |data_type: &DataType| lit(Scalar::null(data_type.clone()));
    let branches = (0_i64..).zip(clauses).filter_map(|(number, clause)| {
        let condition = clause.condition.clone().map_or(lit(true), Expr::from);
        // AND alone would let the condition fail on a row that is not its own.
        Some((Expr::case([(is_for(clause.when)?, condition)], lit(false)), lit(number)))
    });
    let taken = Expr::case(branches, null(&DataType::Int64));
    let columns = columns_of(&rows);
    let rows = rows.project(columns.iter().cloned().chain([taken]))?;
    let taken = Expr::from(rows.column(columns.len()));

    let mut decision: Vec<_> = carried.iter().map(|&at| columns[at].clone()).collect();
    decision.push(taken.clone());
    for (number, clause) in (0_i64..).zip(clauses) {
        decision.extend(clause.assignments.iter().map(|(_, value)| match value.op() {
            _ if is_for(clause.when).is_none() => null(value.data_type()),
            Op::Column(_) | Op::Literal(_) => value.clone().into(),
            _ => Expr::case(
                [(taken.clone().eq(lit(number)), value.clone().into())],
                null(value.data_type()),
            ),
        }));
    }
    Ok(rows.filter(taken.is_not_null())?.project(decision)?)
}

/// Makes a key of each equality between the two sides. The left has `width` columns.
fn join_on(on: &TypedExpr, width: usize) -> JoinOn {
    let key = |term: &TypedExpr| {
        let [a, b] = term.args() else { return None };
        let is_all = |side: &TypedExpr, is_left| {
            let read = side.columns();
            !read.is_empty()
                && read.iter().all(|&at| (at < width) == is_left)
                && !side.is_volatile()
        };
        let (left, right) =
            [(a, b), (b, a)].into_iter().find(|(l, r)| is_all(l, true) && is_all(r, false))?;
        Some((Expr::from(left.clone()), Expr::from(right.remap(|at| at - width))))
    };
    let split = |op: Op| -> (Vec<_>, Vec<_>) {
        on.conjuncts().into_iter().partition(|term| *term.op() == op && key(term).is_some())
    };
    let (mut keys, mut others) = split(Op::Compare(Comparison::Eq));
    let nulls_equal = keys.is_empty();
    if nulls_equal {
        (keys, others) = split(Op::NotDistinct);
    }
    let on = others
        .into_iter()
        .map(Expr::from)
        .fold(JoinOn::keys(keys.iter().filter_map(key)), JoinOn::filter);
    if nulls_equal && !keys.is_empty() { on.nulls_equal() } else { on }
}

/// The names that an expression can use, and the columns that they stand for.
struct Scope {
    names: Schema,
    columns: Vec<usize>,
}

impl Scope {
    fn new(rows: &Plan, sides: &[(&str, Range<usize>)]) -> Self {
        let (mut names, mut columns) = (Vec::new(), Vec::new());
        for (side, range) in sides {
            for (at, field) in range.clone().zip(&rows.schema().fields()[range.clone()]) {
                let qualified = Field::clone(field).with_name(format!("{side}.{}", field.name()));
                names.extend([qualified, Field::clone(field)]);
                columns.extend([at, at]);
            }
        }
        Self { names: Schema::new(names), columns }
    }

    fn bind(&self, expr: &Expr) -> Result<TypedExpr> {
        Ok(expr.bind(&self.names)?.remap(|name| self.columns[name]))
    }

    fn clause(&self, clause: &Clause<Expr>, table: &Table) -> Result<Clause<TypedExpr>> {
        let assign =
            |(name, value): &(Vec<String>, Expr)| Ok((table.path_of(&name[0]), self.bind(value)?));
        Ok(Clause {
            when: clause.when,
            condition: clause.condition.as_ref().map(|it| self.bind(it)).transpose()?,
            action: clause.action,
            assignments: clause.assignments.iter().map(assign).collect::<Result<_>>()?,
        })
    }
}
