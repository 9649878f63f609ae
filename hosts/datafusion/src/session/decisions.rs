//! Plans the query behind a DELETE, UPDATE or MERGE, whose rows say what becomes of each row.
//!
//! DataFusion plans the statement's expressions as those of a `SELECT` from the table, with its rows'
//! addresses, joined to the source. So they may hold whatever a query may, subqueries too. That plan
//! is then taken apart, and put together in the form that [`Edit`] reads.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, JoinType};
use datafusion::logical_expr::{
    Case, Expr, ExprSchemable, Join, LogicalPlan, LogicalPlanBuilder, lit,
};
use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::{self, Ident, Query, SelectItem, TableAlias, TableFactor};
use futures::StreamExt;
use photic::host::{Action, Clause, Edit, PRIVATE_PREFIX, Statement, When, join_kind};
use photic::txlog::same_name;
use photic::{JoinKind, Table, WriteOptions};

use super::execution::{Execution, as_query, as_statement, private_name, select_of, template};
use super::statement::{EditRows, with_table_timestamps};
use super::{Error, Rows, assign, corrections};

/// The private table that the query reads in place of the statement's.
const TARGET: &str = "target of the change";

pub(super) async fn run(
    syntax: EditRows,
    table: &Table,
    options: &WriteOptions,
    execution: &mut Execution<'_>,
) -> Result<Rows, Error> {
    let (mut edit, width) = (Edit::begin(table, options).await?, table.schema().fields().len());
    execution.add_private(TARGET, execution.session().engine.of_plan(edit.target().clone()))?;
    execution.note_stand_in(TARGET, table, table.version());
    let mut query = all_in_one_query(&syntax)?;
    with_table_timestamps(&mut query);
    let names = execution.resolve(&mut query).await?;
    let about = |error: Error| error.about(names.mentioned_columns());
    let text = syntax.condition.as_ref().map_or("true".to_owned(), ToString::to_string);
    let planned = plan_clauses(&syntax, *as_query(query), execution).await;
    let (input, mut clauses) = planned.map_err(about)?;

    let (statement, input, in_source) = match (input, &syntax.source) {
        (LogicalPlan::Join(join), Some(_)) => {
            expand_stars(&mut clauses, &join.right, &edit)?;
            let read = join.filter.iter().flat_map(Expr::column_refs);
            let mut keys: Vec<_> =
                read.filter_map(|it| join.left.schema().maybe_index_of_column(it)).collect();
            keys.sort_unstable();
            let (joined, in_source) = rejoin(join, join_kind(&clauses))?;
            (Statement::Merge(text, keys), joined, Some(in_source))
        }
        (input, _) if clauses[0].action == Action::Delete => (Statement::Delete(text), input, None),
        (input, _) => (Statement::Update(text), input, None),
    };
    let schema = input.schema().clone();
    let type_of = |value: &Expr| value.get_type(&schema).unwrap_or(DataType::Null);
    let (carried, fields) = edit.prepare(&statement, &mut clauses, type_of)?;
    let spelt = |name: &String| {
        let mut columns = table.schema().fields().iter().map(|column| column.name());
        columns.find(|column| same_name(column, name)).unwrap_or(name).clone()
    };
    let assignments = clauses.iter().flat_map(|clause| &clause.assignments);
    execution.note_assigned(&input, assignments.map(|(path, it)| (spelt(&path[0]), it)).collect());

    let in_target = columns_of(&input).swap_remove(width);
    let is_for = |when| match (when, in_source.clone()) {
        (_, None) => lit(true),
        (When::Matched, Some(source)) => in_target.clone().is_not_null().and(source.is_not_null()),
        (When::NotMatched, _) => in_target.clone().is_null(),
        (When::NotMatchedBySource, Some(source)) => source.is_null(),
    };
    // The host may cast a value, so it is hidden from other rows unless that cannot fail.
    let is_safe = |value: &Expr, to: &Field| match (type_of(value), to.data_type()) {
        (DataType::Null, _) => true,
        (from, to) => {
            matches!(value, Expr::Column(_)) && (from == *to || from.is_string() && to.is_string())
        }
    };
    let plan = decide(input, &clauses, &carried, is_for, |at, value| is_safe(value, &fields[at]))?;
    let plan = corrections::corrected(plan).map_err(Error::from).map_err(about)?;
    let started = execution.start(plan, &names).await.map_err(|error| match error.unknown_column() {
        // Every name was found, so this is the host's failure to tie a subquery to a join.
        Some(name) if matches!(&statement, Statement::Merge(on, _) if on.contains("(SELECT ")) => {
            let cause = format!("a subquery in ON cannot read the outer column `{name}`");
            Error::invalid(format!("{cause}; move it into the source, or to WHEN MATCHED AND"))
        }
        _ => about(error),
    });
    let mut rows = started?.about(names.mentioned_columns());

    let adapt = |batch: &RecordBatch| assign::at_the_end(batch, &fields);
    let schema = adapt(&RecordBatch::new_empty(rows.schema().clone()))?.schema();
    let decisions = (&mut rows).map(|batch| adapt(&batch?));
    edit.amend(|options| execution.audited(options));
    let written = edit.apply(statement, &schema, decisions, execution.has_read(table)).await?;
    Ok(rows.wrote(written))
}

