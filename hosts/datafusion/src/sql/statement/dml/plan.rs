//! Plans the query behind a DELETE, UPDATE or MERGE, whose rows say what becomes of each row.
//!
//! DataFusion plans the statement's expressions as those of a `SELECT` from the table, with its rows'
//! addresses, joined to the source. So they may hold whatever a query may, subqueries too. That plan
//! is then taken apart, and put together in the form that [`Edit`] reads.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::utils::{conjunction, disjunction, split_conjunction};
use datafusion::logical_expr::{
    Case, Expr, ExprSchemable, Join, LogicalPlan, LogicalPlanBuilder, TableScan, lit,
};
use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::{self, Ident, Query, SelectItem, TableAlias, TableFactor};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use photic::host::{
    Action, Clause, Edit, PRIVATE_PREFIX, Statement, When, join_kind, with_types_first,
};
use photic::txlog::same_name;
use photic::{IntoBatch, JoinKind, Plan, Table, WriteOptions};

use super::syntax::Dml;
use crate::embed::rewrite::analyzer::analyze;
use crate::sql::assignment;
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
    let (mut edit, width) = (Edit::begin(table, options).await?, table.schema().fields().len());
    execution.add_private(TARGET, execution.session().engine.of_plan(edit.target().clone()))?;
    execution.note_stand_in(TARGET, table, table.version());
    let mut query = all_in_one_query(&syntax)?;
    let names = execution.resolve(&mut query).await?;
    let about = |error: Error| error.about(names.mentioned_columns());
    let text = syntax.condition.as_ref().map_or("true".to_owned(), ToString::to_string);
    let planned = plan_clauses(&syntax, *as_query(query), execution).await;
    let (input, mut clauses) = planned.map_err(about)?;

    let (statement, input, target) = match (input, &syntax.source) {
        (LogicalPlan::Join(join), Some(_)) => {
            expand_stars(&mut clauses, &join.right, &edit)?;
            let read = join.filter.iter().flat_map(Expr::column_refs);
            let mut keys: Vec<_> =
                read.filter_map(|it| join.left.schema().maybe_index_of_column(it)).collect();
            keys.sort_unstable();
            let target = LogicalPlan::clone(&join.left);
            (Statement::Merge(text, keys), rejoin(join, join_kind(&clauses))?, Some(target))
        }
        (input, _) if clauses[0].action == Action::Delete => (Statement::Delete(text), input, None),
        (input, _) => (Statement::Update(text), input, None),
    };
    let schema = input.schema().clone();
    let type_of = |value: &Expr| value.get_type(&schema).unwrap_or(DataType::Null);
    let (carried, fields) = edit.prepare(&mut clauses, type_of)?;
    let spelt = |name: &String| {
        let mut columns = table.schema().fields().iter().map(|column| column.name());
        columns.find(|column| same_name(column, name)).unwrap_or(name).clone()
    };
    let assignments = clauses.iter().flat_map(|clause| &clause.assignments);
    execution.note_assigned(&input, assignments.map(|(path, it)| (spelt(&path[0]), it)).collect());

    let in_target = columns_of(&input).swap_remove(width);
    let is_for = |when| match when {
        _ if target.is_none() => Some(lit(true)),
        When::Matched => Some(in_target.clone().is_not_null()),
        When::NotMatched => Some(in_target.clone().is_null()),
        When::NotMatchedBySource => None,
    };
    // The host may cast a value, so it is hidden from other rows unless that cannot fail.
    let is_safe = |value: &Expr, to: &Field| match (type_of(value), to.data_type()) {
        (DataType::Null, _) => true,
        (from, to) => {
            matches!(value, Expr::Column(_)) && (from == *to || from.is_string() && to.is_string())
        }
    };
    let is_safe = |at: usize, value: &Expr| is_safe(value, &fields[at]);
    let plan = decide(input, &clauses, &carried, is_for, is_safe)?;
    let plan = analyze(plan, coerce).map_err(Error::from).map_err(about)?;
    let mut rows =
        execution.start(plan, &names).await.map_err(about)?.about(names.mentioned_columns());

    let mut by_source = None;
    if let Some(target) = target.filter(|_| clauses.iter().any(is_by_source)) {
        let is_for = |when| (when == When::NotMatchedBySource).then(|| lit(true));
        let plan = decide(narrowed(target, &clauses)?, &clauses, &carried, is_for, is_safe)?;
        let plan = analyze(plan, coerce).map_err(Error::from).map_err(about)?;
        // A start on no rows finds this query's faults, and the tables that it reads, in good time.
        let none = Plan::from_batches(edit.target().schema().clone(), Vec::new())?;
        drop(start_on(none, plan.clone(), &names, execution).await?);
        by_source = Some(plan);
    }

    edit.amend(|options| execution.audited(options));
    let (reads_table, mut unmatched) = (execution.has_read(table), None);
    let (slot, names, fields) = (&mut unmatched, &names, &fields[..]);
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
    let written =
        edit.apply(statement, for_writer(&mut rows, fields), by_source, reads_table).await?;
    Ok(unmatched.into_iter().fold(rows, Rows::counting).wrote(written))
}

