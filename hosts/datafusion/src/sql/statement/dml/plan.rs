//! Binds and runs the plan of a DML statement, whose rows are the actions to take on a table's rows.
//!
//! The statement's expressions are bound as those of a `SELECT` from the table, with its rows'
//! addresses, joined to the source. So they may hold whatever a query may, subqueries too. That plan
//! is then taken apart, for [`Edit::plan`] to put together.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Field;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, lit};
use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::{self, Ident, Query, SelectItem, TableAlias, TableFactor};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use photic::host::{Clause, DmlInput, Edit, PRIVATE_PREFIX, When, with_types_first};
use photic::txlog::same_name;
use photic::{IntoBatch, Plan, Table, WriteOptions};

use super::host_plan::HostPlan;
use super::syntax::Dml;
use crate::embed::rewrite::analyzer::analyze;
use crate::sql::assignment;
use crate::sql::assignment_policy::Policy;
use crate::sql::coercion::coerce;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::names::Names;
use crate::sql::rows::Rows;
use crate::sql::syntax::build::{as_query, as_statement, private_name, select_of, template};

/// The private table that the query reads in place of the statement's.
const TARGET: &str = "target of the change";

pub(super) async fn run(
    syntax: Dml,
    table: &Table,
    options: &WriteOptions,
    execution: &mut Execution<'_>,
) -> Result<Rows, Error> {
    let mut edit = Edit::begin(table, options).await?;
    execution.add_private(TARGET, execution.session().engine.of_plan(edit.target().clone()))?;
    execution.note_stand_in(TARGET, table, table.version());
    let mut query = all_in_one_query(&syntax)?;
    let names = execution.resolve(&mut query).await?;
    let about = |error: Error| error.about(names.mentioned_columns());
    let text = syntax.condition.as_ref().map_or("true".to_owned(), ToString::to_string);
    let planned = plan_clauses(&syntax, *as_query(query), execution).await;
    let (input, clauses) = planned.map_err(about)?;

    let (input, target) = match (input, &syntax.source) {
        (LogicalPlan::Join(join), Some(_)) => {
            let [target, source] = [join.left, join.right].map(Arc::unwrap_or_clone).map(HostPlan);
            let on = join.filter.unwrap_or(lit(true));
            (DmlInput::Merge { target: target.clone(), source, on }, Some(target))
        }
        (rows, _) => (DmlInput::Chosen(HostPlan(rows)), None),
    };
    let planned = edit.plan(input, clauses, text)?;
    let spelt = |name: &String| {
        let mut columns = table.schema().fields().iter().map(|column| column.name());
        columns.find(|column| same_name(column, name)).unwrap_or(name).clone()
    };
    let assignments = planned.clauses.iter().flat_map(|clause| &clause.assignments);
    let assignments = assignments.map(|(path, value)| (spelt(&path[0]), value));
    execution.note_assigned(&planned.input.0, assignments.collect());

    let analyzed = |HostPlan(plan)| analyze(plan, coerce).map_err(Error::from).map_err(about);
    let plan = analyzed(planned.row_actions()?)?;
    let mut rows =
        execution.start(plan, &names).await.map_err(about)?.about(names.mentioned_columns());

    let by_source = target.map_or(Ok(None), |it| planned.row_actions_by_source(it))?;
    let by_source = by_source.map(analyzed).transpose()?;
    if let Some(plan) = &by_source {
        // A start on no rows finds this query's faults, and the tables that it reads, in good time.
        let none = Plan::from_batches(edit.target().schema().clone(), Vec::new())?;
        drop(start_on(none, plan.clone(), &names, execution).await?);
    }

    edit.amend(|options| execution.audited(options));
    let (reads_table, mut unmatched) = (execution.has_read(table), None);
    let policy = execution.policy();
    let (slot, names, fields) = (&mut unmatched, &names, (&planned.fields[..], &policy));
    let by_source = move |rows| {
        let plan = by_source.expect("a clause is for these rows");
        let started = async move {
            match start_on(rows, plan, names, execution).await {
                Ok(rows) => for_writer(slot.insert(rows), fields),
                Err(error) => stream::iter([Err::<RecordBatch, _>(error).into_batch()]).boxed(),
            }
        };
        Ok(started.flatten_stream().boxed())
    };
    let written = edit
        .apply(planned.statement, for_writer(&mut rows, fields), by_source, reads_table)
        .await?;
    Ok(unmatched.into_iter().fold(rows, Rows::counting).wrote(written))
}

/// Row `actions`, whose last columns are values for `fields`.
fn for_writer<'a>(
    actions: &'a mut Rows,
    (fields, policy): (&'a [Field], &'a Policy),
) -> BoxStream<'a, photic::Result<RecordBatch>> {
    let schema = actions.schema().clone();
    let adapt = move |batch: photic::Result<RecordBatch>| {
        assignment::at_the_end(&batch?, fields, policy).into_batch()
    };
    with_types_first(&schema, actions).map(adapt).boxed()
}

/// Starts `plan` with `rows` in place of the target's.
async fn start_on(
    rows: Plan,
    plan: LogicalPlan,
    names: &Names,
    execution: &mut Execution<'_>,
) -> Result<Rows, Error> {
    let source = provider_as_source(execution.session().engine.of_plan(rows));
    let plan = plan.transform_up(|node| match node {
        LogicalPlan::TableScan(scan) if scan.table_name.table() == TARGET => {
            Ok(Transformed::yes(LogicalPlan::TableScan(TableScan {
                source: source.clone(),
                ..scan
            })))
        }
        other => Ok(Transformed::no(other)),
    });
    let started = execution.start(plan?.data, names).await;
    let columns = names.mentioned_columns();
    Ok(started.map_err(|error| error.about(columns.clone()))?.about(columns))
}

/// Each condition and value in turn, with the rows that it is for.
fn expressions<E>(clauses: &[Clause<E>]) -> impl Iterator<Item = (When, &E)> {
    clauses.iter().flat_map(|clause| {
        let values = clause.assignments.iter().map(|(_, value)| value);
        clause.condition.iter().chain(values).map(|expr| (clause.when, expr))
    })
}

/// `SELECT 1, expressions FROM target [JOIN source]`, in which every name can be given its spelling.
fn all_in_one_query(syntax: &Dml) -> Result<Parsed, Error> {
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
    syntax: &Dml,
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
        match execution.bind(as_statement(query)).await? {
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
        syntax.clauses.iter().map(|Clause { when, condition, action, assignments, is_star }| {
            Clause {
                when: *when,
                condition: condition.as_ref().map(|_| next(*when)),
                action: *action,
                assignments: assignments
                    .iter()
                    .map(|(path, _)| (path.clone(), next(*when)))
                    .collect(),
                is_star: *is_star,
            }
        });
    let clauses = clauses.collect();
    Ok((rows.expect("the matched rows are always planned"), clauses))
}