/// Each condition and value in turn, with the rows that it is for.
fn expressions<E>(clauses: &[Clause<E>]) -> impl Iterator<Item = (When, &E)> {
    clauses.iter().flat_map(|clause| {
        let values = clause.assignments.iter().map(|(_, value)| value);
        clause.condition.iter().chain(values).map(|expr| (clause.when, expr))
    })
}

/// `SELECT 1, expressions FROM target [JOIN source]`, in which every name can be given its spelling.
fn all_in_one_query(syntax: &EditRows) -> Result<Parsed, Error> {
    let mut query = template("SELECT 1 FROM t JOIN s ON true")?;
    query.with.clone_from(&syntax.with);
    let select = select_of(&mut query);
    let item = |(at, (_, expr)): (usize, (When, &ast::Expr))| SelectItem::ExprWithAlias {
        expr: expr.clone(),
        alias: Ident::new(format!("{PRIVATE_PREFIX}{at}")),
    };
    select.projection.extend(expressions(&syntax.clauses).enumerate().map(item));
    let named = |name| TableAlias { explicit: true, name, columns: Vec::new(), at: None };
    let from = &mut select.from[0];
    if let TableFactor::Table { name, alias, .. } = &mut from.relation {
        (*name, *alias) = (private_name(TARGET), Some(named(syntax.alias.clone())));
    }
    if let Some((mut source, on)) = syntax.source.clone().zip(syntax.condition.clone()) {
        if let TableFactor::Derived { alias, .. } = &mut source {
            alias.get_or_insert(named(Ident::new("source")));
        }
        from.joins[0].relation = source;
        from.joins[0].join_operator = ast::JoinOperator::Inner(ast::JoinConstraint::On(on));
    } else {
        from.joins.clear();
        select.selection.clone_from(&syntax.condition);
    }
    Ok(as_statement(query))
}

/// The rows of the `FROM` and `WHERE`, and the clauses over them. Each kind of clause is planned with
/// only its own side in scope, so that `INSERT (id) VALUES (id)` is not ambiguous.
async fn plan_clauses(
    syntax: &EditRows,
    query: Query,
    execution: &Execution<'_>,
) -> Result<(LogicalPlan, Vec<Clause<Expr>>), Error> {
    let (mut rows, mut planned) = (None, Vec::new());
    for when in [When::Matched, When::NotMatched, When::NotMatchedBySource] {
        let mut query = Box::new(query.clone());
        let select = select_of(&mut query);
        let mut is_own =
            [true].into_iter().chain(expressions(&syntax.clauses).map(|it| it.0 == when));
        select.projection.retain(|_| is_own.next() == Some(true));
        if when != When::Matched {
            let source = select.from[0].joins.pop().filter(|_| select.projection.len() > 1);
            let Some(source) = source else { continue };
            if when == When::NotMatched {
                select.from[0].relation = source.relation;
            }
        }
        use LogicalPlan::{Aggregate, Projection, Unnest, Window};
        match execution.state().statement_to_plan(as_statement(query)).await? {
            Projection(it)
                if !matches!(*it.input, Aggregate(_) | Window(_) | Unnest(_) | Projection(_)) =>
            {
                rows.get_or_insert(Arc::unwrap_or_clone(it.input));
                planned.extend(it.expr.into_iter().skip(1).map(|expr| (when, expr.unalias())));
            }
            _ => {
                let cause = "a change has an aggregate, a window or an unnest outside any subquery";
                return Err(Error::invalid(format!("{cause}; put it in one")));
            }
        }
    }
    let mut next = |when| {
        let at = planned.iter().position(|(own, _)| *own == when);
        planned.remove(at.expect("each expression was planned")).1
    };
    let clauses =
        syntax.clauses.iter().map(|Clause { when, condition, action, assignments }| Clause {
            when: *when,
            condition: condition.as_ref().map(|_| next(*when)),
            action: *action,
            assignments: assignments.iter().map(|(path, _)| (path.clone(), next(*when))).collect(),
        });
    let clauses = clauses.collect();
    Ok((rows.expect("the matched rows are always planned"), clauses))
}