/// `decisions`, whose last columns are values for `fields`.
fn for_writer<'a>(
    decisions: &'a mut Rows,
    fields: &'a [Field],
) -> BoxStream<'a, photic::Result<RecordBatch>> {
    let schema = decisions.schema().clone();
    let adapt = move |batch: photic::Result<RecordBatch>| {
        assignment::at_the_end(&batch?, fields).into_batch()
    };
    with_types_first(&schema, decisions).map(adapt).boxed()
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

fn is_by_source(clause: &Clause<Expr>) -> bool {
    clause.when == When::NotMatchedBySource
}

/// `target` less rows that no `NOT MATCHED BY SOURCE` clause can take, in a form that rules out files.
fn narrowed(target: LogicalPlan, clauses: &[Clause<Expr>]) -> Result<LogicalPlan, Error> {
    let is_plain = |term: &&Expr| !term.exists(|it| Ok(is_unrepeatable(it))).unwrap_or(true);
    let necessary = |clause: &Clause<Expr>| {
        // A later term may rely on an earlier one not to fail.
        let terms = split_conjunction(clause.condition.as_ref()?).into_iter();
        conjunction(terms.take_while(is_plain).cloned())
    };
    let conditions: Option<Vec<_>> =
        clauses.iter().filter(|it| is_by_source(it)).map(necessary).collect();
    match conditions.and_then(disjunction) {
        Some(any) => Ok(LogicalPlanBuilder::from(target).filter(any)?.build()?),
        None => Ok(target),
    }
}

/// Whether to compute this twice would be dear, or could give two answers.
fn is_unrepeatable(node: &Expr) -> bool {
    use Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
    matches!(node, Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_))
        || node.is_volatile_node()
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

/// `join` as one of `kind`.
fn rejoin(join: Join, kind: JoinKind) -> Result<LogicalPlan, Error> {
    let kind = if kind == JoinKind::Inner { JoinType::Inner } else { JoinType::Right };
    let source = Arc::unwrap_or_clone(join.right);
    Ok(LogicalPlanBuilder::from(join.left).join_on(source, kind, join.filter)?.build()?)
}

/// The decisions on `input`. `is_for` tells which rows a kind of clause is for, if any can be.
/// `is_safe` says whether a value, known by its place among them all, can be computed even for rows
/// that do not take its clause.
fn decide(
    input: LogicalPlan,
    clauses: &[Clause<Expr>],
    carried: &[usize],
    is_for: impl Fn(When) -> Option<Expr>,
    is_safe: impl Fn(usize, &Expr) -> bool,
) -> Result<LogicalPlan, Error> {
    let only_if = |condition: Expr, value: Expr| (Box::new(condition), Box::new(value));
    let case = |branches| Expr::Case(Case::new(None, branches, None));
    let branches = (0_i64..).zip(clauses).filter_map(|(number, clause)| {
        // AND would let the condition fail on a row that is not its own.
        let holds = match clause.condition.clone() {
            Some(condition) => case(vec![only_if(is_for(clause.when)?, condition)]),
            None => is_for(clause.when)?,
        };
        Some(only_if(holds, lit(number)))
    });
    let columns = columns_of(&input);
    let (input, taken) = with_column(input, "clause", case(branches.collect()))?;

    let values = (0_i64..).zip(clauses).flat_map(|(number, clause)| {
        let is_own = is_for(clause.when).is_some();
        let value = move |(_, value): &(_, Expr)| {
            if is_own { value.clone() } else { lit(ScalarValue::Null) }
        };
        clause.assignments.iter().map(value).map(move |value| (number, value))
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
