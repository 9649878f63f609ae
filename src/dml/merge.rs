//! The Rust front end: turns a [`Merge`], or an update, into a Photic plan of row actions.

use std::ops::Range;

use arrow::datatypes::{DataType, Field, Fields, Schema};
use photic_expr::{Op, TypedExpr};
use photic_operators::{Comparison, Expr, JoinKind, JoinOn, Plan, Scalar, lit};

use super::clause::{Action, Clause, When};
use super::edit::{Edit, with_types_first};
use super::planner::{DmlInput, DmlPlan, PlannedDml, Term};
use crate::read::columns_of;
use crate::{Error, Result, Table, WriteOptions, Written};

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
    clauses: Vec<Clause<Expr>>,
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
        self.clauses.push(Clause { is_star, ..clause });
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
    let mut edit = Edit::begin(table, options).await?;
    let scope = Scope::new(edit.target(), &[("target", 0..table.schema().fields().len())]);
    let clause = scope.clause(&clause(When::Matched, None, Action::Update, values), table)?;
    let rows = edit.target().clone().filter(scope.bind(predicate)?.into())?;
    let planned = edit.plan(DmlInput::Chosen(rows), vec![clause], predicate.name())?;
    carry_out(edit, planned, options).await
}

pub(crate) async fn merge(table: &Table, merge: &Merge, options: &WriteOptions) -> Result<Written> {
    let mut edit = Edit::begin(table, options).await?;
    let (target, width) = (edit.target().clone(), table.schema().fields().len());
    let source = merge.source.clone();
    let pairs = target.clone().cross_join(source.clone())?;
    let sides = [("target", 0..width), ("source", target.width()..pairs.width())];

    let mut clauses = Vec::new();
    for clause in &merge.clauses {
        let sides = match clause.when {
            When::Matched => &sides[..],
            When::NotMatchedBySource => &sides[..1],
            When::NotMatched => &sides[1..],
        };
        clauses.push(Scope::new(&pairs, sides).clause(clause, table)?);
    }
    let on = Scope::new(&pairs, &sides).bind(&merge.on)?;
    let planned = edit.plan(DmlInput::Merge { target, source, on }, clauses, merge.on.name())?;
    carry_out(edit, planned, options).await
}

async fn carry_out(
    edit: Edit,
    planned: PlannedDml<Plan>,
    options: &WriteOptions,
) -> Result<Written> {
    let run = |actions: Plan| {
        Result::<_>::Ok(with_types_first(actions.schema(), options.executor.run(&actions)?))
    };
    let by_source =
        |rows| run(planned.row_actions_by_source(rows)?.expect("a clause is for these rows"));
    edit.apply(planned.statement.clone(), run(planned.row_actions()?)?, by_source, false).await
}

impl DmlPlan for Plan {
    type Expr = TypedExpr;
    type Error = Error;

    fn fields(&self) -> &Fields {
        self.schema().fields()
    }

    fn join(self, source: Self, kind: JoinKind, on: TypedExpr) -> Result<Self> {
        let on = join_on(&on, self.width());
        Ok(Plan::join(self, source, kind, on)?)
    }

    fn filter(self, conditions: Vec<TypedExpr>) -> Result<Self> {
        Ok(Plan::filter(self, TypedExpr::any(conditions).map_or(lit(false), Expr::from))?)
    }

    fn extend(self, value: TypedExpr) -> Result<Self> {
        let columns = columns_of(&self).into_iter().chain([value.into()]);
        Ok(Plan::project(self, columns)?)
    }

    fn project(self, values: Vec<TypedExpr>) -> Result<Self> {
        Ok(Plan::project(self, values.into_iter().map(Expr::from))?)
    }

    fn expr(&self, term: Term<TypedExpr>) -> Result<TypedExpr> {
        let column = |at| Expr::from(self.column(at));
        let expr = match term {
            Term::Column(at) => column(at),
            Term::Literal(value) => lit(value),
            Term::IsNull(at) => column(at).is_null(),
            Term::IsNotNull(at) => column(at).is_not_null(),
            Term::Equals(at, value) => column(at).eq(lit(value)),
            Term::Case(branches) => {
                let data_type = branches.first().map_or(DataType::Null, |it| self.type_of(&it.1));
                let branches =
                    branches.into_iter().map(|(when, then)| (Expr::from(when), Expr::from(then)));
                Expr::case(branches, lit(Scalar::null(data_type)))
            }
        };
        Ok(expr.bind(self.schema())?)
    }

    fn type_of(&self, value: &TypedExpr) -> DataType {
        value.data_type().clone()
    }

    fn columns_read(&self, value: &TypedExpr) -> Vec<usize> {
        value.columns()
    }

    fn is_harmless(&self, value: &TypedExpr, _: &Field) -> bool {
        value.as_column().is_some() || value.as_literal().is_some()
    }

    fn repeatable_part(condition: &TypedExpr) -> Option<TypedExpr> {
        TypedExpr::all(condition.conjuncts().into_iter().take_while(|term| !term.is_volatile()))
    }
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
            is_star: clause.is_star,
            assignments: clause.assignments.iter().map(assign).collect::<Result<_>>()?,
        })
    }
}