fn expand_stars(
    clauses: &mut [Clause<Expr>],
    source: &LogicalPlan,
    edit: &Edit,
) -> Result<(), Error> {
    let (fields, columns) = (source.schema().fields(), columns_of(source));
    for clause in clauses {
        if matches!(clause.action, Action::Insert | Action::Update) && clause.assignments.is_empty()
        {
            let assign = |at: usize| (vec![fields[at].name().clone()], columns[at].clone());
            clause.assignments = edit.star(fields)?.into_iter().map(assign).collect();
        }
    }
    Ok(())
}

/// `join` as one of `kind`, and a column of it that is NULL where the source has no row.
fn rejoin(join: Join, kind: JoinKind) -> Result<(LogicalPlan, Expr), Error> {
    let kind = match kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left => JoinType::Left,
        JoinKind::Right => JoinType::Right,
        _ => JoinType::Full,
    };
    let (source, is_there) = with_column(Arc::unwrap_or_clone(join.right), "source", lit(true))?;
    let joined = LogicalPlanBuilder::from(join.left).join_on(source, kind, join.filter)?;
    Ok((joined.build()?, is_there))
}

/// The decisions on `input`. `is_safe` says whether a value, known by its place among them all, can
/// be computed even for rows that do not take its clause.
fn decide(
    input: LogicalPlan,
    clauses: &[Clause<Expr>],
    carried: &[usize],
    is_for: impl Fn(When) -> Expr,
    is_safe: impl Fn(usize, &Expr) -> bool,
) -> Result<LogicalPlan, Error> {
    let only_if = |condition: Expr, value: Expr| (Box::new(condition), Box::new(value));
    let case = |branches| Expr::Case(Case::new(None, branches, None));
    let branches = (0_i64..).zip(clauses).map(|(number, clause)| {
        // AND would let the condition fail on a row that is not its own.
        let holds = match clause.condition.clone() {
            Some(condition) => case(vec![only_if(is_for(clause.when), condition)]),
            None => is_for(clause.when),
        };
        only_if(holds, lit(number))
    });
    let columns = columns_of(&input);
    let (input, taken) = with_column(input, "clause", case(branches.collect()))?;

    let values = (0_i64..).zip(clauses).flat_map(|(number, clause)| {
        clause.assignments.iter().map(move |(_, value)| (number, value.clone()))
    });
    let values = values.enumerate().map(|(at, (number, value))| match is_safe(at, &value) {
        true => value,
        false => case(vec![only_if(taken.clone().eq(lit(number)), value)]),
    });
    let decision =
        carried.iter().map(|&at| columns[at].clone()).chain([taken.clone()]).chain(values);
    let decision = decision.enumerate().map(|(at, it)| it.alias(format!("{PRIVATE_PREFIX}{at}")));
    let taken_rows = LogicalPlanBuilder::from(input).filter(taken.clone().is_not_null())?;
    Ok(taken_rows.project(decision)?.build()?)
}

/// `plan` with `value` as one more column, and that column.
fn with_column(plan: LogicalPlan, name: &str, value: Expr) -> Result<(LogicalPlan, Expr), Error> {
    let name = format!("{PRIVATE_PREFIX}{name}");
    let columns = columns_of(&plan).into_iter().chain([value.alias(&name)]);
    let plan = LogicalPlanBuilder::from(plan).project(columns)?.build()?;
    Ok((plan, Column::new_unqualified(name).into()))
}

fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}
